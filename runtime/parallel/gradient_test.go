package parallel_test

import (
	"slices"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/parallel"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// crossings are functions of an ordinary [3 2] tensor that pass through a device of three leaves.
func crossings(d tensor.Device) map[string]func(T) T {
	split := func(x T) T {
		if inner := parallel.Components(d); len(inner) == 2 {
			return parallel.Pack(d, parallel.Pack(inner[0], x.At(0), x.At(1)), x.At(2))
		}
		return parallel.Pack(d, x.At(0), x.At(1), x.At(2))
	}
	joined := func(y T) T { return parallel.Gather(y, 0).Mul(tensor.Arange(6).Add(1)) }
	functions := map[string]func(T) T{
		"replicate":      func(x T) T { return joined(parallel.Replicate(d, x.Sum(0)).Mul(split(x))) },
		"ordinary input": func(x T) T { return joined(split(x).Mul(x.Sum(0))) },
		"broadcast":      func(x T) T { return joined(parallel.Broadcast(split(x).Square(), 1)) },
		"one component":  func(x T) T { return parallel.Unpack(split(x).Square())[1] },
		"used twice": func(x T) T {
			part := parallel.Unpack(split(x))[1]
			return part.Mul(part.Exp())
		},
		"copy off": func(x T) T { return parallel.AllReduce(split(x).Square(), parallel.Sum).To("CPU:0") },
		"scope": func(x T) (y T) {
			tensor.OnDevice(d, func() { y = x.Sum(0).Square() })
			return joined(y)
		},
	}
	for name, r := range map[string]parallel.Reduction{"sum": parallel.Sum, "mean": parallel.Mean, "prod": parallel.Prod, "max": parallel.Max, "min": parallel.Min} {
		functions[name] = func(x T) T { return joined(parallel.AllReduce(split(x), r).Mul(split(x))) }
	}
	return functions
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	x := tensor.Variable(tensor.Of([][]float64{{0.3, -1.2}, {0.9, 0.4}, {-0.7, 1.1}}))
	for _, d := range []tensor.Device{parallel.Device("CPU:0", "CPU:1", "CPU:1"), parallel.Device(pair, "CPU:2")} {
		for name, f := range crossings(d) {
			loss := func(x T) T { return f(x).Sin().Sum() }
			if err := gradients.Check(func() T { return loss(x) }, x); err != nil {
				t.Errorf("%s on %s: %v", name, d, err)
			}
			if err := gradients.Check(func() T { return gradients.Grad(loss)(x).Sin() }, x); err != nil {
				t.Errorf("%s on %s, second derivative: %v", name, d, err)
			}
			grad, direction := gradients.Grad(loss)(x), x.Cos()
			_, slope := gradients.JVP(loss, x, direction)
			wantElements(t, name+" in forward mode", slope, grad.Mul(direction).Sum().Item())
			tape := gradients.NewTape()
			y := loss(x)
			tensor.OnDevice(d, func() { wantElements(t, name+" under a scope", tape.Gradient(y, x)[0].To("CPU:0"), grad.Float64s()...) })
			compiled := graph.Compile(gradients.Grad(loss))
			compiled(direction)
			wantElements(t, name+" compiled", compiled(x.Mul(1)), grad.Float64s()...)
		}
	}
}

func TestEachComponentHasItsOwnGradient(t *testing.T) {
	w := tensor.Variable(tensor.Of(2.0).To(pair))
	x := packed(pair, 3.0, 5.0)
	_, grads := gradients.ValueAndGrad(func() T { return w.Square().Mul(x) }, w)
	wantElements(t, "a mirrored variable's", grads[0], 12, 20)
	ordinary := tensor.Variable(tensor.Of(2.0))
	_, grads = gradients.ValueAndGrad(func() T { return ordinary.Square().Mul(x) }, ordinary)
	wantElements(t, "an ordinary variable's", grads[0], 32)
}

// A rule's own constants and ops land on the parallel device there, which must not multiply the gradient.
func TestOrdinaryGradientsUnderAParallelScope(t *testing.T) {
	x := tensor.Of([]float64{1, 2, 3})
	f := func(x T) T { return x.CumProd(0).Mul(x.Max()).Sum() }
	want := gradients.Grad(f)(x).Float64s()
	tape := gradients.NewTape()
	tape.Watch(x)
	y := f(x)
	tensor.OnDevice(pair, func() {
		if got := tape.Gradient(y, x)[0]; !slices.Equal(got.Float64s(), want) {
			t.Errorf("got %v on %s, want %v", got, got.Device(), want)
		}
	})
}
