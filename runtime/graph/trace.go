package graph

import (
	"reflect"
	"slices"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
	"github.com/gonabla/gonabla/runtime/status"
)

// Trace returns the graph of a call of f, which it does not run. The function's inputs are the
// distinct tensors among the arguments, and its outputs the tensors among the results. It shares
// f's variables and keeps its custom gradients. All else that f's Go code did is fixed as it was then.
// An input takes only its argument's shape, unless [Open] leaves some of its lengths open.
func Trace(f any, arguments ...any) (traced *Function, err error) {
	const op = "Trace"
	defer status.Catch(&err)
	function := functionOf(op, f)
	return traceCall(op, function, argumentsFor(op, function.Type(), arguments)), nil
}

// TraceBatched is [Trace] with the first axis of every tensor argument left open, under the name "batch".
func TraceBatched(f any, arguments ...any) (traced *Function, err error) {
	const op, name = "TraceBatched", "batch"
	defer status.Catch(&err)
	function, opened := functionOf(op, f), map[*eager.Tensor]*eager.Tensor{}
	values := substitute(argumentsFor(op, function.Type(), arguments), func(x *eager.Tensor) *eager.Tensor {
		if len(x.Spec().Shape) == 0 {
			raw.Failf(op, "a scalar argument has no batch axis")
		}
		if opened[x] == nil {
			opened[x] = raw.Inner(Open(raw.Public(x), name))
		}
		return opened[x]
	})
	if err := raw.Try(func() { traced = traceCall(op, function, values) }); err != nil {
		return nil, status.Errorf(status.CodeOf(err), op, "with the batch size left open: %w", err)
	}
	return traced, nil
}

// tracedName is the name of a function that comes from a trace.
const tracedName = "traced"

func traceCall(op string, function reflect.Value, values []reflect.Value) *Function {
	var inputs []*eager.Tensor
	places := map[*eager.Tensor]int{}
	for _, x := range tensorsIn(nil, values) {
		if x.Spec().DType == 0 {
			raw.Failf(op, "a zero Tensor holds nothing; make one with tensor.Of or tensor.Zeros")
		}
		if _, seen := places[x]; !seen { // a tape would know the two as one
			places[x], inputs = len(inputs), append(inputs, x)
		}
	}
	changed := false
	g := record(op, func(parameters []*eager.Tensor) []*eager.Tensor {
		for i, x := range inputs {
			parameters[i].SetParts(x.Parts("Compile"))
		}
		symbolic := substitute(values, func(x *eager.Tensor) *eager.Tensor { return parameters[places[x]] })
		before := tensorsIn(nil, symbolic)
		results := invoke(function, symbolic)
		changed = !slices.Equal(before, tensorsIn(nil, symbolic))
		return tensorsIn(nil, results)
	}, ir.OutputsOf(inputs))
	if changed {
		refuseTrace(op, "it changes a slice or a map that it is given")
	}
	return viewFunction(g.Named(tracedName))
}

// record traces f, and panics if no graph does what it does.
func record(op string, f trace.Function, parameters []ir.Output) *ir.Graph {
	g, unsupported := trace.Record(f, parameters)
	if unsupported != "" {
		refuseTrace(op, unsupported)
	}
	g.Traced = true
	return g
}

func refuseTrace(op, reason string) {
	panic(status.Errorf(status.Unimplemented, op, "the function has no graph, because %s", reason))
}

// argumentsFor returns the arguments as a function of that type takes them, variadic ones in a slice.
func argumentsFor(op string, signature reflect.Type, arguments []any) []reflect.Value {
	values, fixed := make([]reflect.Value, signature.NumIn()), signature.NumIn()
	for i := range values {
		values[i] = reflect.New(signature.In(i)).Elem()
	}
	if signature.IsVariadic() {
		fixed--
	}
	if len(arguments) < fixed || len(arguments) > fixed && !signature.IsVariadic() {
		raw.Failf(op, "a %v cannot take %d arguments", signature, len(arguments))
	}
	for i, argument := range arguments {
		place := values[min(i, len(values)-1)]
		if i >= fixed {
			place.Grow(1)
			place.SetLen(place.Len() + 1)
			place = place.Index(i - fixed)
		}
		if argument == nil {
			continue
		}
		if !reflect.TypeOf(argument).AssignableTo(place.Type()) {
			raw.Failf(op, "argument %d must be a %v, not a %T", i, place.Type(), argument)
		}
		place.Set(reflect.ValueOf(argument))
	}
	return values
}
