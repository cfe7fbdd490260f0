package ops_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/ops"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type T = *tensor.Tensor

func ExampleRun() {
	fmt.Println(ops.Describe("Sum"))
	fmt.Println(ops.Run("Sum", ops.Attrs{"axes": []int{0}}, tensor.Ones(2, 3)))
	// Output:
	// Sum(1 input; axes=[] keep=false) <nil>
	// [[2 2 2]]
}

func ExampleRegister() {
	err := ops.Register(ops.Def{
		Name: "Cube", Inputs: 1, DTypes: []tensor.DType{tensor.Float32}, Shape: ops.LikeFirst,
		Kernel: func(in, out []ops.Array, _ ops.Attrs) error {
			for i, x := range in[0].Data.([]float32) {
				out[0].Data.([]float32)[i] = x * x * x
			}
			return nil
		},
	})
	err = errors.Join(err, gradients.Register("Cube", func(c *gradients.Call) []*tensor.Tensor {
		return []*tensor.Tensor{c.Inputs[0].Square().Mul(3).Mul(c.Grads[0])}
	}))
	cube := func(x *tensor.Tensor) *tensor.Tensor { return ops.Run("Cube", nil, x)[0] }
	x := tensor.Of([]float32{1, 2})
	fmt.Println(err, cube(x), gradients.Grad(cube)(x), gradients.Grad(gradients.Grad(cube))(x))
	// Output: <nil> [1 8] [3 12] [6 12]
}

func wantError(t *testing.T, err error, code status.Code, text string) {
	t.Helper()
	if status.CodeOf(err) != code || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got %v (%v), want %v with %q", err, status.CodeOf(err), code, text)
	}
}

// scaling returns an op that multiplies Float64 values by a factor and by its attribute.
func scaling(name string, factor float64) ops.Def {
	return ops.Def{
		Name: name, Inputs: 1, Attrs: ops.Attrs{"by": 1.0}, DTypes: []tensor.DType{tensor.Float64}, Shape: ops.LikeFirst,
		Kernel: func(in, out []ops.Array, attrs ops.Attrs) error {
			values := in[0].Data.([]float64)
			for i := range values {
				values[i] *= factor * attrs["by"].(float64)
			}
			out[0].Data = values
			return nil
		},
	}
}

func TestTable(t *testing.T) {
	if names := ops.List(); !slices.IsSorted(names) || !slices.Contains(names, "MatMul") {
		t.Errorf("got %v", names)
	}
	for name, stateful := range map[string]bool{"AssignAdd": true, "Identity": false} {
		if info, err := ops.Describe(name); err != nil || info.Stateful != stateful {
			t.Errorf("got %#v, %v", info, err)
		}
	}
	matrix := ops.Spec{DType: tensor.Float32, Shape: tensor.Shape{2, 2}}
	if got := fmt.Sprint(ops.Kernels("MatMul", nil, matrix, matrix), ops.Kernels("Nope", nil)); got != "[CPU:0] []" {
		t.Errorf("got %s", got)
	}
	wantError(t, ops.CanRun("Identity", "CPU:1", nil, matrix), status.OK, "")
	wantError(t, ops.CanRun("Exp", "TPU:0", nil, matrix), status.NotFound, "no device")
	wantError(t, ops.CanRun("Exp", "CPU:0", nil, ops.Spec{DType: tensor.String}), status.InvalidArgument, "string")
	wantError(t, ops.CanRun("Exp", "CPU:0", nil, ops.Spec{}), status.InvalidArgument, "not a dtype")
	wantError(t, backend.Register(backend.Def{Name: "Kernelless", Inputs: 1, Rule: func(*backend.Signature) {}}), status.OK, "")
	wantError(t, ops.CanRun("Kernelless", "CPU:0", nil, matrix), status.NotFound, "no kernel")

	run := func(name string, attrs ops.Attrs, inputs ...T) error {
		return tensor.Try(func() { ops.Run(name, attrs, inputs...) })
	}
	wantError(t, run("Nope", nil), status.NotFound, "Nope: there is no such op")
	wantError(t, run("Add", nil, tensor.Ones()), status.InvalidArgument, "takes 2 inputs")
	wantError(t, run("Exp", nil, nil), status.InvalidArgument, "nil")
	wantError(t, run("Sum", ops.Attrs{"axis": 0}, tensor.Ones(2)), status.InvalidArgument, "it has [axes keep]")
	wantError(t, run("Sum", ops.Attrs{"axes": "all"}, tensor.Ones(2)), status.InvalidArgument, "must be of type []int")
	if got := ops.Run("Add", nil, tensor.Of(1<<40+1), tensor.Of(1))[0].Ints()[0]; got != 1<<40+2 {
		t.Errorf("got %d", got)
	}
}

// Built-in shape rules must not count on the checks of the public ops.
func TestEveryOpRefusesWhatItCannotRun(t *testing.T) {
	samples := []T{tensor.Ones(), tensor.Ones(2, 2), tensor.Arange(2), tensor.Zeros(0), tensor.Of("a"), tensor.Ones(1, 2, 2, 1)}
	// The shape rule cannot see these: a singular matrix or no variable, an unknown device, a bad index.
	lateCodes := []status.Code{status.OK, status.InvalidArgument, status.NotFound, status.OutOfRange}
	for _, name := range ops.List() {
		t.Run(name, func(t *testing.T) {
			info, _ := ops.Describe(name)
			for count := range 5 {
				for _, x := range samples {
					refusal := ops.CanRun(name, x.Device(), nil, slices.Repeat([]ops.Spec{{DType: x.DType(), Shape: x.Shape()}}, count)...)
					err := tensor.Try(func() { ops.Run(name, nil, slices.Repeat([]T{x}, count)...) })
					switch {
					case status.CodeOf(refusal) == status.NotFound: // another test has registered an op with no kernel
						wantError(t, err, status.Unimplemented, name+": ")
					case refusal != nil:
						wantError(t, refusal, status.InvalidArgument, name+": ")
						wantError(t, err, status.InvalidArgument, refusal.Error())
					case info.Inputs != ops.Variadic && info.Inputs != count, !slices.Contains(lateCodes, status.CodeOf(err)):
						t.Errorf("the shape rule accepts %d inputs like %v, and running gives %v", count, x, err)
					}
				}
			}
		})
	}
}

func TestRegisteredOps(t *testing.T) {
	x := tensor.Of([]float64{1, 2})
	named := func(name string) func(T) T { return func(x T) T { return ops.Run(name, ops.Attrs{"by": 3}, x)[0] } }
	for _, name := range []string{"Scale", "Opaque"} {
		wantError(t, ops.Register(scaling(name, 2)), status.OK, "")
	}
	scale := named("Scale")
	wantError(t, tensor.Try(func() { gradients.Grad(scale)(x) }), status.NotFound, "Scale: this op has no gradient rule")
	wantError(t, tensor.Try(func() { gradients.JVP(scale, x, x) }), status.NotFound, "Scale: this op has no gradient rule")
	rule := func(c *gradients.Call) []T { return ops.Run("Scale", c.Attrs, c.Grads[0]) }
	wantError(t, gradients.Register("Scale", rule), status.OK, "")
	wantError(t, gradients.NotDifferentiable("Opaque"), status.OK, "")
	_, tangent := gradients.JVP(scale, x, x)
	far := scale(x.Flip(0).To("CPU:1"))
	got := fmt.Sprint(x, gradients.Grad(scale)(x), tangent, gradients.Grad(named("Opaque"))(x), far, far.Device())
	if got != "[1 2] [6 6] [6 12] [0 0] [12 6]CPU:1" {
		t.Errorf("got %s", got)
	}

	wantError(t, tensor.Try(func() { scale(tensor.Ones()) }), status.InvalidArgument, "input 0 is float32")
	wantError(t, ops.Register(scaling("Scale", 2)), status.AlreadyExists, "Scale")
	wantError(t, ops.Register(ops.Def{Name: "Bare"}), status.InvalidArgument, "Shape rule")
	wantError(t, gradients.Register("Scale", rule), status.AlreadyExists, "Scale")
	wantError(t, gradients.Register("Scale", nil), status.InvalidArgument, "NotDifferentiable")
	wantError(t, gradients.Register("Nope", rule), status.NotFound, "Nope")
	faulty := scaling("Faulty", 1)
	faulty.Attrs["odd"] = float32(1)
	wantError(t, ops.Register(faulty), status.InvalidArgument, "float32")
	faulty.Attrs = ops.Attrs{"by": 0}
	faulty.Kernel = func(_, out []ops.Array, attrs ops.Attrs) error {
		if out[0].Data = "text"; attrs["by"] == 0 {
			return errors.New("it broke")
		}
		return nil
	}
	wantError(t, ops.Register(faulty), status.OK, "")
	wantError(t, tensor.Try(func() { ops.Run("Faulty", nil, x) }), status.Unknown, "Faulty: it broke")
	wantError(t, tensor.Try(func() { named("Faulty")(x) }), status.InvalidArgument, "does not hold float64[2]")
}

func TestAKernelSeesGoVariablesAsTheyAreAtItsCall(t *testing.T) {
	offset, def := 0.0, scaling("Shift", 1)
	def.Kernel = func(in, out []ops.Array, _ ops.Attrs) error {
		out[0].Data = []float64{in[0].Data.([]float64)[0] + offset}
		return nil
	}
	rule := func(c *gradients.Call) []T { return []T{c.Grads[0].Mul(1)} }
	wantError(t, errors.Join(ops.Register(def), gradients.Register("Shift", rule)), status.OK, "")
	x, shift := tensor.Of(1.0), func(x T) T { return ops.Run("Shift", nil, x)[0] }
	fn, err := graph.Trace(shift, x)
	wantError(t, err, status.OK, "")
	for way, shift := range map[string]func(T) T{"op": shift, "graph": func(x T) T { return fn.Call(x)[0] }} {
		f := func(x T) T {
			offset = 2
			defer func() { offset = 100 }()
			return shift(x).Square()
		}
		recomputed := gradients.Grad(gradients.Recompute(f))
		for range 2 {
			got := fmt.Sprint(graph.Compile(f)(x), recomputed(x), graph.Compile(recomputed)(x), gradients.Grad(recomputed)(x))
			if got != "9 6 6 2" {
				t.Errorf("%s: got %s", way, got)
			}
		}
	}
}

type cell struct{}

func (cell) Position() scope.Position { return scope.Position{File: "cell 1", Line: 1} }

func TestCellsReplaceOnlyWhatCellsRegistered(t *testing.T) {
	wantError(t, ops.Register(scaling("Compiled", 1)), status.OK, "")
	defer scope.Restore(scope.Current())
	scope.Set(scope.State{Locator: cell{}})
	x := tensor.Variable(tensor.Of(1.0))
	tape := gradients.NewTape()
	var results []T
	for _, factor := range []float64{2, 3} {
		rule := func(c *gradients.Call) []T { return []T{c.Grads[0].Mul(factor)} }
		wantError(t, errors.Join(ops.Register(scaling("Edited", factor)), gradients.Register("Edited", rule)), status.OK, "")
		results = append(results, ops.Run("Edited", nil, x)...)
	}
	if got := fmt.Sprint(results, tape.Gradients(results, nil, []T{x})); got != "[2 3] [5]" {
		t.Errorf("got %s", got)
	}
	wantError(t, ops.Register(scaling("Edited", 4)), status.OK, "")
	wantError(t, tensor.Try(func() { gradients.Grad(func(x T) T { return ops.Run("Edited", nil, x)[0] })(x) }), status.NotFound, "gradients.Register")
	for _, name := range []string{"Compiled", "Exp"} {
		wantError(t, ops.Register(scaling(name, 1)), status.AlreadyExists, name)
	}
	wantError(t, gradients.NotDifferentiable("Exp"), status.AlreadyExists, "Custom")
}
