// Package onnxops gives ONNX's ops their meaning, each as a composition of ordinary tensor ops. So
// tapes, traces and compiled functions see only primitives, and an op works on every device.
//
// [Check] resolves a graph's names, infers its dtypes and refuses what is not in the table of ops.
// [Node.Run] then runs one node. Shapes are not inferred ahead of time, since in ONNX a shape or an
// axis may be the value of a tensor. Models compute most of those from other shapes, as in
//
//	Reshape(x, Concat(Gather(Shape(x), 0), -1))
//
// Such nodes are folded: they run at once on the host, unseen by a trace, which gets a plain Reshape.
//
// To add an op, call define from the first function of the ops_*.go file of its family, such as defineConvOps.
package onnxops

import (
	"maps"
	"sync"

	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// The versions of the default domain whose ops are understood.
const (
	firstOpset = 7
	lastOpset  = 26
)

// T is short for the type that nearly every function here takes.
type T = *tensor.Tensor

// An op is a row of the table. It covers all the versions of an ONNX op.
type op struct {
	least, most int // inputs
	outputs     int // at most
	run         func(c *call) []T
	// attrs has each attribute's default, which also fixes its type.
	attrs    attrs
	required []string
	// read lists the inputs whose values, and not only whose shapes, decide which ops run.
	read []int
	// types gives the dtypes of the outputs. The last serves for any further ones.
	types []typeRule
	// refuse, if it is set, names what a node has that is not supported, or returns "".
	refuse func(n *Node) string
	// onLengths, if it is set, runs a folded node whose inputs hold open lengths. It returns nil if it cannot.
	onLengths func(c *call) []T
	random    bool
}

type attrs map[string]any

// oneOf is the default of a string attribute, followed by the other values that are supported.
type oneOf []string

const variadic = 1 << 30

var (
	table     = map[string]*op{}
	fillTable sync.Once
)

// lookup returns the row of an op, or nil. The table is filled at the first call, since few runs read ONNX.
func lookup(name string) *op {
	fillTable.Do(func() {
		for _, defineFamily := range []func(){
			defineControlOps, defineConvOps, defineElementwiseOps, defineIndexOps, defineNormalizeOps, definePoolOps, defineProductOps,
			defineQuantizeOps, defineRecurrentOps, defineReduceOps, defineResizeOps, defineSampleOps, defineShapeOps, defineSignalOps, defineTrainingOps,
		} {
			defineFamily()
		}
	})
	return table[name]
}

// define adds an op that has one output, by default of the dtype of its first input.
func define(name string, least, most int, run func(c *call) T) *op {
	return defineAll(name, least, most, 1, func(c *call) []T { return []T{run(c)} })
}

// defineAll adds an op with several outputs. It need not return those that the node does not want.
func defineAll(name string, least, most, outputs int, run func(c *call) []T) *op {
	table[name] = &op{least: least, most: most, outputs: outputs, run: run, attrs: attrs{}, types: []typeRule{like(0)}}
	return table[name]
}

func (o *op) with(more attrs) *op {
	maps.Copy(o.attrs, more)
	return o
}

// needs adds an attribute that has no default. The example gives its type.
func (o *op) needs(name string, example any) *op {
	o.attrs[name], o.required = example, append(o.required, name)
	return o
}

func (o *op) reads(inputs ...int) *op {
	o.read = inputs
	return o
}

func (o *op) gives(types ...typeRule) *op {
	o.types = types
	return o
}

func (o *op) unless(refuse func(n *Node) string) *op {
	o.refuse = refuse
	return o
}

// moves marks an op that only moves elements, and so takes open lengths as it does any integers.
func (o *op) moves() *op {
	o.onLengths = o.run
	return o
}

// A typeRule gives the type of an output.
type typeRule func(n *Node) onnxpb.Type

func like(input int) typeRule {
	return func(n *Node) onnxpb.Type {
		if v := n.input(input); v != nil {
			return v.Type
		}
		return 0
	}
}

func always(dtype tensor.DType) typeRule {
	return func(*Node) onnxpb.Type { return onnxpb.TypeOf(dtype) }
}

// named takes the type from an attribute, or if that is absent or 0, from another rule.
func named(attr string, otherwise typeRule) typeRule {
	return func(n *Node) onnxpb.Type {
		if number, _ := n.Attrs[attr].(int); number != 0 {
			return onnxpb.Type(number)
		}
		return otherwise(n)
	}
}

var (
	bools    = always(tensor.Bool)
	int64s   = always(tensor.Int64)
	float32s = always(tensor.Float32)
	// list is the default of an attribute that is a list of integers.
	list []int
)
