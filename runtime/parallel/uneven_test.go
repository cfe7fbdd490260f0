package parallel_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/parallel"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestComponentsOfDifferentLengths(t *testing.T) {
	x := packed(pair, []float64{1, 2}, []float64{3, 4, 8})
	if !x.Shape().Equal(tensor.Shape{-1}) || x.Rank() != 1 {
		t.Errorf("the shape is %v", x.Shape())
	}
	wantElements(t, "the means", x.Mul(2).Mean(), 3, 10)
	wantElements(t, "gathered", parallel.Gather(x, 0), 1, 2, 3, 4, 8)
	wantElements(t, "broadcast", parallel.Broadcast(x, 0), 1, 2, 1, 2)
	for _, f := range []func(){
		func() { x.Size() }, func() { x.Dim(0) }, func() { x.Float64s() }, func() { x.To("CPU:0") }, func() { tensor.Variable(x) },
		func() { parallel.AllReduce(x, parallel.Sum) }, func() { tensor.Variable(x.Sum()).Assign(x) },
	} {
		wantFailure(t, status.Unimplemented, "the shapes [[2] [3]]", f)
	}
}

func TestComponentsOfDifferentRanks(t *testing.T) {
	x := packed(pair, []float64{1, 2}, [][]float64{{3, 4, 8}})
	wantFailure(t, status.Unimplemented, "the shapes [[2] [1 3]]", func() { x.Shape() })
	wantElements(t, "the sizes", tensor.OnesLike(x).Sum(), 2, 3)
	wantElements(t, "the gradient", gradients.Grad(T.Square)(x), 2, 4, 6, 8, 16)
}

func TestCompilingForDifferentLengths(t *testing.T) {
	f := graph.Compile(gradients.Grad(func(x T) T { return x.Square().Mean() }))
	wantElements(t, "2 and 1", f(packed(pair, []float64{1, 2}, []float64{3})), 1, 2, 6)
	wantElements(t, "2 and 1 again", f(packed(pair, []float64{2, 4}, []float64{1})), 2, 4, 2)
	wantElements(t, "1 and 2", f(packed(pair, []float64{1}, []float64{3, 4})), 2, 3, 4)

	outer := parallel.Device(pair, "CPU:2")
	nested := func(a, b []float64) T { return parallel.Pack(outer, packed(pair, a, b), tensor.Of([]float64{5})) }
	wantElements(t, "nested", f(nested([]float64{1, 2}, []float64{3})), 1, 2, 6, 10)
	wantElements(t, "nested the other way", f(nested([]float64{1}, []float64{3, 4})), 2, 3, 4, 10)
}

// callWith calls a method of x with a plain choice for each argument. It returns nil if it has none for one.
func callWith(method reflect.Method, x T, axis int) (results []T) {
	arguments, kind := []reflect.Value{reflect.ValueOf(x)}, method.Type
	choices := []any{axis, 0.5, x, tensor.Float64, []int{axis}, tensor.Window{}, true}
	for i := 1; i < kind.NumIn(); i++ {
		choice := slices.IndexFunc(choices, func(v any) bool { return reflect.TypeOf(v).AssignableTo(kind.In(i)) })
		if choice < 0 {
			return nil
		}
		arguments = append(arguments, reflect.ValueOf(choices[choice]))
	}
	call := method.Func.Call
	if kind.IsVariadic() {
		call = method.Func.CallSlice
	}
	for _, result := range call(arguments) {
		switch y := result.Interface().(type) {
		case T:
			results = append(results, y)
		case []T:
			results = append(results, y...)
		}
	}
	return results
}

// compareWithComponents demands that f gives each component what it gives that one alone, and
// the same gradient. It returns the error of the parallel tensor, if the components have none.
func compareWithComponents(t *testing.T, name string, parts []T, f func(T) []T) error {
	t.Helper()
	withGradient := func(x T) (results []T) {
		tape := gradients.NewTape()
		defer tape.Close()
		tape.Watch(x)
		if results = f(x); len(results) > 0 && results[0].DType() == x.DType() {
			if grad := tape.Gradient(results[0].Sin(), x)[0]; grad != nil {
				results = append(results, grad)
			}
		}
		return results
	}
	var got []T
	refusal := tensor.Try(func() { got = withGradient(parallel.Pack(pair, parts...)) })
	for i, part := range parts {
		var want []T
		if err := tensor.Try(func() { want = withGradient(part) }); err != nil {
			if refusal == nil {
				t.Errorf("%s: only component %d alone fails: %v", name, i, err)
			}
			return nil
		}
		if refusal == nil && len(got) != len(want) {
			t.Fatalf("%s gives %d results, want %d", name, len(got), len(want))
		}
		for j, y := range got {
			y = parallel.Unpack(y.To(pair))[i]
			if !y.Shape().Equal(want[j].Shape()) || !slices.EqualFunc(y.Real().Float64s(), want[j].Real().Float64s(), near) {
				t.Errorf("%s of %v, result %d, component %d: got %+v, want %+v", name, part.Shape(), j, i, y, want[j])
			}
		}
	}
	return refusal
}

// Components of one shape serve every method. Those of several may be refused, but never give another value.
func TestEveryMethodActsOnEachComponent(t *testing.T) {
	tensor.Seed(1)
	for i, shapes := range [][2][]int{{{3, 3}, {3, 3}}, {{2, 3}, {4, 3}}, {{3, 1}, {3, 3}}, {{2, 2}, {3, 3}}, {{1, 2, 2}, {3, 2, 2}}, {{3}, {2, 2}}} {
		if testing.Short() && i != 1 {
			continue
		}
		parts := []T{tensor.Rand(shapes[0]...), tensor.Rand(shapes[1]...)}
		for method := range reflect.TypeFor[T]().Methods() {
			for _, axis := range []int{0, -1} {
				err := compareWithComponents(t, method.Name, parts, func(x T) []T { return callWith(method, x, axis) })
				readsValues := status.CodeOf(err) == status.FailedPrecondition
				if err != nil && !readsValues && (slices.Equal(shapes[0], shapes[1]) || status.CodeOf(err) != status.Unimplemented) {
					t.Errorf("%s of %v: %v", method.Name, shapes, err)
				}
			}
		}
	}
}

// A result that strayed to the default device would have its gradient counted once for each component.
func TestOrdinaryTensorsIgnoreAParallelDefault(t *testing.T) {
	x, index := tensor.Rand(3, 3).Add(tensor.Eye(3)), tensor.Arange(3)
	images, gru, norm := x.Reshape(1, 3, 3, 1), nn.GRU(3, 2), nn.BatchNorm(3)
	calls := map[string]func() []T{
		"layers": func() []T {
			return []T{
				nn.CrossEntropy(x, index, nn.LabelSmoothing(0.1), nn.IgnoreLabel(1)), nn.Attention(images, images, images, nn.Causal()),
				gru.Forward(x.Unsqueeze(0)), norm.Forward(x), nn.Dropout(0.5).Forward(x), nn.Huber(x, x), nn.BinaryCrossEntropy(x, x.Sigmoid()),
			}
		},
		"batches": func() []T { return slices.Collect(dataio.Batches(2, x, index))[0] },
		"indexing": func() []T {
			return []T{x.Take(0, index), index.OneHot(3), tensor.Categorical(x), tensor.Einsum("ii,ij->j", x, x), tensor.Where(x.Less(1), 1, 2)}
		},
	}
	for method := range reflect.TypeFor[T]().Methods() {
		calls[method.Name] = func() []T { return callWith(method, x, 1) }
	}
	tensor.SetDevice(pair)
	defer tensor.SetDevice("CPU:0")
	for name, call := range calls {
		var results []T
		err := tensor.Try(func() { results = call() })
		if _, isMethod := reflect.TypeFor[T]().MethodByName(name); err != nil && !isMethod { // not every method takes these arguments
			t.Errorf("%s: %v", name, err)
		}
		for i, y := range results {
			if y.Device() != "CPU:0" {
				t.Errorf("%s: result %d is on %s", name, i, y.Device())
			}
		}
	}
}

func TestLayersTakeBatchesOfDifferentLengths(t *testing.T) {
	tensor.Seed(2)
	model := nn.Sequential(
		nn.Conv2D(1, 2, 3), nn.ReLU(), nn.MaxPool2D(2), nn.AvgPool2D(1), nn.Flatten(), nn.LayerNorm(8), nn.Linear(8, 3), nn.GELU())
	parts := []T{tensor.Rand(3, 4, 4, 1), tensor.Rand(2, 4, 4, 1)}
	embedding, attention := nn.Embedding(3, 4), nn.Linear(4, 4)
	for name, f := range map[string]func(T) T{
		"a CNN":      func(x T) T { return nn.CrossEntropy(model.Forward(x), x.Sum(1, 2, 3).Greater(8).As(tensor.Int64)) },
		"MSE":        func(x T) T { return nn.MSE(x, x.Square()) },
		"embeddings": func(x T) T { return attention.Forward(embedding.Forward(x.Mul(3).As(tensor.Int64))).Mul(x.Sum()) },
		"attention":  func(x T) T { return nn.Attention(x, x, x) },
	} {
		if err := compareWithComponents(t, name, parts, func(x T) []T { return []T{f(x)} }); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
