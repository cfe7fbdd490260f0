package onnxread

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/gonabla/gonabla/runtime/graph/internal/onnxops"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// pruned returns a graph without the nodes and the initializers that no output needs.
func pruned(g *onnxpb.Graph) *onnxpb.Graph {
	needed, kept := map[string]bool{}, *g
	kept.Prune(needed)
	dropped := map[string]bool{}
	kept.Initializers = slices.DeleteFunc(slices.Clone(g.Initializers), func(t *onnxpb.Tensor) bool {
		dropped[t.Name] = !needed[t.Name]
		return dropped[t.Name]
	})
	kept.Inputs = slices.DeleteFunc(slices.Clone(g.Inputs), func(v onnxpb.Value) bool { return dropped[v.Name] })
	return &kept
}

// A matcher looks back from a value at what computes it.
type matcher struct {
	nodes     map[string]*onnxpb.Node
	constants map[string]*onnxpb.Tensor
}

// inputs returns the two inputs of the node that gives a value, if that has the op. It returns empty names otherwise.
func (m matcher) inputs(name, op string) (first, second string) {
	n := m.nodes[name]
	if n == nil || n.Op != op || n.Domain != "" {
		return "", ""
	}
	both := append(slices.Clone(n.Inputs), "", "")
	return both[0], both[1]
}

// number returns the value of a Float32 scalar, and else NaN.
func (m matcher) number(name string) float64 {
	t := m.constants[name]
	if t == nil || t.Type.DType() != tensor.Float32 || len(t.Shape) > 0 || len(t.Data) != 4 {
		return math.NaN()
	}
	return float64(math.Float32frombits(binary.LittleEndian.Uint32(t.Data)))
}

// meanOf returns the value whose mean along the last axis, which is kept, has the name.
func (m matcher) meanOf(name string) string {
	x, axesName := m.inputs(name, "ReduceMean")
	if x == "" || m.nodes[name].Attrs["keepdims"] == 0 {
		return ""
	}
	axes, _ := m.nodes[name].Attrs["axes"].([]int)
	if t := m.constants[axesName]; t != nil && len(t.Data) == 8 && t.Type.DType() == tensor.Int64 {
		axes = []int{int(binary.LittleEndian.Uint64(t.Data))}
	}
	if !slices.Equal(axes, []int{-1}) {
		return ""
	}
	return x
}

// withLayerNorms returns a graph that has a LayerNormalization for each formula that PyTorch writes
// in its place before opset 17: d / Sqrt(Mean(d²) + epsilon) * scale + bias, where d is x - Mean(x).
func withLayerNorms(g *onnxpb.Graph) *onnxpb.Graph {
	m := matcher{map[string]*onnxpb.Node{}, map[string]*onnxpb.Tensor{}}
	for _, t := range g.Initializers {
		m.constants[t.Name] = t
	}
	fused := *g
	fused.Nodes = slices.Clone(g.Nodes)
	for i, n := range g.Nodes {
		if len(n.Outputs) != 1 || n.Outputs[0] == "" {
			continue
		}
		m.nodes[n.Outputs[0]] = n
		if t := onnxops.ConstantOf(n); t != nil {
			m.constants[n.Outputs[0]] = t
		}
		scaled, bias := m.inputs(n.Outputs[0], "Add")
		quotient, scale := m.inputs(scaled, "Mul")
		difference, root := m.inputs(quotient, "Div")
		x, mean := m.inputs(difference, "Sub")
		sum, _ := m.inputs(root, "Sqrt")
		variance, epsilon := m.inputs(sum, "Add")
		base, exponent := m.inputs(m.meanOf(variance), "Pow")
		if x != "" && m.meanOf(mean) == x && base == difference && m.number(exponent) == 2 && m.number(epsilon) >= 0 && scale != "" && bias != "" {
			fused.Nodes[i] = &onnxpb.Node{
				Name: n.Name, Op: "LayerNormalization", Inputs: []string{x, scale, bias}, Outputs: n.Outputs, Attrs: map[string]any{"epsilon": m.number(epsilon)},
			}
		}
	}
	return &fused
}
