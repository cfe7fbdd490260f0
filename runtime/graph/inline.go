package graph

import (
	"slices"
	"sync"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/lazy"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Function has no Go code that could act otherwise on the next call. So a compiled function
// that calls one records it as a single node, with its branches and loops, and not op by op.

// An instance is a function's graph for one setting.
type instance struct {
	setting
	graph *ir.Graph // nil if the function must be called op by op
	held  *holdings
}

// A setting is all that decides which ops a function runs.
type setting struct {
	parameters []ir.Output
	// devices holds the default device, and those of the open scopes.
	devices []*eager.Device
	mixed   bool
	passes  *[]Pass // which branches are optimised by, once
}

func (s setting) equal(other setting) bool {
	return s.mixed == other.mixed && s.passes == other.passes && slices.Equal(s.devices, other.devices) &&
		slices.EqualFunc(s.parameters, other.parameters, func(a, b ir.Output) bool { return a.Equal(b) && a.IsVariable == b.IsVariable })
}

// instances holds those of one function, the latest used last.
type instances struct {
	mu   sync.Mutex
	list []*instance
}

// inline records a call in the compiled function that is running, if there is one and it can.
func (f *Function) inline(inputs []*tensor.Tensor) (outputs []*tensor.Tensor, ok bool) {
	recorder, tensors := lazy.Open(), raw.Inners(inputs)
	if recorder == nil || f.body.differentiates { // by rules that a user may replace
		return nil, false
	}
	handlers := scope.Current().Handlers[1:]
	needsDispatch := func(x *eager.Tensor) bool { return x.Packed() != nil || x.Uneven() }
	if slices.ContainsFunc(handlers, seesOps) || slices.ContainsFunc(tensors, needsDispatch) {
		return nil, false
	}
	s := setting{outputsOf(tensors), []*eager.Device{eager.DefaultDevice()}, eager.MixedPrecision(), registered.Load()}
	for _, h := range handlers {
		if device := eager.ScopeDevice(h); device != nil {
			s.devices = append(s.devices, device)
		}
	}
	i := f.instance(s)
	if i.graph == nil {
		return nil, false
	}
	sources := i.sources(tensors)
	results, ok := recorder.Inline(f.name, i.graph, tensors, sources, f.body.stateful)
	for _, y := range results { // which have passed no dispatch
		eager.Derive(y, sources...)
	}
	return raw.Publics(results), ok
}

// sources returns what a call's results may depend on.
func (i *instance) sources(inputs []*eager.Tensor) []*eager.Tensor {
	sources := slices.Concat(inputs, i.held.shared)
	for _, n := range i.held.variables {
		sources = append(sources, n.Tensor)
	}
	return sources
}

func (f *Function) instance(s setting) *instance {
	f.instances.mu.Lock()
	defer f.instances.mu.Unlock()
	list := f.instances.list
	var found *instance
	if at := slices.IndexFunc(list, func(i *instance) bool { return i.equal(s) }); at >= 0 {
		found = list[at]
		f.instances.list = slices.Delete(list, at, at+1)
	}
	if found == nil || found.held.haveMoved() || !found.held.onWorkersSurvive() {
		uneven := false // a node cannot tell the shapes of an output's components
		g, obstacle := trace.Record(func(xs []*eager.Tensor) []*eager.Tensor {
			ys := f.callInner(xs)
			uneven = slices.ContainsFunc(ys, (*eager.Tensor).Uneven)
			return ys
		}, s.parameters)
		found = &instance{s, g, holdingsOf(g)}
		if obstacle != "" || uneven {
			found.graph = nil
		}
	}
	list = f.instances.list
	f.instances.list = append(list[max(0, len(list)+1-lazy.MostPlans):], found)
	return found
}

func (f *Function) callInner(xs []*eager.Tensor) []*eager.Tensor {
	return raw.Inners(f.Call(raw.Publics(xs)...))
}
