package cluster_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/testkit/workertest"
	"github.com/gonabla/gonabla/runtime/cluster"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func within(d tensor.Device, f func() T) (result T) {
	tensor.OnDevice(d, func() { result = f() })
	return result
}

func TestFunctionOverThreeTasksHasItsPassesRunOnce(t *testing.T) {
	_, tasks := workertest.Cluster(t, 3)
	passes := 0
	must(t, graph.RegisterPass(graph.Pass{Name: "count", DeviceType: "CPU", Optimize: func(f *graph.Function) (*graph.Function, error) {
		passes++
		return f, nil
	}}))
	defer graph.UnregisterPass("count")
	v := tensor.Variable(on(tasks[2], 2))
	double := graph.Compile(func() T { return within(tasks[1], func() T { return v.Add(v) }).To(tasks[0]) })
	for range 3 { // op by op, then recorded, then replayed
		expectOn(t, tasks[0], double(), 4)
	}
	v.Assign(5)
	if expectOn(t, tasks[0], double(), 10); passes != 1 {
		t.Errorf("the pass ran %d times", passes)
	}
}

func TestCompiledTrainingAgreesWithTheHost(t *testing.T) {
	_, tasks := workertest.Cluster(t, 2)
	want := train(splitModel("CPU:0", "CPU:0"))
	for _, pair := range [][2]tensor.Device{{tasks[0], tasks[1]}, {tasks[0], tasks[0]}, {tasks[0], "CPU:0"}, {tasks[1], cluster.Device("worker", 1, "CPU:1")}} {
		params, step := splitModel(pair[0], pair[1])
		expectClose(t, train(params, graph.Compile(step)), want)
	}
	params, step := splitModel(tasks[0], tasks[0])
	step = graph.Compile(step) // with its arguments there too, it is all one script
	expectClose(t, train(params, func(x, labels T) T { return step(x.To(tasks[0]), labels.To(tasks[0])) }), want)
	expectAllFreed(t)
}

func TestRandomFunctionsAgreeWithTheHost(t *testing.T) {
	if testing.Short() {
		t.Skip("it tries a hundred functions")
	}
	_, tasks := workertest.Cluster(t, 2)
	devices := append(tasks, "CPU:0")
	type step struct{ kind, device, a, b int }
	rapid.Check(t, func(t *rapid.T) {
		steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
			return step{rapid.IntRange(0, 8).Draw(t, "kind"), rapid.IntRange(0, 2).Draw(t, "device"), rapid.IntRange(0, 3).Draw(t, "a"), rapid.IntRange(0, 3).Draw(t, "b")}
		}), 1, 20).Draw(t, "steps")
		run := func(devices []tensor.Device, prepare func(func(T) []T) func(T) []T) (results []int) {
			var variables []T
			for _, d := range devices {
				variables = append(variables, tensor.Variable(tensor.Of([][]int{{1, 2}, {3, 4}}).To(d)))
			}
			f := prepare(func(x T) []T {
				values := []T{x, x.T(), tensor.Of([][]int{{5, 6}, {7, 8}}).To(devices[0]), x.To(devices[1])}
				for _, s := range steps {
					a, b, v := values[len(values)-1-s.a], values[len(values)-1-s.b], variables[s.device]
					values = append(values, within(devices[s.device], []func() T{
						func() T { return a.Add(b) },
						func() T { return a.MatMul(b).Sub(3) },
						func() T { return a.T() },
						func() T { return a.Sum(0).BroadcastTo(2, 2) },
						func() T { return a.Reshape(4).Reshape(2, 2) },
						func() T { return a.To(devices[s.device]) },
						func() T { return v.T().Mul(a) },
						func() T { return v.Reshape(2, 2) },
						func() T { v.AssignAdd(a.T()); return b },
					}[s.kind]))
				}
				return values[len(values)-4:]
			})
			var all []T
			for i := range 3 {
				all = append(all, f(tensor.Of([][]int{{i, 1}, {-1, 2}}).To(devices[0]))...)
			}
			for _, x := range append(all, variables...) {
				results = append(results, x.Ints()...)
			}
			return results
		}
		want := run([]tensor.Device{"CPU:0", "CPU:0", "CPU:0"}, func(f func(T) []T) func(T) []T { return f })
		if got := run(devices, graph.Compile); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestFunctionsLoopAcrossWorkersFromManyGoroutines(t *testing.T) {
	_, tasks := workertest.Cluster(t, 2)
	bounce := graph.Compile(func(x T) T {
		for range 3 {
			x = x.To(tasks[1]).Add(1).To(tasks[0]).Mul(2)
		}
		return x
	})
	var group sync.WaitGroup
	for i := range 4 {
		group.Go(func() {
			for range 20 {
				expect(t, bounce(on(tasks[0], float32(i))), float32(8*i+14))
			}
		})
	}
	group.Wait()
}

func TestAFaultInAPartStopsTheUpdate(t *testing.T) {
	_, tasks := workertest.Cluster(t, 2)
	table, total := on(tasks[0], 10, 20), tensor.Variable(on(tasks[1], 0))
	add := graph.Compile(func(index T) T {
		total.AssignAdd(table.Take(0, index).Neg().To(tasks[1]).Abs())
		return total.Add(0)
	})
	for range 3 {
		add(tensor.Of([]int{1}))
	}
	expectError(t, tensor.Try(func() { add(tensor.Of([]int{2})).Item() }), status.OutOfRange, "Take", string(tasks[0]))
	expect(t, add(tensor.Of([]int{0})), 70)
}

func TestCompiledFunctionsKeepToTheCopyPolicy(t *testing.T) {
	_, tasks := workertest.Cluster(t, 2)
	a, b := on(tasks[0], 1), on(tasks[1], 2)
	add := graph.Compile((*tensor.Tensor).Sub)
	expect(t, add(a, b), -1)
	tensor.SetCopyPolicy(tensor.CopyNever)
	defer tensor.SetCopyPolicy(tensor.CopySilently)
	expectError(t, tensor.Try(func() { add(a, b) }), status.InvalidArgument, "copy policy")
}

func TestPackedVariables(t *testing.T) {
	_, tasks := workertest.Cluster(t, 3)
	var variables []T
	for i, task := range tasks {
		variables = append(variables, tensor.Variable(tensor.Full(float64(i+1)).To(task)))
	}
	packed := cluster.PackVariables(variables...)
	if packed.Device() != "COMPOSITE:0" || len(packed.Shape()) != 0 || !packed.IsVariable() {
		t.Errorf("the packed variable is a %v on %s", packed.Shape(), packed.Device())
	}
	sum := func(v T) T {
		total := tensor.Zeros()
		for _, task := range tasks {
			total = total.Add(within(task, func() T { return v.Mul(1) }))
		}
		return total
	}
	compiled := graph.Compile(sum)
	for _, f := range []func(T) T{sum, compiled, compiled, compiled} {
		expect(t, f(packed), 6)
		expectOn(t, tasks[1], within(tasks[1], func() T { return f(packed) }), 6)
	}

	tensor.OnDevice(tasks[2], func() { packed.AssignAdd(10) })
	expect(t, compiled(packed), 16)
	expectOn(t, tasks[1], on(tasks[1], 5).Mul(packed), 10)
	expectOn(t, tasks[2], packed.To(tasks[2]), 13)
	_, grads := gradients.ValueAndGrad(func() T { return sum(packed).Square() }, variables...)
	expectOn(t, tasks[1], grads[1], 32)
	if text := packed.String(); !strings.Contains(text, string(tasks[2])+`": 13`) {
		t.Errorf("it prints as %s", text)
	}

	for words, misuse := range map[string]func(){
		"no component on CPU:0":       func() { packed.Add(1) },
		"OnDevice":                    func() { packed.Item() },
		"the variables that it packs": func() { gradients.ValueAndGrad(func() T { return sum(packed) }, packed) },
		"at least one":                func() { cluster.PackVariables() },
		"not a variable":              func() { cluster.PackVariables(tensor.Zeros()) },
		"two of the variables":        func() { cluster.PackVariables(variables[0], variables[0]) },
		"same dtype and shape":        func() { cluster.PackVariables(variables[0], tensor.Variable(tensor.Zeros(2))) },
		"several devices":             func() { cluster.PackVariables(packed) },
	} {
		expectError(t, tensor.Try(misuse), status.InvalidArgument, words)
	}
}
