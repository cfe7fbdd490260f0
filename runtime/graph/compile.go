// Package graph records the ops of functions of tensors as graphs, and optimises those.
//
// [Compile] is all that most code needs. A [Graph] or a [Function] is a graph as a value, to build,
// inspect, rewrite and save; [Trace] makes one from a Go function. [Cond] and [While] branch and
// loop on the values of tensors, which a function cannot read while it is being traced.
package graph

import (
	"fmt"
	"os"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/graph/internal/exec"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/lazy"
	"github.com/gonabla/gonabla/runtime/graph/internal/partition"
)

// Compile returns a function that does what f does, faster. Each call runs f's Go code with its
// ops recorded and not run, and then runs an optimised plan of them, which is reused whenever
// the same ops come again. A whole training step can be compiled.
//
// Reading a tensor's value inside f first runs the ops so far, which splits the plan there. A plan
// computes the tensors that f returns, and those that it stored on the call that made the plan.
// Using one that f stores only on later calls is an error.
//
// The result is safe to call from several goroutines if f is. Under a tape it calls f itself.
func Compile[F any](f F) F { return CompileAny(f).(F) }

// CompileAny is [Compile] for a function whose type is known only at run time.
func CompileAny(f any) any {
	c := &compiled{f: functionOf("Compile", f), position: scope.Caller(), plans: lazy.NewCache(plan)}
	return reflect.MakeFunc(c.f.Type(), c.call).Interface()
}

// plan is the lazy.Planner of compiled functions. It optimises a graph as a whole, and
// then places and partitions it if it spans workers.
func plan(g *ir.Graph) (runner *exec.Runner, valid func() bool) {
	passes, copiesSilently := registered.Load(), devices.CopiesSilently()
	g = optimize(g)
	held := g.Holdings()
	// Under another policy each op must make its own copies, to warn of them or refuse.
	if copiesSilently && partition.Spans(g) {
		g = partition.Split(partition.Place(g))
	}
	return exec.NewRunner(g, optimize), func() bool {
		return registered.Load() == passes && devices.CopiesSilently() == copiesSilently && !held.Lost()
	}
}

func functionOf(op string, f any) reflect.Value {
	v := reflect.ValueOf(f)
	if v.Kind() != reflect.Func {
		raw.Failf(op, "takes a function, not %T", f)
	}
	if v.IsNil() {
		raw.Failf(op, "the function is nil")
	}
	return v
}

var runEagerly atomic.Bool

// SetEager makes all compiled functions call their originals, op by op, so that
// an op fails at its own line. It holds until it is turned off.
func SetEager(on bool) { runEagerly.Store(on) }

// A function is planned too often if that happens on recentPlans of recentCalls calls.
const recentPlans, recentCalls = 10, 20

type compiled struct {
	f        reflect.Value
	position scope.Position
	plans    *lazy.Cache
	calls    atomic.Int64

	mu      sync.Mutex
	planned []int64 // the numbers of the latest calls that made a plan
	warned  bool
}

func (c *compiled) call(arguments []reflect.Value) (results []reflect.Value) {
	if runEagerly.Load() || scope.Tracing() != nil || !eager.CanSkip(eager.Handlers, eager.Execution) {
		return invoke(c.f, arguments)
	}
	number := c.calls.Add(1)
	cause := c.plans.Call(tensorsIn(nil, arguments), func() []*eager.Tensor {
		results = invoke(c.f, arguments)
		return tensorsIn(tensorsIn(nil, results), arguments) // f may have stored some in a slice or a map
	})
	if cause != "" {
		c.notePlanning(number, cause)
	}
	return results
}

func invoke(f reflect.Value, arguments []reflect.Value) []reflect.Value {
	if f.Type().IsVariadic() {
		return f.CallSlice(arguments)
	}
	return f.Call(arguments)
}

// notePlanning warns, once, of a function that seldom reuses a plan.
func (c *compiled) notePlanning(call int64, cause string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.planned = append(c.planned[max(0, len(c.planned)+1-recentPlans):], call)
	if c.warned || len(c.planned) < recentPlans || call-c.planned[0] >= recentCalls {
		return
	}
	c.warned = true
	name := "a compiled function"
	if c.position.Line > 0 {
		name = "the function compiled at " + c.position.String()
	}
	fmt.Fprintf(os.Stderr, "warning: %s needs a new plan on most calls, which is slower than not compiling it; keep its shapes and the order of its ops fixed. The last time, %s\n", name, cause)
}
