// Package graph traces functions of tensors into graphs, optimises those, and
// replays them in place of the functions.
//
// [Compile] is all that most code needs. [Cond] and [While] branch and loop on
// the values of tensors, which a function cannot read while it is being traced.
// A [Graph] or a [Function] is a graph as a value, to build, inspect, rewrite and save.
package graph

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/compiler"
	"github.com/gonabla/gonabla/internal/eager"
	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
	"github.com/gonabla/gonabla/runtime/status"
)

// Compile returns a function that does what f does, faster. It traces f once for each
// combination of its tensors' shapes, dtypes and devices, its other arguments' values
// and the layers' training mode, and from then on replays the optimised graph.
//
// A whole training step can be compiled. Variables are read and updated on every
// call, and random draws are fresh, but f's other Go code runs only while it is traced.
// In a cell, f is traced again when a function that it called changes, or a variable that it
// named, or what that leads to. A compiled program's Go variables are not watched: pass such
// values as arguments, or use tensor.Variable.
//
// The result is safe to call from several goroutines. Under a tape it calls f itself.
func Compile[F any](f F) F { return compiler.Compile(f).(F) }

func init() { compiler.Compile = compile }

func compile(f any) any {
	c := &compiled{f: functionOf("Compile", f), position: scope.Caller()}
	return reflect.MakeFunc(c.f.Type(), c.call).Interface()
}

func functionOf(op string, f any) reflect.Value {
	v := reflect.ValueOf(f)
	if v.Kind() != reflect.Func {
		failf(op, "takes a function, not %T", f)
	}
	if v.IsNil() {
		failf(op, "the function is nil")
	}
	return v
}

var runEagerly atomic.Bool

// SetEager makes all compiled functions call their originals, op by op, so that
// these can print and read values. It holds until it is turned off.
func SetEager(on bool) { runEagerly.Store(on) }

type compiled struct {
	f        reflect.Value
	position scope.Position
	cache    cache
}

// A version is a function as it was traced once.
type version struct {
	key string
	// pinned keeps alive what the key names by address.
	pinned []reflect.Value
	guards []scope.Guard
	// program is nil if the function must run eagerly.
	program *ir.Runner
	// results are the function's own, with symbols in them.
	results []reflect.Value
}

func (c *compiled) call(arguments []reflect.Value) []reflect.Value {
	if mustRunEagerly() {
		return invoke(c.f, arguments)
	}
	s := signatureOf(arguments)
	v, cause := c.cache.find(s.key)
	if v == nil {
		v = c.trace(arguments, s, cause)
	}
	if v.program == nil {
		return invoke(c.f, arguments)
	}
	var outputs []*eager.Tensor
	eager.WithPrecision(false, func() { outputs = v.program.Run(s.tensors) }) // the trace has its casts already
	return substitute(v.results, func(*eager.Tensor) (output *eager.Tensor) {
		output, outputs = outputs[0], outputs[1:]
		return output
	})
}

// mustRunEagerly reports whether something needs to see each op as the function
// made it: a tape, an enclosing trace, a report of the first NaN.
func mustRunEagerly() bool {
	state := scope.Current()
	return runEagerly.Load() || eager.Inspecting() || state.Tracing() != nil || slices.ContainsFunc(state.Handlers, func(h scope.Handler) bool {
		_, seesOps := h.(eager.Interceptor)
		return seesOps && !h.Closed() && eager.ScopeDevice(h) == nil
	})
}

func invoke(f reflect.Value, arguments []reflect.Value) []reflect.Value {
	if f.Type().IsVariadic() {
		return f.CallSlice(arguments)
	}
	return f.Call(arguments)
}

// record traces a call, and returns its results too.
func record(f reflect.Value, arguments []reflect.Value, s *signature) (t *trace.Trace, results []reflect.Value) {
	changed := false
	t = trace.Record(func(parameters []*eager.Tensor) (outputs []*eager.Tensor) {
		for i, x := range s.tensors {
			parameters[i].TakeComponentShapes(x)
		}
		symbolic := substitute(arguments, func(x *eager.Tensor) *eager.Tensor { return parameters[s.indexOf(x)] })
		scope.Observe("the list of passes", &registered, (*atomic.Pointer[[]Pass]).Load)
		s.watchPointers()
		before := signatureOf(symbolic)
		results = substitute(invoke(f, symbolic), func(y *eager.Tensor) *eager.Tensor {
			outputs = append(outputs, y)
			return y
		})
		after := signatureOf(symbolic)
		changed = !slices.Equal(before.key, after.key) || !slices.Equal(before.tensors, after.tensors)
		return outputs
	}, outputsOf(s.tensors))
	if changed {
		t.Obstacle = "it changes a slice or a map that it is given"
	}
	return t, results
}

func outputsOf(tensors []*eager.Tensor) []ir.Output {
	outputs := make([]ir.Output, len(tensors))
	for i, x := range tensors {
		outputs[i] = ir.OutputOf(x)
	}
	return outputs
}

func (c *compiled) trace(arguments []reflect.Value, s *signature, cause string) *version {
	t, results := record(c.f, arguments, s)
	v := &version{key: string(s.key), pinned: s.pointers, guards: t.Guards}
	if t.Obstacle == "" {
		// The results need only mark where tensors go, and must not keep the first graph alive.
		v.results = substitute(results, func(*eager.Tensor) *eager.Tensor { return new(eager.Tensor) })
		v.program = ir.NewRunner(v.distribute(optimize(t.Graph)))
	} else if c.cache.firstWarning(t.Obstacle) {
		c.warn("runs eagerly, because %s", t.Obstacle)
	}
	for _, guard := range t.Guards {
		if guard.Partial && c.cache.firstWarning(guard.What) {
			c.warn("does not notice every change to %s, which leads to more than 1 MiB of data; keep large data in tensors", guard.What)
		}
	}
	// A replay would not change Go state as the function just did, so that trace serves only this call.
	if guard := trace.Broken(t.Guards); guard != nil {
		cause = "it changes " + guard.What + " itself"
	} else {
		for _, dropped := range c.cache.add(v) {
			if dropped.program != nil {
				dropped.program.Drop()
			}
		}
	}
	if c.cache.tracesTooOften() && c.cache.firstWarning("") {
		c.warn("is traced again on most calls, which is slower than not compiling it; the last time, %s", cause)
	}
	return v
}

func (c *compiled) warn(format string, args ...any) {
	name := "a compiled function"
	if c.position.Line > 0 {
		name = "the function compiled at " + c.position.String()
	}
	fmt.Fprintln(os.Stderr, "warning:", name, fmt.Sprintf(format, args...))
}

func failf(op, format string, args ...any) {
	panic(status.Errorf(status.InvalidArgument, op, format, args...))
}
