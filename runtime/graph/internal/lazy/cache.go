package lazy

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/runtime/graph/internal/exec"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
)

// mostPlans is how many plans a function keeps.
const mostPlans = 64

// A Planner optimises a graph. The result may be used for as long as valid returns true.
type Planner func(g *ir.Graph) (runner *exec.Runner, valid func() bool)

func unoptimized(g *ir.Graph) (*exec.Runner, func() bool) { return exec.NewRunner(g, nil), nil }

// A Cache holds the plans of one function.
type Cache struct {
	planner Planner
	// slicesVary is set once the function has sliced a tensor from outside at another place than
	// before, as one does that takes its own batches. Such views are then made at once, and are inputs.
	slicesVary atomic.Bool
	// collections counts the plans that had to know which tensors the function stores.
	collections atomic.Int64

	mu    sync.Mutex
	plans []*plan // the latest used first
}

// NewCache returns a cache with no plans.
func NewCache(planner Planner) *Cache { return &Cache{planner: planner} }

// continuation returns the nodes of a plan that has the given ones and then one like the draft, or nil.
func (c *Cache) continuation(nodes []*ir.Node, draft *ir.Node) []*ir.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := len(nodes)
	for _, p := range c.plans {
		if at < len(p.nodes) && (at == 0 || p.nodes[at-1] == nodes[at-1]) && sameNode(p.nodes[at], draft) {
			return p.nodes
		}
	}
	return nil
}

// planFor returns the plan that computes the wanted symbols of a segment. If that is new, cause says why.
func (c *Cache) planFor(s *segment, wanted []int, isLast bool) (p *plan, cause string) {
	old, computed := c.find(s.nodes[len(s.nodes)-1], wanted), wanted
	switch {
	case old == nil:
		cause = s.describeMiss()
		// A function whose plans keep changing must not pay for a collection each time.
		provisional := isLast && c.collections.Add(1) > mostPlans
		if provisional {
			computed = s.held()
		} else if isLast {
			computed = s.withStored(wanted)
		}
		p = newPlan(c.planner, s, wanted, computed, nil)
		p.provisional = provisional && len(computed) > len(wanted)
	case old.provisional && isLast:
		p = newPlan(c.planner, s, wanted, s.withStored(wanted), old)
	case !old.valid():
		p, cause = newPlan(c.planner, s, wanted, old.computed, nil), "a pass, a worker or the copy policy had changed"
	case !old.fits(s.inputs):
		p, cause = newPlan(c.planner, s, wanted, old.computed, old), "one more number or captured tensor had changed"
	default:
		return old, ""
	}
	for _, dropped := range c.add(p) {
		dropped.runner.Drop()
	}
	return p, cause
}

func (c *Cache) find(last *ir.Node, wanted []int) *plan {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, p := range c.plans {
		if p.computes(last, wanted) {
			copy(c.plans[1:], c.plans[:i])
			c.plans[0] = p
			return p
		}
	}
	return nil
}

// add returns the plans that it replaces or pushes out.
func (c *Cache) add(added *plan) (dropped []*plan) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := []*plan{added}
	for _, p := range c.plans {
		if len(kept) == mostPlans || p.computes(added.nodes[len(added.nodes)-1], added.wanted) {
			dropped = append(dropped, p)
		} else {
			kept = append(kept, p)
		}
	}
	c.plans = kept
	return dropped
}

// describeMiss names the first op that no plan had, as in "Add(float32[3], float32[]) at cell 2, line 1".
func (s *segment) describeMiss() string {
	at := slices.IndexFunc(s.nodes[s.firstMiss:], func(n *ir.Node) bool { return n.Kind != ir.Parameter })
	if s.candidate != nil && len(s.nodes) <= len(s.candidate) && s.nodes[len(s.nodes)-1] == s.candidate[len(s.nodes)-1] || at < 0 {
		return "other values were needed of the same ops"
	}
	n := s.nodes[s.firstMiss+at]
	var operands []string
	for _, v := range n.Inputs {
		operands = append(operands, v.Spec().Known().String())
	}
	name := n.Label
	if n.Kind == ir.Primitive {
		name = n.Op.String()
	}
	text := fmt.Sprintf("its ops differed from %.100s(%.100s) on", name, strings.Join(operands, ", "))
	if n.Position.Line != 0 {
		text += ", at " + n.Position.String()
	}
	return text
}
