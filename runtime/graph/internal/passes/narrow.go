package passes

import (
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
)

// readNarrowWeights has the CPU's products take 16-bit and Int8 weights as they are stored, in
// place of a Cast of them to Float32. A trace records that Cast, since it may be run anywhere.
func readNarrowWeights(g *ir.Graph) {
	for _, n := range g.Nodes {
		if !n.Is("MatMul") || !n.Inputs[1].Node.Is("Cast") || n.Outputs[0].DType != backend.Float32 || !n.Outputs[0].Device.IsCPU() {
			continue
		}
		stored := n.Inputs[1].Node.Inputs[0]
		switch w := stored.Output(); w.DType {
		case backend.BFloat16, backend.Float16, backend.Int8:
			if w.Device == n.Outputs[0].Device && n.Inputs[1].Output().DType == backend.Float32 {
				n.Inputs[1] = stored
			}
		}
	}
}
