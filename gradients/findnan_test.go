package gradients_test

import (
	"fmt"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func ExampleFindNaN() {
	gradients.FindNaN(true)
	defer gradients.FindNaN(false)
	err := tensor.Try(func() { tensor.Of([]float32{4, -1}).Sqrt() })
	fmt.Println(strings.Join(strings.Split(err.Error(), "\n")[1:5], "\n"))
	// Output:
	//   op      Sqrt
	//   input   float32[2]  [4 -1]
	//   result  float32[2]  [2 NaN]
	//   first   Sqrt(-1) = NaN, at index [1]
}

func searching(t *testing.T) {
	gradients.FindNaN(true)
	t.Cleanup(func() { gradients.FindNaN(false) })
}

func needReport(t *testing.T, f func(), phrases ...string) {
	t.Helper()
	err := tensor.Try(f)
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("the report lacks %q:\n%v", phrase, err)
		}
	}
}

// nextLine returns how a report names the line after the caller's.
func nextLine() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s, line %d\n", file, line+1)
}

func TestFindNaNExplainsWhereAndSqrt(t *testing.T) {
	searching(t)
	line := nextLine()
	guarded := gradients.Grad(func(x T) T { return tensor.Where(x.Greater(0), x.Sqrt(), x) })
	needReport(t, func() { guarded(floats(-1, -4)) }, "Sqrt: made the first NaN", line, "[-1 -4]", "Mask the input too")
	needReport(t, func() { guarded(floats(0, 4)) }, "Sqrt: its gradient made the first NaN", line, "[0 4]", "Mask the input too")

	cured := gradients.Grad(func(x T) T { return tensor.Where(x.Greater(0), tensor.Where(x.Greater(0), x, 1).Sqrt(), x) })
	torchtest.Near(t, "cured", cured(floats(-1, 0, 4)), floats(1, 1, 0.25), 0)

	gradients.FindNaN(false)
	if got := guarded(floats(-1)).Item(); !math.IsNaN(got) {
		t.Errorf("with the search off, got %v", got)
	}
}

func TestFindNaNNamesTheOp(t *testing.T) {
	searching(t)
	inf := float32(math.Inf(1))
	needReport(t, func() { floats(1, 100).Exp() }, "Exp: made the first Inf", "Exp(100) = +Inf, at index [1]", "LogSumExp")
	needReport(t, func() { tensor.Arange(12).Reshape(3, 4).Sub(6).Abs().Log() }, "Log(0) = -Inf, at index [1 2]", "from 0 to 6", "1 zero")
	needReport(t, func() { floats(0).Div(0) }, "Div: made the first NaN", "divisor")
	needReport(t, func() { floats(-inf, 3e38).Mul(2) }, "Mul: made the first Inf", "index [1]")
	needReport(t, func() { floats(-inf).Mul(0) }, "Mul: made the first NaN", "0 times Inf")
	needReport(t, func() { floats(-inf, -inf).Softmax(0) }, "Softmax: made the first NaN", "nothing but -Inf")
	needReport(t, func() { floats(1e5).As(tensor.Float16) }, "Cast", "65504")
	needReport(t, func() { tensor.Zeros(0).Mean() }, "no elements")
	needReport(t, func() { tensor.Of([]complex64{0}).Log() }, "Log: made the first")
	tensor.OnDevice("CPU:1", func() { needReport(t, func() { floats(-1).Log() }, "Log: made the first NaN") })

	model := nn.Sequential(nn.ReLU(), nn.Sequential(nn.ReLU(), &nn.LinearLayer{Weight: tensor.Full(1e30, 2, 2)}))
	for range 20 { // however deep the layer lies
		line := nextLine()
		needReport(t, func() { model.Forward(tensor.Full(1e30, 1, 2, 2)) }, "Linear: made the first Inf", "MatMul", line)
		model = nn.Sequential(model)
	}

	needReport(t, func() { gradients.Grad(gradients.Recompute(T.Sqrt))(floats(0)) }, "Sqrt: its gradient made the first Inf")
	wrong := gradients.Custom(T.Neg, func(x, _, g T) T { return g.Div(x) })
	needReport(t, func() { gradients.Grad(wrong)(floats(0)) }, "Custom: its gradient", "gradients.Check")
	needReport(t, func() { gradients.Grad(T.Square)(floats(float32(math.NaN()))) }, "Square: its gradient", "came with the data")
}

func TestFindNaNRaisesNoFalseAlarm(t *testing.T) {
	searching(t)
	never := math.Inf(-1)
	seen := tensor.Arange(3).Unsqueeze(1).GreaterEqual(tensor.Arange(3))
	for name, f := range map[string]func(T) T{
		"mask by Where": func(x T) T { return tensor.Where(seen, x, never).Div(2).Softmax(-1).MatMul(x) },
		"mask by Add":   func(x T) T { return x.Add(tensor.Where(seen, 0, never)).Softmax(-1).Square() },
		"mask by Log":   func(x T) T { return x.Add(seen.As(tensor.Float32).Log()).Softmax(-1).Square() },
		"masked loss":   func(x T) T { return nn.CrossEntropy(tensor.Where(seen, x, never), tensor.Arange(3)) },
		"masked draw":   func(x T) T { return x.Take(0, tensor.Categorical(tensor.Where(seen, x, never))) },
		"LogAddExp":     func(x T) T { return x.Add(never).LogAddExp(never).LogAddExp(x) },
		"LogSumExp":     func(x T) T { return x.Add(never).LogSumExp(1).LogAddExp(x) },
		"norms at 0":    func(x T) T { return x.Mul(0).L2Norm().Add(x.Mul(0).Std()) },
		"stored":        func(x T) T { tensor.Variable(x).Assign(never); return x },
		"attention": func(x T) T {
			q := x.Reshape(1, 1, 3, 3)
			return mixedPrecision(func() T { return nn.Attention(q, q, q, nn.Mask(seen.Not())) })
		},
	} {
		if err := tensor.Try(func() { gradients.Grad(f)(tensor.Randn(3, 3)) }); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func mixedPrecision(f func() T) (y T) {
	tensor.MixedPrecision(func() { y = f() })
	return y
}

func TestFindNaNLeavesTheWeightsGood(t *testing.T) {
	searching(t)
	start := func() (T, *optim.Optimizer) {
		w := tensor.Variable(floats(0, 2))
		return w, optim.Adam([]T{w}, 0.1)
	}
	w, opt := start()
	needReport(t, func() { opt.Minimize(func() T { return w.Sqrt().Sum() }) }, "Sqrt: its gradient")
	needReport(t, func() { opt.Apply([]T{floats(1, float32(math.NaN()))}) }, "AdamUpdate: would put NaN", "came with the data")
	needReport(t, func() { opt.Apply([]T{floats(1, 1e30)}) }, "would put Inf", "Lower the learning rate")
	needReport(t, func() { w.AssignAdd(math.Inf(1)) }, "was undone")

	// The moments and the count of steps must be as they were too.
	twin, fresh := start()
	opt.Apply([]T{floats(1, -3)})
	fresh.Apply([]T{floats(1, -3)})
	torchtest.Near(t, "the next step", w, twin, 0)
}

// A composite op may not raise an alarm over a NaN that it discards, nor be upset
// by the dtypes that mixed precision gives its parts.
func TestEveryMethodUnderTheSearchAndMixedPrecision(t *testing.T) {
	x := floats(-2, -1, 0, 0, 1, 2, 0, 0, 0).Reshape(3, 3)
	tensorType, tried := reflect.TypeOf(x), 0
	for method := range tensorType.Methods() {
		if method.Type.NumOut() != 1 || method.Type.Out(0) != tensorType {
			continue
		}
		call := func(x T) T {
			args := []reflect.Value{reflect.ValueOf(x)}
			for i := 1; i < method.Type.NumIn() && (!method.Type.IsVariadic() || i < method.Type.NumIn()-1); i++ {
				if in := method.Type.In(i); tensorType.AssignableTo(in) {
					args = append(args, args[0])
				} else if in.Kind() == reflect.Int || in.Kind() == reflect.Float64 {
					args = append(args, reflect.ValueOf(1).Convert(in))
				} else {
					args = append(args, reflect.Zero(in))
				}
			}
			return method.Func.Call(args)[0].Interface().(T)
		}
		finite := false
		if tensor.Try(func() {
			finite = call(x).IsFinite().All().Bools()[0] && gradients.Grad(call)(x).IsFinite().All().Bools()[0]
		}) != nil || !finite {
			continue
		}
		tried++
		gradients.FindNaN(true)
		err := tensor.Try(func() { gradients.Grad(call)(x) })
		gradients.FindNaN(false)
		if err != nil {
			t.Errorf("%s: %v", method.Name, err)
		}
		if err := tensor.Try(func() { mixedPrecision(func() T { return gradients.Grad(call)(x.As(tensor.BFloat16)) }) }); err != nil {
			t.Errorf("%s, in mixed precision: %v", method.Name, err)
		}
	}
	if tried < 50 {
		t.Errorf("only %d methods were tried", tried)
	}
}

func TestFindNaNNamesAVariableThatIsRuinedAlready(t *testing.T) {
	x := tensor.Ones(2, 3)
	for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		gradients.FindNaN(false)
		last := nn.Linear(4, 1)
		model := nn.Sequential(nn.Linear(3, 4), nn.Tanh(), last)
		opt, good := optim.Adam(nn.Params(model), 0.1), nn.State(model)
		loss := func() T { return model.Forward(x).Square().Mean() }
		last.Weight.Assign(bad)
		searching(t)
		needReport(t, func() { opt.Minimize(loss) }, "not at fault: the variable 2.Weight already held", "Start again")
		needReport(t, func() { mixedPrecision(loss) }, "2.Weight")

		// To restore the weights is not enough, once a step has gone through the optimiser.
		gradients.FindNaN(false)
		opt.Minimize(loss)
		gradients.FindNaN(true)
		if err := nn.SetState(model, good); err != nil {
			t.Fatal(err)
		}
		needReport(t, func() { opt.Minimize(loss) }, "that the optimiser keeps", "Make the optimiser anew")
		torchtest.Near(t, "the weights", last.Weight, good["2.Weight"], 0)
		optim.Adam(nn.Params(model), 0.1).Minimize(loss)
	}
}

func TestFindNaNLetsVariablesHoldMasks(t *testing.T) {
	mask, best := tensor.Variable(floats(0, float32(math.Inf(-1)))), tensor.Variable(tensor.Full(math.Inf(1)))
	spoilt := tensor.Variable(floats(float32(math.NaN())))
	nn.Params([]T{mask, spoilt})
	searching(t)
	expect(t, floats(1, 2).Add(mask).Softmax(0), "[1 0]")
	expect(t, best.Mul(0.5).Minimum(3), "3")
	spoilt.Assign(tensor.Where(spoilt.IsNaN(), 0, spoilt))
}
