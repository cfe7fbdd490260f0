package graph

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/passes"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Pass is a step of your own in the optimiser. Passes run in the order that
// they were registered, before the built-in ones.
type Pass struct {
	Name string
	// DeviceType is "CPU", "GPU" or the like. The pass sees the graphs that have a value on such a device.
	DeviceType string
	// Optimize returns a function that does what f does, most often by f.Rewrite. All shapes are
	// known. f's Outputs are what is fetched. Its Inputs and its Stateful nodes must be preserved.
	Optimize func(f *Function) (*Function, error)
	// Disable names the built-in passes to turn off for those graphs: "prune", "fold", "merge", "simplify" or "fuse".
	Disable []string
}

var (
	passesMu sync.Mutex
	// registered is replaced at each change, so that plans can depend on it.
	registered atomic.Pointer[[]Pass]
)

// RegisterPass adds a pass, in place of any other of its name. Compiled functions are then optimised again.
func RegisterPass(p Pass) error {
	const op = "RegisterPass"
	if p.Name == "" || p.DeviceType == "" || p.Optimize == nil {
		return status.Errorf(status.FailedPrecondition, op, "a pass needs a Name, a DeviceType and an Optimize function")
	}
	p.Disable = slices.Clone(p.Disable)
	for _, name := range p.Disable {
		if !slices.Contains(passes.Names, name) {
			return status.Errorf(status.InvalidArgument, op, "there is no built-in pass %q; there are %q", name, passes.Names)
		}
	}
	replacePass(p.Name, p)
	return nil
}

// UnregisterPass removes the named pass, if there is one.
func UnregisterPass(name string) { replacePass(name) }

func replacePass(name string, added ...Pass) {
	passesMu.Lock()
	defer passesMu.Unlock()
	list := append(slices.DeleteFunc(slices.Clone(registeredPasses()), func(p Pass) bool { return p.Name == name }), added...)
	registered.Store(&list)
}

func registeredPasses() []Pass {
	if list := registered.Load(); list != nil {
		return *list
	}
	return nil
}

// optimize runs users' passes, and then the built-in ones.
func optimize(g *ir.Graph) *ir.Graph {
	var disabled []string
	for _, p := range registeredPasses() {
		if usesDeviceType(g, p.DeviceType) {
			g, disabled = p.apply(g), append(disabled, p.Disable...)
		}
	}
	return passes.Optimize(g, disabled...)
}

func usesDeviceType(g *ir.Graph, kind string) bool {
	return slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool {
		return slices.ContainsFunc(n.Outputs, func(o ir.Output) bool { return strings.Contains(":"+o.Device.Name(), ":"+kind+":") })
	})
}

func (p Pass) apply(g *ir.Graph) *ir.Graph {
	given := viewFunction(g.Clone().Named(tracedName))
	f, err := p.Optimize(given)
	if err != nil {
		panic(status.Errorf(status.CodeOf(err), p.Name, "the pass failed: %w", err))
	}
	if f == nil {
		raw.Failf(p.Name, "the pass returned no function")
	}
	if f == given {
		return g
	}
	var parameters []ir.Output
	for _, n := range g.Parameters {
		parameters = append(parameters, n.Outputs[0])
	}
	result := f.concrete(parameters)
	if !slices.EqualFunc(g.Results, result.Results, func(a, b ir.Value) bool { return a.Output().Equal(b.Output()) }) {
		raw.Failf(p.Name, "the pass changed the number, dtypes, shapes or devices of the function's outputs")
	}
	if !slices.Equal(stateChanges(g), stateChanges(result)) {
		raw.Failf(p.Name, "the pass did not preserve the function's stateful nodes")
	}
	return result
}

func stateChanges(g *ir.Graph) (names []string) {
	for _, n := range g.Nodes {
		if n.Stateful() && n.Functions == nil {
			names = append(names, n.OpName())
		}
		for _, function := range n.Functions {
			names = append(names, stateChanges(function)...)
		}
	}
	return names
}
