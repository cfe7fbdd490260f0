package interp

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// agreesWithYaegi runs cells in the fast tier, which frees tensors early, and in yaegi, which does
// not. Freed memory is filled with garbage, so a tensor that was freed too soon prints otherwise.
func agreesWithYaegi(t *testing.T, cells ...string) {
	t.Helper()
	defer alloc.Poison.Store(alloc.Poison.Swap(true))
	printed := map[string]string{}
	for _, tier := range []string{"yaegi", "fast", "mixed"} {
		t.Setenv("GONABLA_TIER", tier)
		n := newNotebook(t)
		n.run("type T = *tensor.Tensor\ntensor.Seed(1)\nfunc show(x T) { fmt.Printf(\"%.4g\\n\", x.Sum().Item()) }")
		for _, cell := range cells {
			printed[tier] += n.run(cell).stdout
		}
		if printed[tier] == "" || printed[tier] != printed["yaegi"] {
			got, want := strings.Split(printed[tier], "\n"), strings.Split(printed["yaegi"], "\n")
			for i := range min(len(got), len(want)) {
				if got[i] != want[i] {
					t.Fatalf("line %d in tier %s is %.200s, and not %.200s, after\n%.3000s", i+1, tier, got[i], want[i], cells[0])
				}
			}
			t.Fatalf("tier %s printed %d lines, and not %d", tier, len(got), len(want))
		}
	}
}

func TestTemporaryTensorsAreFreedAtOnce(t *testing.T) {
	t.Setenv("GONABLA_TIER", "")
	n := newNotebook(t)
	n.run(`a, layer := tensor.Ones(512, 512), nn.Layer(nn.Linear(512, 512))
		func blend(x, y *tensor.Tensor) *tensor.Tensor { return x.Mul(0.9).Add(y.Mul(0.1)) }
		work := func() *tensor.Tensor { return blend(a.Exp(), a) }
		work()
		type block struct{ inner nn.Layer }
		func (b *block) Forward(x *tensor.Tensor) *tensor.Tensor { return x.Add(b.inner.Forward(x)) }
		type scale float64
		func (s scale) Forward(x *tensor.Tensor) *tensor.Tensor { return x.Mul(float64(s)) }
		model := nn.Sequential(&block{layer}, nn.ReLU(), nn.Sequential(scale(2), &block{nn.Sequential(layer, nn.ReLU())}), layer)
		for range 5 { model.Forward(a) }`)
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	stats := devices.Host.Backend.(interface{ MemoryStats() alloc.Stats }).MemoryStats
	for _, loop := range []string{
		"for range 20 { a.Add(a) }",
		"for range 20 { work() }",
		"for range 20 { tensor.Concat(0, a, a).Neg() }",
		"y := a; for i := range 20 { if i%3 > 0 { y = y.Mul(a).Tanh() } else { y = blend(y, y) } }",
		"for range 20 { layer.Forward(a.Neg()).Sum().Item() }",
		"for range 10 { model.Forward(a.Neg()) }",
		"for i := range 20 { if y := a.Neg(); i%2 == 0 { y.Max().Item() } }",
	} {
		var before, after alloc.Stats
		for range 5 { // a collection of earlier garbage may be under way
			before = stats()
			n.run("func() { " + loop + " }()")
			if after = stats(); after.Collections == before.Collections {
				break
			}
		}
		if after.InUse-before.InUse > 1<<20 || after.Collections != before.Collections {
			t.Errorf("%s: from %+v to %+v", loop, before, after)
		}
	}
}

func TestReachableTensorsAreNeverFreed(t *testing.T) {
	agreesWithYaegi(t, `a := tensor.Rand(128, 128)
		var kept []T
		type box struct{ x T }
		func keep(x T) T { kept = append(kept, x); return x }
		func same(x T) T { return x }
		func last(T) T { return kept[len(kept)-1] }
		func maybe(x T, i int) T { if i%2 == 0 { return keep(x) }; return x.Neg() }
		func deferred(x T) (y T) { defer func() { keep(y); recover() }(); y = x.Neg(); panic(0) }
		func both(x T) (T, T) { return x, x.Neg() }
		func later(x T) func() T { return func() T { return x } }
		func (b *box) Forward(x T) T { b.x = x; return x.Abs() }
		func fails(x T) T { keep(x); panic("after keeping") }
		func generic[X any](x X) X { return x }
		calls := []func(T) T{keep, same, last, deferred, generic[T], (*tensor.Tensor).Neg, nn.Func(keep).Forward, nn.Sequential().Forward,
			func(x T) T { return x.As(tensor.Float32) }, func(x T) T { return x.T() }, func(x T) T { return x.Mul(x) },
			func(x T) T { return tensor.Concat(0, x) }, func(x T) T { return tensor.Einsum("ij->ij", x) }, func(x T) T { return tensor.Stack(0, x, x.Neg()).Sum(0) },
			func(x T) T { return sync.OnceValue(func() T { return keep(x.Neg()) })() }}
		b := &box{}
		for i := range 4 {
			for _, call := range calls {
				call(a.Add(i))
				x := a.Mul(i)
				y := call(x).Add(1)
				show(call(call(y)).Sub(x))
				show(x)
			}
			show(maybe(a.Sub(i), i).Exp())
			p, q := both(a.Sin())
			get := later(a.Cos())
			nn.Layer(b).Forward(a.Sqrt()).Exp()
			tensor.Try(func() { defer func() { recover() }(); fails(a.Tanh()) })
			view := a.Square().Slice(0, 0, 64)
			view.Exp().Neg()
			x, y := a, a.Neg()
			for range i { x, y = y, x.Add(y) }
			for _, x := range []T{p, q, get(), b.x, view.Abs(), x, y, a} { show(x) }
		}
		for _, x := range kept { show(x) }`,

		`w, model := tensor.Variable(tensor.Rand(128, 128)), nn.Layer(nn.Linear(128, 128))
		func loss(x T) T {
			for range 3 { x = model.Forward(x.Mul(w).Tanh().Add(x)).Mul(0.1).Sigmoid().Sub(x.Exp()) }
			return nn.MSE(x.Square().Neg(), a.Neg())
		}
		compiled, opt := graph.Compile(loss), optim.SGD([]T{w}, 0.1)
		traced, _ := graph.Trace(loss, a)
		for range 6 {
			show(gradients.Grad(loss)(a.Neg()).Abs())
			show(gradients.Grad(func(x T) T { return gradients.Grad(loss)(x).Square().Sum() })(a).Abs())
			show(gradients.Grad(func(x T) T { return gradients.Recompute(loss)(x.Neg()) })(a).Abs())
			show(gradients.Vmap(loss)(a.Reshape(1, 128, 128)))
			show(compiled(a.Mul(2)).Add(traced.Call(a.Mul(3))[0]))
			show(opt.Minimize(func() T { return loss(a.Sqrt()) }))
			w.Assign(w.Mul(0.5).Add(0.1))
			snapshot := w.T()
			w.AssignAdd(snapshot.Neg().Mul(0.1))
			show(snapshot.Add(w))
		}
		seen := nn.Capture(model, func() T { return loss(a.Neg()) })
		for _, activation := range seen.Activations { show(activation.Input); show(activation.Output) }`)
}

func TestSequentialFreesNothingThatItsLayersKeep(t *testing.T) {
	agreesWithYaegi(t, `a := tensor.Rand(128, 128)
		var kept []T
		func keep(x T) T { kept = append(kept, x); return x }
		type keepsInput struct{}
		func (keepsInput) Forward(x T) T { return keep(x).Neg() }
		type keepsOutput struct{ n int }
		func (*keepsOutput) Forward(x T) T { return keep(x.Sin()) }
		type same struct{ a, b int }
		func (same) Forward(x T) T { return x }
		type constant struct{ x T }
		func (c constant) Forward(T) T { return c.x }
		type defers struct{}
		func (*defers) Forward(x T) T { defer keep(x); return x.Cos() }
		type embeds struct{ nn.Layer }
		type views struct{}
		func (views) Forward(x T) T { return x.T() }
		dropout := nn.Dropout(0.5)
		nn.SetTraining(dropout, false)
		layers := []nn.Layer{keepsInput{}, &keepsOutput{}, same{}, constant{a.Exp()}, &defers{}, embeds{nn.Func(keep)}, views{}, nn.Func(keep),
			nn.ReLU(), dropout, nn.Sequential(), nn.Sequential(same{}), nn.Sequential(nn.Func(keep), nn.Tanh()), nn.Sequential(dropout, dropout)}
		for _, first := range layers {
			for _, second := range layers {
				model, x := nn.Sequential(first, second, first), a.Add(1)
				show(model.Forward(x).Add(1))
				show(nn.Layer(model).Forward(x.Neg()).Sub(x))
				show(gradients.Grad(func(x T) T { return model.Forward(x.Square()).Mul(x).Sum() })(a))
				for _, x := range kept { show(x) }
				kept = nil
			}
		}
		model := nn.Sequential(layers...)
		for _, seen := range nn.Capture(model, func() T { return model.Forward(a.Neg()) }).Activations { show(seen.Input); show(seen.Output) }`)
}

// Each method may return its receiver or an operand for some dtype, and is tried on a temporary and on a tensor that is kept.
func TestEveryMethodOnTemporaries(t *testing.T) {
	arguments := map[reflect.Type]string{
		reflect.TypeFor[*tensor.Tensor](): "@", reflect.TypeFor[any](): "@", reflect.TypeFor[int](): "0", reflect.TypeFor[float64](): "1",
		reflect.TypeFor[[]int](): "[]int(nil)...", reflect.TypeFor[tensor.DType](): "a.DType()", reflect.TypeFor[tensor.Device](): "a.Device()",
	}
	var calls []string
	for method := range reflect.TypeFor[*tensor.Tensor]().Methods() {
		var given []string
		for i := 1; i < method.Type.NumIn(); i++ {
			given = append(given, arguments[method.Type.In(i)])
		}
		if method.Type.NumOut() != 1 || method.Type.Out(0) != reflect.TypeFor[*tensor.Tensor]() || slices.Contains(given, "") || method.Name == "Kron" || method.Name == "Outer" {
			continue
		}
		call := "@." + method.Name + "(" + strings.Join(given, ", ") + ")"
		calls = append(calls, fmt.Sprintf("func(a T) { %s; r := %s; a.Neg(); fmt.Println(%q); show(r.Real()); show(a) },",
			strings.ReplaceAll(call, "@", "a"), strings.ReplaceAll(call, "@", "a.Add(a)"), method.Name))
	}
	if testing.Short() {
		calls = calls[:20]
	}
	agreesWithYaegi(t, "for _, f := range []func(T){\n"+strings.Join(calls, "\n")+`
		} {
			for _, dtype := range []tensor.DType{tensor.Float32, tensor.Int64} {
				tensor.Try(func() { f(tensor.Rand(96, 96).Mul(9).Add(1).As(dtype)) })
			}
		}`)
}

func TestRandomTensorPrograms(t *testing.T) {
	programs := 12
	if testing.Short() {
		programs = 2
	}
	for seed := range uint64(programs) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		var expression func(depth int) string
		expression = func(depth int) string {
			if depth == 0 {
				return pick("x", "y", "z")
			}
			form := pick("%s.Tanh()", "%s.Mul(%s)", "%s.Sub(%s).Sin()", "%s.T()", "%s.As(tensor.Float32)", "f(%s, %s, n-1)", "keep(%s)", "%s", "%s")
			return fmt.Sprintf(form, []any{expression(depth - 1), expression(depth - 1)}[:strings.Count(form, "%s")]...)
		}
		var block func(depth int) string
		block = func(depth int) (text string) {
			for range 3 {
				switch variable, choice := pick("x", "y", "z"), random.IntN(4+3*min(depth, 1)); choice {
				case 0, 1:
					text += variable + " = " + expression(random.IntN(3)) + "\n"
				case 2:
					text += pick("x, y = y, x", "y, z = x, x", "show("+variable+")", "_ = "+expression(2)) + "\n"
				case 3:
					text += "if turn() { return " + expression(1) + " }\n"
				case 4, 5:
					text += "if turn() {\n" + block(depth-1) + "} else {\n" + block(0) + "}\n"
				default:
					text += "for range 2 {\nif turn() { " + pick("break", "continue") + " }\n" + block(depth-1) + "}\n"
				}
			}
			return text
		}
		agreesWithYaegi(t, fmt.Sprintf(`var kept []T
			turns := 0
			func turn() bool { turns++; return turns*turns%%7 == 2 }
			func keep(x T) T { if turn() { kept = append(kept, x) }; return x }
			func f(x, y T, n int) T {
				if n < 0 { return y }
				z := x.Neg()
				%s
				return x.Add(y).Add(z).Tanh()
			}
			a := tensor.Rand(96, 96)
			for range 5 { show(f(a, a.Cos(), 1)) }
			for _, x := range append(kept, a) { show(x) }`, block(2)))
	}
}
