package cpu_test

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/foreign"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

const ample, side = 1 << 30, 96

func sameValues(a, b T) bool { return slices.Equal(a.Float64s(), b.Float64s()) }

// warm repeats a use of some weights until they have a packed copy.
func warm(t *testing.T, use func() T) {
	t.Helper()
	for before, uses := cpu.PackedBytes(), 0; cpu.PackedBytes() == before; uses++ {
		if use(); uses == 20 {
			t.Fatal("the weights were not packed")
		}
	}
}

func TestPackedWeightsGiveTheSameBits(t *testing.T) {
	check := func(name string, w T, use func(w T) T) {
		cpu.LimitPacked(t, ample)
		want := use(w)
		if warm(t, func() T { return use(w) }); !sameValues(use(w), want) {
			t.Errorf("%s by %v differs once that is packed", name, w.Shape())
		}
		runtime.KeepAlive(w)
	}
	shapes := [][3]int{{13, 300, 70}, {16, 530, 131}, {70, 530, 77}, {49, 700, 200}, {256, 33, 300}}
	if testing.Short() {
		shapes = shapes[:2]
	}
	for _, s := range shapes {
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64} {
			x := tensor.Randn(s[0], s[1]).As(dtype)
			check("MatMul", tensor.Randn(s[1], s[2]).As(dtype), x.MatMul)
			check("MatMul", tensor.Randn(s[2], s[1]).As(dtype).T(), x.MatMul)
			check("MatMul", tensor.Randn(s[2], s[1]).As(dtype).T(), x.Slice(0, 0, 5).MatMul)
		}
	}
	x, bias := tensor.Randn(20, side), tensor.Randn(200)
	check("FusedMatMul", tensor.Randn(side, 200), graph.Compile(func(w T) T { return x.MatMul(w).Add(bias).ReLU() }))

	// These are by few pixels, with taps that are always in the padding, by Winograd in one task and in several, and by tiles.
	convolutions := [][3]int{{4, 4, 1}, {1, 7, 1}, {12, 12, 1}, {30, 20, 1}, {20, 20, 2}}
	if testing.Short() {
		convolutions = convolutions[:3]
	}
	for _, s := range convolutions {
		image, window := tensor.Randn(1, s[0], s[1], 32), tensor.Window{Padding: []int{1}, Stride: []int{s[2]}}
		check("Conv", tensor.Randn(40, 32, 3, 3).Permute(0, 2, 3, 1), func(w T) T { return image.Conv(w, nil, window) })
	}
}

func TestPackedWeightsAreNeverStale(t *testing.T) {
	x := whole(20, side)
	check := func(name string, w T) {
		t.Helper()
		if want := x.As(tensor.Int64).MatMul(w.As(tensor.Int64)); !slices.Equal(x.MatMul(w).Ints(), want.Ints()) {
			t.Errorf("after %s, the product is of other weights", name)
		}
	}
	prepare := func(w T) T {
		cpu.LimitPacked(t, ample)
		warm(t, func() T { return x.MatMul(w) })
		return w
	}
	for name, write := range map[string]func(v T){
		"Assign":           func(v T) { v.Assign(whole(side, side)) },
		"AssignAdd":        func(v T) { v.AssignAdd(1) },
		"AssignAt":         func(v T) { raw.ApplyAll(backend.NewOp("AssignAt", 0), v, tensor.Arange(2), whole(2, side)) },
		"an update":        func(v T) { optim.SGD([]T{v}, 1).Apply([]T{whole(side, side)}) },
		"a compiled write": func(v T) { graph.Compile(func(y T) T { v.AssignAdd(y); return y.Neg() })(whole(side, side)) },
		"a move":           func(v T) { raw.Inner(v).Move("To", devices.Open("To", "CPU:1")) },
		"the backend's Write": func(v T) {
			devices.Check("Write", devices.Host.Write(raw.Inner(v).View(), whole(side, side).Float32s()))
		},
	} {
		v := prepare(tensor.Variable(whole(side, side)))
		if write(v); cpu.PackedBytes() != 0 {
			t.Errorf("%s left a packed copy", name)
		}
		for range 10 {
			check(name, v)
		}
	}

	v := tensor.Variable(whole(side, side))
	snapshot := prepare(v.T())
	v.AssignAdd(1)
	check("a write behind a snapshot", snapshot)
	check("a write behind a snapshot", v.T())

	w := prepare(whole(side, side))
	buffer := raw.Inner(w).View().Buffer
	if w = raw.Donated(w).Add(1); raw.Inner(w).View().Buffer != buffer {
		t.Error("the donated buffer was not reused")
	}
	check("a donation", w)

	raw.Release(prepare(w))
	if cpu.PackedBytes() != 0 {
		t.Error("a release left a packed copy")
	}
	check("the reuse of a buffer", whole(side, side))

	wide := whole(2*side, 2*side)
	for range 5 {
		for _, view := range []T{wide.Slice(0, 0, side), wide.Slice(0, side, 2*side), wide.T().Slice(0, 0, side), wide.SliceStep(0, 0, 2*side, 2), wide.Reshape(side, -1)} {
			check("the use of another view", view)
		}
	}

	w = prepare(whole(side, side))
	address, _, _ := foreign.Export("Export", raw.Inner(w))
	own := whole(side, side).Float32s()
	wrapped := raw.Public(foreign.Wrap("Wrap", devices.Host, raw.Inner(w).Spec(), unsafe.Pointer(&own[0]), func() {}))
	for i := range 20 {
		unsafe.Slice((*float32)(address), side*side)[i]++
		own[i]++
		check("a write to exported memory", w)
		check("a write to wrapped memory", wrapped)
	}
}

func TestPackedWeightsAreBoundedAndGoWithTheirTensor(t *testing.T) {
	const limit = 5 * side * side * 4 / 2
	cpu.LimitPacked(t, limit)
	x, models := whole(20, side), make([][]T, 2)
	for i := range models {
		models[i] = []T{whole(side, side), whole(side, side), whole(side, side)}
		for range 10 {
			for _, w := range models[i] {
				if x.MatMul(w); cpu.PackedBytes() > limit {
					t.Fatalf("%d bytes are kept", cpu.PackedBytes())
				}
			}
		}
	}
	// The second model has taken the place of the first.
	runtime.KeepAlive(models)
	models[0] = nil
	if runtime.GC(); cpu.PackedBytes() < limit/2 {
		t.Errorf("only %d bytes of the model in use are kept", cpu.PackedBytes())
	}
	runtime.KeepAlive(models)
	models[1] = nil
	for range 3 { // a pool holds what it was given through one collection
		runtime.GC()
	}
	if cpu.PackedBytes() != 0 {
		t.Errorf("%d bytes outlive their weights", cpu.PackedBytes())
	}
}

func TestPackedWeightsYieldWhenMemoryRunsOut(t *testing.T) {
	cpu.LimitPacked(t, ample)
	x, w := whole(20, side), whole(side, side)
	warm(t, func() T { return x.MatMul(w) })
	if _, err := devices.Host.Alloc(tensor.Uint8, math.MaxInt/4); err == nil || cpu.PackedBytes() != 0 {
		t.Errorf("the error is %v, and %d bytes are kept", err, cpu.PackedBytes())
	}
	runtime.KeepAlive(w)
}

func TestTrainingAndDecodingPackNothing(t *testing.T) {
	frozen, x := nn.Linear(side, side), tensor.Randn(28, side)
	model := nn.Sequential(nn.Linear(side, side), nn.GRU(side, 56))
	opt := optim.Adam(nn.Params(model), 1e-3)
	loss := func() T { return model.Forward(frozen.Forward(x).Reshape(14, 2, side).Repeat(1, 3)).Mean() }
	keys := tensor.Variable(tensor.Zeros(28, side))
	for name, step := range map[string]func(){
		"training":     func() { opt.Minimize(loss) },
		"accumulating": func() { opt.Accumulate(4, func(int) T { return loss() }) },
		"a gradient":   func() { gradients.ValueAndGrad(loss, nn.Params(model)...) },
		"decoding":     func() { raw.ApplyAll(backend.NewOp("AssignAt", 0), keys, tensor.Arange(28), frozen.Forward(x)) },
	} {
		cpu.LimitPacked(t, ample)
		step() // which shows how often a step uses the recurrent weights
		asked := cpu.LimitPacked(t, ample)
		for range 4 {
			step()
		}
		if *asked > 0 {
			t.Errorf("%s packed weights %d times", name, *asked)
		}
	}
}

func TestPackedWeightsAreSharedAmongGoroutines(t *testing.T) {
	cpu.LimitPacked(t, 3*side*side*4/2)
	defer alloc.Poison.Store(alloc.Poison.Swap(true))
	x, w, v := whole(20, side), whole(side, side), tensor.Variable(tensor.Ones(side, side))
	want, sums := x.MatMul(w), x.Sum(1).Unsqueeze(1)
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			for i := range 40 {
				if !sameValues(x.MatMul(w), want) || !sameValues(x.MatMul(v).Abs(), sums.Abs().BroadcastTo(20, side)) {
					t.Error("a product is wrong")
				}
				if i%16 == 0 {
					v.Assign(v.Neg())
				}
			}
		})
	}
	group.Wait()
}
