// Package onnxpb has the messages of an ONNX file as plain structs, and converts them to and from
// protocol buffers. It knows nothing of what the ops mean. The fields' numbers are those of onnx.proto.
package onnxpb

// A Model is a whole file.
type Model struct {
	IRVersion int
	Producer  string
	// Opsets has the version of each domain of ops. The default domain is "".
	Opsets    map[string]int
	Graph     *Graph
	Functions []*Function
	Metadata  map[string]string
}

// A Graph lists nodes, each after those whose outputs it takes. One that is an
// attribute of a node may also use the values of the graphs around it.
type Graph struct {
	Name            string
	Nodes           []*Node
	Initializers    []*Tensor
	Inputs, Outputs []Value
	// Sparse counts the sparse initializers, which are not decoded.
	Sparse int
}

// A Node is one use of an op. An input or output that is left out has the name "".
type Node struct {
	Name, Op, Domain string
	Inputs, Outputs  []string
	// Attrs holds int, float64, string, slices of those, *Tensor, *Graph, Reference and Undecoded.
	Attrs map[string]any
}

// A Function is an op that the file defines by other ops.
type Function struct {
	Name, Domain    string
	Inputs, Outputs []string
	Nodes           []*Node
	Defaults        map[string]any // of the attributes that have one
}

// A Reference is an attribute, within a Function, that takes the value of the caller's attribute of that name.
type Reference string

// Undecoded stands for an attribute of another kind, and names that kind.
type Undecoded string

// A Value declares an input or an output of a graph.
type Value struct {
	Name string
	// Type is 0 if the file does not say, or if the value is no tensor.
	Type Type
	// Container is "sequence", "map", "optional" or "sparse tensor" for a value that is no tensor.
	Container string
	Shape     []Dim
	// AnyRank means that no shape is declared.
	AnyRank bool
}

// A Dim is the length of an axis. An unknown one is negative, and may have a name.
type Dim struct {
	Length int
	Name   string
}

// A Tensor is a constant.
type Tensor struct {
	Name  string
	Type  Type
	Shape []int
	// Data has the elements, row-major and little-endian, unless they are External.
	Data     []byte
	External *External
}

// External says where in another file a tensor's data lie. A Length of -1 means that none is given.
type External struct {
	Location       string
	Offset, Length int64
}
