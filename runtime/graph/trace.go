package graph

import (
	"reflect"
	"slices"
	"strconv"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
	"github.com/gonabla/gonabla/runtime/status"
)

// Trace returns the graph of a call of f, which it does not run. The function's inputs are the
// distinct tensors among the arguments, and its outputs the tensors among the results. It shares
// f's variables and keeps its custom gradients. All else that f's Go code did is fixed as it was then.
func Trace(f any, arguments ...any) (traced *Function, err error) {
	defer status.Catch(&err)
	return viewFunction(traceCall("Trace", f, arguments, ownBatch).Named(tracedName)), nil
}

// TraceBatched is [Trace] for any length of the first axis, which all tensor arguments share.
// It traces f for the arguments' own length and a dozen others, from 1 to over 100,000, and
// fails unless the graphs differ only in their reshapes.
func TraceBatched(f any, arguments ...any) (traced *Function, err error) {
	const op = "TraceBatched"
	defer status.Catch(&err)
	g := traceCall(op, f, arguments, 2)
	for _, batch := range []int{3, 100_003, ownBatch, 1, 4, 5, 8, 32, 64, 100, 128, 256, 1 << 16} {
		if !generaliseAll(g, traceCall(op, f, arguments, batch)) {
			size := "the arguments' own"
			if batch != ownBatch {
				size = strconv.Itoa(batch)
			}
			raw.Failf(op, "the function depends on the batch size in more than its reshapes: its ops for 2 are not those for %s; use Trace, for one size", size)
		}
	}
	g.Generalize(each(g.Parameters, func(n *ir.Node) ir.Spec {
		spec := n.Outputs[0].Checked(op)
		spec.Shape[0] = ir.Unknown
		return spec
	}))
	return viewFunction(g.Named(tracedName)), nil
}

// tracedName is the name of a function that comes from a trace.
const tracedName = "traced"

// ownBatch stands for the length that the arguments have.
const ownBatch = 0

func generaliseAll(a, b *ir.Graph) bool {
	return slices.EqualFunc(a.Nodes, b.Nodes, generalise) && slices.EqualFunc(a.Results, b.Results, samePlace)
}

func samePlace(a, b ir.Value) bool { return a.Node.ID == b.Node.ID && a.Index == b.Index }

// generalise reports whether two nodes do the same, once a's is left to work out a length that differs.
func generalise(a, b *ir.Node) bool {
	switch {
	case a.Kind != b.Kind || (a.Gradient == nil) != (b.Gradient == nil) || a.OpName() != b.OpName() || !slices.EqualFunc(a.Inputs, b.Inputs, samePlace):
		return false
	case a.Kind == ir.Control:
		return slices.Equal(a.Wanted, b.Wanted) && slices.Equal(a.Seeded, b.Seeded) && slices.EqualFunc(a.Functions, b.Functions, generaliseAll)
	case a.Go != nil:
		return false
	case a.Tensor != b.Tensor:
		return a.Kind == ir.Constant && a.Outputs[0].Equal(b.Outputs[0]) && reflect.DeepEqual(a.Tensor.Read("Trace", nil), b.Tensor.Read("Trace", nil))
	case a.Is("Reshape") && len(a.Op.Ints("shape")) == len(b.Op.Ints("shape")):
		shape, free := slices.Clone(a.Op.Ints("shape")), 0
		for i, n := range b.Op.Ints("shape") {
			if shape[i] != n {
				shape[i], free = ir.Unknown, free+1
			}
		}
		a.Op = backend.NewOp("Reshape", shape)
		return free <= 1
	}
	return a.Kind != ir.Primitive || a.Op.String() == b.Op.String()
}

// traceCall traces f, with a batch in place of its tensors' first lengths unless that is ownBatch.
func traceCall(op string, f any, arguments []any, batch int) *ir.Graph {
	function := functionOf(op, f)
	values := argumentsFor(op, function.Type(), arguments)
	if batch != ownBatch {
		resized := map[*eager.Tensor]*eager.Tensor{}
		values = substitute(values, func(x *eager.Tensor) *eager.Tensor {
			spec := x.Spec()
			if len(spec.Shape) == 0 {
				raw.Failf(op, "a scalar argument has no batch axis")
			}
			if resized[x] == nil {
				spec.Shape = append([]int{batch}, spec.Shape[1:]...)
				resized[x] = eager.NewSymbol(x.Device(), backend.View{Spec: spec}, op)
			}
			return resized[x]
		})
	}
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
	g, unsupported := trace.Record(func(parameters []*eager.Tensor) []*eager.Tensor {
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
		unsupported = "it changes a slice or a map that it is given"
	}
	if unsupported != "" {
		panic(status.Errorf(status.Unimplemented, op, "the function has no graph, because %s", unsupported))
	}
	return g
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
