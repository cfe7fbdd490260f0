package lazy

import (
	"slices"
	"sync"

	"github.com/gonabla/gonabla/internal/core/autocast"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/packed"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/graph/internal/exec"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
)

// A graph has no Go code that could act otherwise on the next call. So a compiled function that
// calls one, as graph.Compile(fn.Call) does, records a single node and not each op. The plan
// has the graph's nodes in that one's place, with its branches and loops.

// An instance is a function made concrete for one setting.
type instance struct {
	setting
	graph *ir.Graph // nil if the function must be called op by op
	held  *ir.Holdings
}

// A setting is all that decides which ops a function runs.
type setting struct {
	parameters []ir.Output
	// placement holds the default device, and those of the open scopes.
	placement []*devices.Device
	mixed     bool
}

func (s setting) equal(other setting) bool {
	return s.mixed == other.mixed && slices.Equal(s.placement, other.placement) && slices.EqualFunc(s.parameters, other.parameters, sameParameter)
}

// instances holds those of one function, the latest used last.
type instances struct {
	mu   sync.Mutex
	list []*instance
}

// Inline implements exec.Inliner.
func (r *Recorder) Inline(f *ir.Graph, inputs []*eager.Tensor) (outputs []*eager.Tensor, ok bool) {
	handlers := scope.Current().Handlers[1:]
	needsDispatch := func(x *eager.Tensor) bool { return packed.Components(x) != nil || x.Uneven() }
	// A Gradient node follows the rules of the moment, which a user may replace.
	if f.Differentiates || slices.ContainsFunc(handlers, scope.Is[eager.Interceptor]) || slices.ContainsFunc(inputs, needsDispatch) {
		return nil, false
	}
	s := setting{ir.OutputsOf(inputs), []*devices.Device{devices.Default()}, autocast.Enabled()}
	for _, h := range handlers {
		if device := devices.OfScope(h); device != nil {
			s.placement = append(s.placement, device)
		}
	}
	i := ir.Memo[instances](f).find(f, s)
	if i.graph == nil {
		return nil, false
	}
	sources := slices.Concat(inputs, i.held.Mutable)
	if outputs, ok = r.recordCall(f.Name, i.graph, inputs, sources); ok && (i.held.UsersKernel || readsSharedMemory(sources)) {
		r.Flush()
	}
	eager.Derive(scope.Current(), outputs, sources) // which have passed no dispatch
	return outputs, ok
}

// recordCall records a call of a concrete function, which uses the sources. It returns false if the compiled call has ended.
func (r *Recorder) recordCall(name string, g *ir.Graph, inputs, sources []*eager.Tensor) (outputs []*eager.Tensor, ok bool) {
	writes := 0
	if g.Stateful {
		writes = len(sources)
	}
	if !r.lock(name, sources, writes) {
		return nil, false
	}
	defer r.mu.Unlock()
	draft := r.draft(ir.Call, name, inputs)
	draft.Functions = []*ir.Graph{g}
	for _, v := range g.Results {
		draft.Outputs = append(draft.Outputs, v.Output())
	}
	for _, v := range r.node(draft).Values() {
		outputs = append(outputs, r.symbol(v, v.Spec().Dense(), false))
	}
	return outputs, true
}

func (all *instances) find(f *ir.Graph, s setting) *instance {
	all.mu.Lock()
	defer all.mu.Unlock()
	var found *instance
	if at := slices.IndexFunc(all.list, func(i *instance) bool { return i.equal(s) }); at >= 0 {
		found = all.list[at]
		all.list = slices.Delete(all.list, at, at+1)
	}
	if found == nil || found.held.Moved() || found.held.Lost() {
		uneven := false // a node cannot tell the shapes of an output's components
		found = &instance{s, nil, f.Holdings()}
		err := devices.Try(func() {
			g, unsupported := trace.RecordForPlan(func(xs []*eager.Tensor) []*eager.Tensor {
				ys := exec.Call(f, xs)
				uneven = slices.ContainsFunc(ys, (*eager.Tensor).Uneven)
				return ys
			}, s.parameters)
			if found.held = g.Holdings(); unsupported == "" && !uneven {
				found.graph = g
			}
		})
		// An imported op may need a value, which it can have op by op. Any other error comes again then.
		if err != nil && !f.Imports {
			panic(err)
		}
	}
	all.list = append(all.list[max(0, len(all.list)+1-mostPlans):], found)
	return found
}
