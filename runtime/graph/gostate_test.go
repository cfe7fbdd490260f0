package graph_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A scenario makes its Go state afresh, and returns a function that uses it and one that describes it.
type scenario func() (f func(T) T, state func() any)

func stateless(f func(T) T) (func(T) T, func() any) { return f, func() any { return nil } }

// transcript returns all that can be seen of some calls of a scenario's function.
func transcript(s scenario, transform func(func(T) T) func(T) T) (text string) {
	tensor.Seed(1)
	f, state := s()
	f = transform(f)
	for i := range 12 {
		var y T
		err := tensor.Try(func() { y = f(floats(float32(i)-3, 2)) })
		text += fmt.Sprintln(y, err, state())
	}
	return text
}

var scenarios = map[string]struct {
	mostPlans int
	scenario
}{
	"a captured number": {2, func() (func(T) T, func() any) {
		beta := 1.0 // which the optimiser drops from a product
		return func(x T) T { return x.Mul(beta).Add(1) }, func() any { beta += 0.5; return nil }
	}},
	"a Go generator": {2, func() (func(T) T, func() any) {
		r := rand.New(rand.NewPCG(1, 2))
		return stateless(func(x T) T { return x.Mul(r.Float64()).Add(tensor.Of([]float32{r.Float32(), 1})) })
	}},
	"a channel": {2, func() (func(T) T, func() any) {
		batches := make(chan T, 12)
		for range 12 {
			batches <- tensor.Randn(2)
		}
		return func(x T) T { return (<-batches).Exp().Add(x) }, func() any { return len(batches) }
	}},
	"a library's private state": {2, func() (func(T) T, func() any) {
		var m sync.Map
		n := big.NewInt(1)
		return stateless(func(x T) T {
			old, _ := m.Swap("n", n.Lsh(n, 1).Int64())
			last, _ := old.(int64)
			return x.Add(last)
		})
	}},
	"Go code that chooses the ops": {3, func() (func(T) T, func() any) {
		calls := 0
		return stateless(func(x T) T {
			if calls++; calls%3 == 0 {
				return x.Exp()
			}
			return x.Exp().Slice(0, 0, calls%3)
		})
	}},
	"its own batches": {4, func() (func(T) T, func() any) {
		data, next := tensor.Randn(24), 0
		return stateless(func(x T) T { next += 2; return data.Slice(0, next-2, next).Mul(x) })
	}},
	"one variable after another": {2, func() (func(T) T, func() any) {
		vs, calls := []T{tensor.Variable(floats(1, 2)), tensor.Variable(floats(3, 4)), tensor.Variable(floats(5, 6))}, 0
		return func(x T) T { calls++; vs[calls%3].AssignAdd(x); return vs[calls%3].Square() }, func() any { return vs }
	}},
	"reads and prints": {4, func() (func(T) T, func() any) {
		v, log := tensor.Variable(floats(0, 0)), ""
		return func(x T) T {
			before, y := v.Reshape(2), x.Square()
			v.AssignAdd(y)
			log = fmt.Sprint(y, v, y.Ints())
			if y.Sum().Item() > 10 {
				y = y.Neg()
			}
			return y.Add(before)
		}, func() any { return log }
	}},
	"Go code in branches and loops": {8, func() (func(T) T, func() any) {
		taken, turns := 0, 0
		return func(x T) T {
			x = graph.Cond(x.Sum().Greater(2), func() T { taken++; return x.Abs() }, x.Square)
			return graph.While(func(s ...T) T { return s[0].Sum().Less(30) }, func(s ...T) []T { turns++; return []T{s[0].Add(turns)} }, x)[0]
		}, func() any { return []int{taken, turns} }
	}},
	"state that it also returns": {3, func() (func(T) T, func() any) {
		h := tensor.Zeros(2)
		return func(x T) T { h = h.Add(x).Tanh(); return h }, func() any { return h }
	}},
	"state that Sync computes": {3, func() (func(T) T, func() any) {
		h := tensor.Zeros(2)
		return func(x T) T { h = h.Add(x).Tanh(); tensor.Sync(); return x }, func() any { return h }
	}},
	"tensors that it only stores": {3, func() (func(T) T, func() any) {
		var mask T
		var history []T
		state := &struct{ h T }{tensor.Zeros(2)}
		return func(x T) T {
			if mask == nil {
				mask = tensor.Arange(2).Add(1)
			}
			state.h = state.h.Add(x).Tanh()
			history = append(history, x.Mul(mask))
			return x.Neg()
		}, func() any { return []any{state.h, history} }
	}},
	"an error that it catches": {4, func() (func(T) T, func() any) {
		table := floats(1, 2, 3)
		return stateless(func(x T) T {
			rows := x.As(tensor.Int64)
			if tensor.Try(func() { table.Take(0, rows) }) != nil {
				return x.Neg()
			}
			return x
		})
	}},
	"a shape that it changes in place": {3, func() (func(T) T, func() any) {
		shape, order := []int{1, 2}, []int{1, 0}
		return stateless(func(x T) T {
			y := x.Reshape(shape...).Permute(order...).BroadcastTo(2, 2)
			slices.Reverse(shape)
			return y
		})
	}},
	"a graph that holds shared memory": {2, func() (func(T) T, func() any) {
		data := make([]float32, 2)
		shared := tensor.Wrap("CPU:0", data, nil)
		fn := must(graph.Trace(func(x T) T { return x.Add(shared) }, floats(0, 0)))
		return stateless(func(x T) T { defer func() { data[0]++ }(); return fn.Call(x)[0] })
	}},
	"a layer made at the first call": {3, func() (func(T) T, func() any) {
		var layer nn.Layer
		return stateless(func(x T) T {
			if layer == nil {
				layer = nn.Sequential(nn.Linear(2, 2))
			}
			return layer.Forward(x)
		})
	}},
	"an update before a panic": {2, func() (func(T) T, func() any) {
		v := tensor.Variable(floats(0, 0))
		return func(x T) T { v.AssignAdd(x); return tensor.Variable(x).Reshape(3) }, func() any { return v }
	}},
	"shared memory that it writes": {4, func() (func(T) T, func() any) {
		data := make([]float32, 2)
		shared := tensor.Wrap("CPU:0", data, nil)
		return stateless(func(x T) T {
			for range 2 {
				data[0]++
				x = x.Mul(shared.Reshape(1, 2))
			}
			return x
		})
	}},
	"effects with Go values": {1, func() (func(T) T, func() any) {
		calls, seen := 0, 0
		return func(x T) T {
			calls++
			mine := calls
			eager.Effect("Note", func([]*eager.Tensor) { seen = mine })
			return x
		}, func() any { return seen }
	}},
	"a rate that it sets and reads": {3, func() (func(T) T, func() any) {
		w := tensor.Variable(floats(1, 2))
		opt := optim.Adam([]T{w}, 0.1, optim.Scheduled(optim.Linear(10, 0.5)))
		return func(x T) T {
			loss := opt.Minimize(func() T { return w.Mul(x).Square().Sum() })
			opt.SetRate(opt.Rate() * 0.9)
			return loss
		}, func() any { return []any{w, opt.Rate()} }
	}},
	"a read under a tape": {3, func() (func(T) T, func() any) {
		model := nn.Sequential(nn.Linear(2, 4), nn.Dropout(0.5), nn.Tanh(), nn.Linear(4, 1))
		opt := optim.SGD(nn.Params(model), 0.01)
		return func(x T) T {
			return opt.Minimize(func() T {
				y := gradients.Recompute(model.Forward)(x).Square().Sum()
				return y.Div(1 + y.Item())
			})
		}, func() any { return nn.Params(model) }
	}},
	"a tape that it leaves open": {1, func() (func(T) T, func() any) {
		w := tensor.Variable(floats(1, 2))
		var tape *gradients.Tape
		var y T
		return func(x T) T { tape = gradients.NewTape(); y = w.Mul(x).Sin(); return x }, func() any { return tape.Gradient(y.Square(), w) }
	}},
}

func TestCompiledAnswersAsItsFunctionWould(t *testing.T) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			want := transcript(s.scenario, func(f func(T) T) func(T) T { return f })
			if got := transcript(s.scenario, graph.Compile); got != want {
				t.Errorf("got\n%swant\n%s", got, want)
			}
			plans := countPlans(t)
			if got := transcript(s.scenario, graph.Compile); got != want || *plans > s.mostPlans {
				t.Errorf("under a pass, there were %d plans, want at most %d; got\n%s", *plans, s.mostPlans, got)
			}
		})
	}
}

func TestGoroutinesOfOneCallReadValues(t *testing.T) {
	requests, replies := make(chan T), make(chan float64)
	defer close(requests)
	go func() { // older than the call, and so outside it
		for x := range requests {
			replies <- x.Sum().Item()
		}
	}()
	f := graph.Compile(func(x T) T {
		parts := make([]T, 4)
		var group sync.WaitGroup
		for i := range parts {
			group.Go(func() {
				y := x.Add(i)
				parts[i] = y.Mul(y.Sum().Item())
			})
		}
		group.Wait()
		y := tensor.Concat(0, parts...)
		requests <- y
		return y.Sub(<-replies)
	})
	warnings(t, func() { // the goroutines' ops come in any order
		for range 20 {
			same(t, "result", f(floats(1)), floats(-29, -26, -21, -14), 0)
		}
	})
}

// The other goroutine's ops come between a compiled function's Go code and its plan.
func TestAnotherGoroutineSeesUpdatesInTheOrderOfTheGoCode(t *testing.T) {
	elsewhere := make(chan func())
	defer close(elsewhere)
	go func() {
		for f := range elsewhere {
			f()
		}
	}()
	run := func(f func()) { elsewhere <- f; elsewhere <- func() {} }
	v := tensor.Variable(floats(1))
	double := func() { v.Assign(v.Mul(2)) }
	fn := must(graph.Trace(double))
	for _, other := range []func(){double, graph.Compile(double), graph.Compile(func() { fn.Call() })} {
		v.Assign(1)
		got := graph.Compile(func() T {
			before := v.Add(0)
			run(other)
			v.AssignAdd(1)
			run(other)
			return tensor.Concat(0, before, v)
		})()
		same(t, "before and after", got, floats(1, 6), 0)
	}
	fails(t, status.OutOfRange, "Take", graph.Compile(func() {
		v.Assign(v.Take(0, tensor.Of([]int{7})))
		run(double) // which is not to blame
	}))
}

func TestAMutexInACompiledFunctionLosesNoUpdate(t *testing.T) {
	var mu sync.Mutex
	v := tensor.Variable(floats(0))
	add := func() { mu.Lock(); defer mu.Unlock(); v.Assign(v.Add(1)) }
	compiled := graph.Compile(add)
	var group sync.WaitGroup
	for _, f := range []func(){add, compiled, compiled, compiled} {
		group.Go(func() {
			for range 500 {
				f()
			}
		})
	}
	group.Wait()
	same(t, "count", v, floats(2000), 0)
}

func TestWhatIsNotStoredIsNotComputed(t *testing.T) {
	var results []int
	must(0, graph.RegisterPass(graph.Pass{Name: "results", DeviceType: "CPU", Optimize: func(f *graph.Function) (*graph.Function, error) {
		results = append(results, len(f.Outputs()))
		return f, nil
	}}))
	defer graph.UnregisterPass("results")
	model := nn.Sequential(nn.Linear(2, 4), nn.Dropout(0.5), nn.Tanh(), nn.Linear(4, 2))
	opt := optim.Adam(nn.Params(model), 0.01)
	step := graph.Compile(func(x T) T {
		return opt.Minimize(func() T { return nn.CrossEntropy(model.Forward(x.Exp().Neg()).Add(x), tensor.Of([]int{1})) })
	})
	step(tensor.Ones(1, 2))
	prints(t, results, "[1]")
}

func TestACompiledCallOfAFunctionIsOnePlan(t *testing.T) {
	w := tensor.Variable(floats(2))
	fn := must(graph.Trace(func(x T) T {
		return graph.Cond(x.Greater(0), func() T { return x.Mul(w) }, x.Neg).Add(w)
	}, floats(0)))
	plans := countPlans(t)
	f := graph.Compile(func(x T) T { return fn.Call(x.Sub(1))[0].Square() })
	for _, step := range [][2]float32{{2, 16}, {0, 9}, {3, 36}, {-1, 16}} {
		same(t, "result", f(floats(step[0])), floats(step[1]), 0)
	}
	if *plans != 3 {
		t.Errorf("there were %d plans, want one and those of the two branches", *plans)
	}
}
