package dataio_test

import (
	"fmt"
	"iter"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/gradients/checkpoint"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

func TestBatchesShuffleRowsTogether(t *testing.T) {
	tensor.Seed(1)
	rows := tensor.Arange(50)
	batches := dataio.Batches(8, rows, rows.Mul(2).Unsqueeze(1))
	var passes [2][]int
	for i := range passes {
		for batch := range batches {
			if passes[i] = append(passes[i], batch[0].Ints()...); !slices.Equal(batch[0].Mul(2).Ints(), batch[1].Ints()) {
				t.Errorf("the columns are out of step: %v", batch)
			}
		}
	}
	if slices.Equal(passes[0], passes[1]) || !slices.Equal(slices.Sorted(slices.Values(passes[0])), rows.Ints()) {
		t.Errorf("the passes were %v", passes)
	}
	if err := tensor.Try(func() { dataio.Batches(8, rows, tensor.Arange(49)) }); status.CodeOf(err) != status.InvalidArgument {
		t.Errorf("columns of unequal length gave %v", err)
	}
}

func TestSplitIsSeeded(t *testing.T) {
	rows := tensor.Arange(10)
	tensor.Seed(3)
	train, test := dataio.Split(0.8, rows, rows.Neg())
	tensor.Seed(3)
	again, _ := dataio.Split(0.8, rows)
	wantSame(t, "the same seed", again[0], train[0])
	wantSame(t, "the other column", train[1].Neg(), train[0])
	if all := append(train[0].Ints(), test[0].Ints()...); test[0].Size() != 2 || slices.IsSorted(all) || !slices.Equal(slices.Sorted(slices.Values(all)), rows.Ints()) {
		t.Errorf("got %v and %v", train, test)
	}
	wantError(t, tensor.Try(func() { dataio.Split(80, rows) }), "between 0 and 1")
}

// shardFiles writes shards of the given lengths, which number their rows from 0. Rows are
// large enough to come from the allocator, which poisons what is freed too soon.
func shardFiles(t testing.TB, lengths ...int) (pattern string) {
	dir, from := folder(t), 0
	for i, n := range lengths {
		ids := tensor.Arange(n).Add(from)
		tensors := map[string]*tensor.Tensor{"id": ids, "x": ids.Unsqueeze(1).Mul(tensor.Ones(1, 8192)), "unused": tensor.Of(1)}
		check(t, dataio.SaveAll(vfs.Join(dir, fmt.Sprint("part", i, []string{".npz", ".safetensors"}[i%2])), tensors))
		from += n
	}
	return vfs.Join(dir, "part*")
}

func shards(t testing.TB, pattern string) *dataio.Dataset {
	data, err := dataio.Shards(pattern, dataio.Columns("x", "id"))
	check(t, err)
	return data
}

// imageFiles writes 11 images of three classes. The pixels of each are its number, from 0.
func imageFiles(t testing.TB) (root string) {
	root = folder(t)
	for i := range 11 {
		dir := vfs.Join(root, []string{"ant", "bee/wild", "cat"}[i/4])
		check(t, vfs.MkdirAll(dir))
		check(t, dataio.Save(vfs.Join(dir, fmt.Sprintf("%02d.PNG", i)), tensor.Full(i, 4+i, 6, []int{1, 3, 4}[i%3]).As(tensor.Uint8)))
	}
	check(t, vfs.WriteFile(vfs.Join(root, "ant", "._0.png"), nil))
	check(t, vfs.WriteFile(vfs.Join(root, "ant", "notes.txt"), nil))
	return root
}

// datasets returns ways to make a Dataset of 11 rows, whose first column is filled with the row's number.
func datasets(t *testing.T) map[string]func() *dataio.Dataset {
	pattern, root := shardFiles(t, 4, 0, 2, 5, 0), imageFiles(t)
	return map[string]func() *dataio.Dataset{
		"rows":   func() *dataio.Dataset { return dataio.Rows(tensor.Arange(11)) },
		"shards": func() *dataio.Dataset { return shards(t, pattern) },
		"images": func() *dataio.Dataset {
			data, err := dataio.ImageFolder(root, dataio.Resize(110, 100))
			check(t, err)
			return data
		},
	}
}

func idsOf(batch []*tensor.Tensor) []int {
	return batch[0].Reshape(batch[0].Dim(0), -1).As(tensor.Float64).Mean(1).Ints()
}

func collect(t *testing.T, batches iter.Seq2[[]*tensor.Tensor, error]) (ids [][]int) {
	t.Helper()
	for batch, err := range batches {
		check(t, err)
		ids = append(ids, idsOf(batch))
	}
	return ids
}

func TestEpochs(t *testing.T) {
	for name, open := range datasets(t) {
		tensor.Seed(1)
		data := open()
		if got := fmt.Sprint(collect(t, data.Chunks(5))); got != "[[0 1 2 3 4] [5 6 7 8 9] [10]]" || data.Epoch() != 0 {
			t.Errorf("%s: the chunks are %s", name, got)
		}
		first, second := slices.Concat(collect(t, data.Batches(3))...), slices.Concat(collect(t, data.Batches(11))...)
		if slices.Equal(first, second) || !slices.Equal(slices.Sorted(slices.Values(first)), tensor.Arange(11).Ints()) || data.Epoch() != 2 {
			t.Errorf("%s: %d epochs, in the orders %v and %v", name, data.Epoch(), first, second)
		}
		tensor.Seed(1)
		twin := open()
		tensor.Rand(100) // as a process with other work might
		if got := slices.Concat(collect(t, twin.Batches(1))...); !slices.Equal(got, first) {
			t.Errorf("%s: one seed gave %v and %v", name, first, got)
		}
		a, b := data.Split(0.6)
		if got := slices.Concat(append(collect(t, a.Batches(2)), collect(t, b.Chunks(2))...)...); !slices.Equal(slices.Sorted(slices.Values(got)), tensor.Arange(11).Ints()) {
			t.Errorf("%s: the split gave %v", name, got)
		}
	}
}

func TestTrainingResumesAfterAnyBatch(t *testing.T) {
	for name, open := range datasets(t) {
		dir := folder(t)
		after := func(step int) string { return vfs.Join(dir, fmt.Sprint(step, ".safetensors")) }
		train := func(step int) string {
			model, data := nn.Sequential(nn.Linear(1, 8), nn.Dropout(0.5), nn.Linear(8, 1)), open()
			opt := optim.Adam(nn.Params(model), 0.01)
			state := checkpoint.State{"model": model, "opt": opt, "data": data}
			resumed, err := checkpoint.Resume(after(step), state)
			check(t, err)
			for data.Epoch() < 2 {
				for batch, err := range data.Batches(4) {
					check(t, err)
					x := tensor.Of(idsOf(batch)).As(tensor.Float32).Unsqueeze(1)
					opt.Minimize(func() *tensor.Tensor { return model.Forward(x).Sub(x.Sin()).Square().Mean() })
					if step++; !resumed {
						check(t, checkpoint.Save(after(step), state))
					}
				}
			}
			return fmt.Sprint(step, " steps to ", spelled(nn.Params(model)[0]))
		}
		want := train(0)
		for step := 1; step <= 6; step++ {
			if got := train(step); got != want {
				t.Errorf("%s, resumed after step %d: %s, want %s", name, step, got, want)
			}
		}
	}
}

// awaitNoReader waits until no goroutine is reading ahead.
func awaitNoReader(t *testing.T) {
	t.Helper()
	stacks := make([]byte, 1<<20)
	for deadline := time.Now().Add(time.Minute); strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "created by github.com/gonabla/gonabla/runtime/dataio."); {
		if time.Sleep(time.Millisecond); time.Now().After(deadline) {
			t.Fatalf("a reader is left:\n%s", stacks)
		}
	}
}

func TestOnlyAnInterruptedPassGoesOn(t *testing.T) {
	for name, open := range datasets(t) {
		for how, leave := range map[string]func(){
			"break":     nil,
			"panic":     func() { panic(status.Errorf(status.Aborted, "", "by the loop")) },
			"interrupt": func() { scope.Current().Task.Cancel() },
		} {
			data, seen, done := open(), []int{}, make(chan struct{})
			go func() {
				defer close(done)
				scope.Set(scope.State{Task: scope.NewTask()})
				_ = tensor.Try(func() {
					for batch := range data.Batches(3) {
						if seen = append(seen, idsOf(batch)...); leave == nil {
							break
						}
						leave()
					}
				})
			}()
			<-done
			awaitNoReader(t)
			rows := slices.Concat(collect(t, data.Batches(2))...)
			if how == "interrupt" {
				rows = append(rows, seen...)
			}
			if len(seen) != 3 || data.Epoch() != 1 || !slices.Equal(slices.Sorted(slices.Values(rows)), tensor.Arange(11).Ints()) {
				t.Errorf("%s: after %v and a %s, the rows are %v, and the epoch %d", name, seen, how, rows, data.Epoch())
			}
		}
	}
}

func firstBatch(data *dataio.Dataset, size int) []int {
	for batch := range data.Batches(size) {
		return idsOf(batch)
	}
	return nil
}

func TestLoopsThatAlwaysBreakSeeAllRows(t *testing.T) {
	tensor.Seed(1)
	data, seen := dataio.Rows(tensor.Arange(11)), map[int]bool{}
	for range 40 {
		for _, id := range firstBatch(data, 3) {
			seen[id] = true
		}
	}
	if len(seen) != 11 {
		t.Errorf("they saw %v", seen)
	}
}

func TestASaveAfterABreakHoldsThePlace(t *testing.T) {
	data := dataio.Rows(tensor.Arange(11))
	uri, state := vfs.Join(folder(t), "place.safetensors"), checkpoint.State{"data": data}
	seen := firstBatch(data, 3)
	check(t, checkpoint.Save(uri, state))
	check(t, checkpoint.Load(uri, state))
	if rows := append(slices.Concat(collect(t, data.Batches(3))...), seen...); !slices.Equal(slices.Sorted(slices.Values(rows)), tensor.Arange(11).Ints()) {
		t.Errorf("the rows are %v", rows)
	}
}

func TestASaveBeforeABatchsStepDoesNotSkipIt(t *testing.T) {
	w, data := tensor.Variable(tensor.Zeros()), dataio.Rows(tensor.Arange(11))
	opt := optim.SGD([]*tensor.Tensor{w}, 1)
	uri, state := vfs.Join(folder(t), "early.safetensors"), checkpoint.State{"w": w, "opt": opt, "data": data}
	var last []int
	for batch := range data.Batches(3) {
		last = idsOf(batch)
		check(t, checkpoint.Save(uri, state))
		opt.Minimize(w.Square)
	}
	if check(t, checkpoint.Load(uri, state)); !slices.Equal(firstBatch(data, 3), last) {
		t.Errorf("the batch %v was skipped", last)
	}
}

func TestBatchesArriveOnTheDevice(t *testing.T) {
	for name, open := range datasets(t) {
		data := open()
		tensor.OnDevice("CPU:2", func() {
			for batch, err := range data.Batches(4) {
				if err != nil || batch[0].Device() != "CPU:2" || batch[len(batch)-1].Device() != "CPU:2" {
					t.Fatalf("%s gave %v, %v", name, batch, err)
				}
			}
		})
	}
}

// failureOf returns the error that ends a pass, and how many rows came before it.
func failureOf(data *dataio.Dataset) (rows int, err error) {
	for batch, failure := range data.Chunks(2) {
		if err = failure; err == nil {
			rows += batch[0].Dim(0)
		}
	}
	return rows, err
}

func TestBadShardsAreNamed(t *testing.T) {
	pattern := shardFiles(t, 4, 2)
	bad := vfs.Join(vfs.Dir(pattern), "part1.safetensors")
	for want, tensors := range map[string]map[string]*tensor.Tensor{
		`no tensor "x"`:                  {"id": tensor.Arange(2)},
		"differ in their number of rows": {"id": tensor.Arange(2), "x": tensor.Ones(3, 8192)},
		`a row is ["x" float32[7]`:       {"id": tensor.Arange(2), "x": tensor.Ones(2, 7)},
	} {
		check(t, dataio.SaveAll(bad, tensors))
		rows, err := failureOf(shards(t, pattern))
		if wantError(t, err, bad, want); rows != 4 {
			t.Errorf("%d rows came before %v", rows, err)
		}
	}
	awaitNoReader(t)
	_, err := dataio.Shards(pattern + ".absent")
	wantError(t, err, "no file matches")
}

func TestImageFolder(t *testing.T) {
	root := imageFiles(t)
	data, err := dataio.ImageFolder(root, dataio.Classes("cat", "dog", "bee", "ant"), dataio.Resize(3, 2), dataio.Channels(1))
	check(t, err)
	for batch, err := range data.Chunks(20) {
		check(t, err)
		wantSame(t, "images", batch[0], tensor.Arange(11).Reshape(11, 1, 1, 1).Mul(tensor.Ones(3, 2, 1)).As(tensor.Uint8))
		wantSame(t, "labels", batch[1], tensor.Of([]int{3, 3, 3, 3, 2, 2, 2, 2, 0, 0, 0}))
	}
	data, err = dataio.ImageFolder(root)
	if check(t, err); data.Len() != 11 || !slices.Equal(data.Classes(), []string{"ant", "bee", "cat"}) {
		t.Errorf("got %v", data)
	}
	_, err = failureOf(data)
	wantError(t, err, "01.PNG is 5 high and 6 wide", "dataio.Resize")

	check(t, vfs.WriteFile(vfs.Join(root, "ant", "00.PNG"), []byte("\x89PNG")))
	_, err = failureOf(data)
	wantError(t, err, "00.PNG: the file is cut short")
	_, err = dataio.ImageFolder(root, dataio.Classes("ant", "cat"))
	wantError(t, err, `"bee" is not one of the classes`)
	_, err = dataio.ImageFolder(vfs.Join(root, "cat"))
	wantError(t, err, "has no class")
}
