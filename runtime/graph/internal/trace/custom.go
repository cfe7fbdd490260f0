package trace

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
)

// keepCustomRule gives the IdentityN of a gradients.Custom its rule.
//
// That rule refuses the gradient of a tensor that its function captured, if it finds the tensor among
// its inputs. Custom lists only those that a tape follows, and the tapes that will follow a traced
// function are not open yet. So every parameter and variable behind the results is added here.
func (t *tracer) keepCustomRule(n *ir.Node, rule *rules.Rule) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n.Gradient = rule
	seen := map[ir.Value]bool{}
	for _, v := range n.Inputs[rule.Results:] {
		seen[v] = true
	}
	for queue := slices.Clone(n.Inputs[:rule.Results]); len(queue) > 0; queue = queue[1:] {
		v := queue[0]
		if seen[v] || !v.Output().DType.Is(backend.Inexact) {
			continue
		}
		seen[v] = true
		switch from := v.Node; {
		case from.Kind == ir.Parameter || from.Is("ReadVariable"):
			n.Inputs, n.Outputs = append(n.Inputs, v), append(n.Outputs, v.Output())
		case from.Is("IdentityN") && from.Gradient == nil:
			queue = append(queue, from.Inputs[v.Index])
		case from.Kind != ir.Primitive || !rules.Find(from.Op.Def()).Constant:
			queue = append(queue, from.Inputs...)
		}
	}
}
