package parallel_test

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/testkit/workertest"
	"github.com/gonabla/gonabla/runtime/backend/conformance"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/parallel"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type T = *tensor.Tensor

const pair tensor.Device = "Parallel(CPU:0,CPU:1)"

func TestMain(m *testing.M) {
	workertest.Main()
	alloc.Poison.Store(true)
	code := m.Run()
	if code == 0 {
		parallel.Finish() // TestRanks runs this program under mpirun
	}
	os.Exit(code)
}

// packed returns the tensor on d with a Go value for each component.
func packed(d tensor.Device, values ...any) T {
	var parts []T
	for _, v := range values {
		parts = append(parts, tensor.Of(v))
	}
	return parallel.Pack(d, parts...)
}

// elements returns those of each component in turn.
func elements(x T) (all []float64) {
	if parallel.Components(x.Device()) == nil {
		return x.Float64s()
	}
	for _, part := range parallel.Unpack(x) {
		all = append(all, elements(part)...)
	}
	return all
}

func near(a, b float64) bool {
	return a == b || math.Abs(a-b) <= 1e-5*(1+math.Abs(b)) || math.IsNaN(a) && math.IsNaN(b)
}

func wantElements(t *testing.T, what string, x T, want ...float64) {
	t.Helper()
	if got := elements(x); !slices.EqualFunc(got, want, near) {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func wantFailure(t *testing.T, code status.Code, text string, f func()) {
	t.Helper()
	if err := tensor.Try(f); status.CodeOf(err) != code || !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %v (%v), want %v with %q", err, status.CodeOf(err), code, text)
	}
}

func TestConformance(t *testing.T) {
	if testing.Short() {
		t.Skip("tries every op and dtype")
	}
	conformance.Run(t, devices.Open("test", string(pair)).Backend, devices.Host.Backend)
}

func TestDeviceNames(t *testing.T) {
	nested := parallel.Device(pair, "/job:localhost/replica:0/task:0/device:CPU:1")
	if nested != "Parallel(Parallel(CPU:0,CPU:1),CPU:1)" || !slices.Equal(parallel.Components(nested), []tensor.Device{pair, "CPU:1"}) {
		t.Errorf("%s has %v", nested, parallel.Components(nested))
	}
	if got := tensor.Ones().To("Parallel( CPU:0, CPU:1 )").Device(); got != pair {
		t.Errorf("a name with spaces gives %s", got)
	}
	for _, name := range []tensor.Device{"Parallel(", "Parallel()", "Parallel(CPU:0,)", "Parallel(CPU:0))", "Parallel(CPU:0)x", "Parallel((CPU:0)"} {
		wantFailure(t, status.InvalidArgument, "no name of a parallel device", func() { parallel.Components(name) })
	}
	wantFailure(t, status.InvalidArgument, "too many", func() { parallel.Device(slices.Repeat([]tensor.Device{"CPU:0"}, 1<<15)...) })
	wantFailure(t, status.InvalidArgument, "at least one", func() { parallel.Device() })
	wantFailure(t, status.NotFound, `"TPU:0"`, func() { parallel.Device("CPU:0", "TPU:0") })
}

func TestPackAndUnpack(t *testing.T) {
	x, one := packed(pair, []float32{1, 2}, []float32{3, 4}), tensor.Ones(2)
	if parts := parallel.Unpack(x.Flip(0).Slice(0, 0, 1)); fmt.Sprintln(parts, parts[0].Device(), parts[1].Device()) != "[[2] [4]] CPU:0 CPU:1\n" {
		t.Errorf("a view unpacks to %v on %s and %s", parts, parts[0].Device(), parts[1].Device())
	}
	rows := tensor.Arange(6).Reshape(3, 2)
	wantElements(t, "packed views", parallel.Pack(parallel.Device("CPU:0", "CPU:0"), rows.At(1), rows.Flip(1).At(2)).Add(1), 3, 4, 6, 5)
	for text, f := range map[string]func(){
		"has 2 components, not 1":     func() { parallel.Pack(pair, one) },
		"has 2 components, not 0":     func() { parallel.Pack(pair) },
		"component 1 is itself":       func() { parallel.Pack(pair, one, x) },
		"not float32 and int64":       func() { parallel.Pack(pair, one, tensor.Arange(2)) },
		"CPU:0 is no parallel device": func() { parallel.Pack("CPU:0", one) },
		"which is no parallel device": func() { parallel.Unpack(one) },
		"use Broadcast":               func() { parallel.Replicate(pair, x) },
		"a tensor is nil":             func() { parallel.Pack(pair, one, nil) },
		"a zero Tensor":               func() { parallel.Unpack(new(tensor.Tensor)) },
		"no component 2":              func() { parallel.Broadcast(x, 2) },
		"9 is not a reduction":        func() { parallel.AllReduce(x, 9) },
		"Gather: axis 1":              func() { parallel.Gather(x, 1) },
	} {
		wantFailure(t, status.InvalidArgument, text, f)
	}
}

func TestOrdinaryInputsAreReplicated(t *testing.T) {
	x := packed(pair, 1.0, 2.0)
	wantElements(t, "a number", x.Mul(3), 3, 6)
	wantElements(t, "a tensor of another device", tensor.Of(10.0).To("CPU:2").Add(x), 11, 12)
	tensor.OnDevice("CPU:2", func() { wantElements(t, "under another device", x.Neg(), -1, -2) })
	tensor.OnDevice(pair, func() { wantElements(t, "a constant", tensor.Arange(2), 0, 1, 0, 1) })

	tensor.SetCopyPolicy(tensor.CopyNever)
	defer tensor.SetCopyPolicy(tensor.CopySilently)
	wantFailure(t, status.InvalidArgument, "copy policy", func() { x.Add(tensor.Of(1.0)) })
	wantElements(t, "a collective under CopyNever", parallel.AllReduce(x.Add(1), parallel.Max), 3, 3)
}

func TestReadingNeedsEqualComponents(t *testing.T) {
	x := packed(pair, []float64{1, 2}, []float64{1, 3})
	for _, read := range []func(){
		func() { x.Float64s() }, func() { x.Ints() }, func() { x.Sum().Item() }, func() { x.To("CPU:0") },
		func() { tensor.Variable(tensor.Zeros(2)).Assign(x) },
		func() { x.Add(parallel.Replicate("Parallel(CPU:0,CPU:0)", tensor.Ones())).To("Parallel(CPU:0,CPU:0)") },
		func() { packed(pair, "a", "b").Strings() },
	} {
		wantFailure(t, status.FailedPrecondition, "components 0 and 1", read)
	}
	if got := x.At(0).Item(); got != 1 {
		t.Errorf("an equal part reads as %v", got)
	}
	wantElements(t, "NaN", parallel.Replicate(pair, tensor.Of(math.NaN())).To("CPU:1"), math.NaN())
	wantElements(t, "a sole component", packed(parallel.Device("CPU:1"), 5).To("CPU:0"), 5)
}

func TestMirroredVariable(t *testing.T) { checkVariable(t, pair) }

func checkVariable(t *testing.T, d tensor.Device) {
	t.Helper()
	v := tensor.Variable(tensor.Zeros().To(d))
	v.Assign(20)
	before, parts := v.Reshape(1), parallel.Unpack(v)
	v.AssignAdd(packed(d, 3, -2))
	wantElements(t, "the variable", v, 23, 18)
	wantElements(t, "an earlier view", before, 20, 20)
	wantElements(t, "an earlier component", parts[1], 20)
}

func TestCollectives(t *testing.T) { checkCollectives(t, pair) }

func checkCollectives(t *testing.T, d tensor.Device) {
	t.Helper()
	wantElements(t, "sum", parallel.AllReduce(packed(d, 1.0, 2.0), parallel.Sum), 3, 3)
	product := graph.Compile(func(x T) T { return parallel.AllReduce(x, parallel.Prod) })
	wantElements(t, "compiled product", product(packed(d, 7.0, 9.0)), 63, 63)
	wantElements(t, "replayed product", product(packed(d, 2.0, 4.0)), 8, 8)
	x := packed(d, []int{1, 8}, []int{4, 5})
	wantElements(t, "mean", parallel.AllReduce(x, parallel.Mean), 2.5, 6.5, 2.5, 6.5)
	wantElements(t, "max", parallel.AllReduce(x, parallel.Max), 4, 8, 4, 8)
	wantElements(t, "min", parallel.AllReduce(x, parallel.Min), 1, 5, 1, 5)
	wantElements(t, "broadcast", parallel.Broadcast(x, 1), 4, 5, 4, 5)
	wantElements(t, "gather", parallel.Gather(x, -1), 1, 8, 4, 5)
	wantElements(t, "gathered scalars", parallel.Gather(x.Sum(), 0), 9, 9)
	wantElements(t, "mean in 16 bits", parallel.AllReduce(packed(d, 60000.0, 60000.0).As(tensor.Float16), parallel.Mean), 60000, 60000)
}

func TestCollectivesWhileAsync(t *testing.T) {
	tensor.SetAsync(2)
	defer tensor.SetAsync(0)
	checkCollectives(t, pair)
	checkVariable(t, pair)
}

func TestCollectivesOfOneComponent(t *testing.T) {
	x := tensor.Variable(tensor.Of([]float32{1, 2}))
	results := []T{parallel.AllReduce(x, parallel.Sum), parallel.AllReduce(x, parallel.Mean), parallel.Broadcast(x, 0), parallel.Gather(x, 0)}
	x.Assign(0)
	for _, y := range results {
		wantElements(t, "a collective of an ordinary tensor", y, 1, 2)
	}
}

func TestNesting(t *testing.T) {
	outer := parallel.Device(pair, "CPU:2")
	x := parallel.Pack(outer, packed(pair, 1.0, 2.0), tensor.Of(3.0))
	product := x.Mul(parallel.Replicate(outer, tensor.Of(3.0)))
	if got, want := product.String(), `{"Parallel(CPU:0,CPU:1)": {"CPU:0": 3, "CPU:1": 6}, "CPU:2": 9}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	wantElements(t, "mean", parallel.AllReduce(x, parallel.Mean), 2, 2, 2)
	wantElements(t, "broadcast", parallel.Broadcast(x, 2), 3, 3, 3)
	wantElements(t, "compiled gather", graph.Compile(func(x T) T { return parallel.Gather(x.Square(), 0) })(x), 1, 4, 9)
}

func TestPrinting(t *testing.T) {
	matrix := tensor.Arange(4).Reshape(2, 2)
	for want, got := range map[string]string{
		`{"CPU:0": 3, "CPU:1": 3}`:                               parallel.Replicate(pair, tensor.Of(3)).String(),
		`{"CPU:0": [1.0], "CPU:1": [2.0 3.0]}`:                   fmt.Sprintf("%.1f", packed(pair, []int{1}, []int{2, 3})),
		`int64[-1] {"CPU:0": int64[0] [], "CPU:1": [2]}`:         fmt.Sprintf("%+v", packed(pair, []int{}, []int{2})),
		"{\"CPU:0\": [[0 1]\n           [2 3]],\n \"CPU:1\": 7}": parallel.Pack(pair, matrix, tensor.Of(7)).String(),
	} {
		if got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}
