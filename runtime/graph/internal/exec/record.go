package exec

import (
	"slices"
	"sync"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/recording"
)

// A Runner runs a program, as one recording (such as a CUDA graph) if its device can make one, and else op by op.
type Runner struct {
	program *Program
	routine *recording.Routine // nil if the program is of a kind that is never recorded
	// The effects that always run follow a recording. The others rule it out while they are active.
	always, conditional []*step

	mu        sync.Mutex
	warm      bool // it has run op by op, so its shapes are good and its kernels loaded
	givenUp   bool
	recording *recording.Recording
}

// NewRunner prepares a concrete function to run directly. optimize is as for NewProgram.
func NewRunner(g *ir.Graph, optimize Optimizer) *Runner {
	p := NewProgram(g, optimize)
	r := &Runner{program: p}
	for i := range len(p.steps) - 1 {
		if s := &p.steps[i]; s.Kind == ir.Call {
			s.callee = NewRunner(s.Functions[0], nil)
		}
	}
	device := soleDevice(g)
	if device == nil || !device.CanRecord() {
		return r
	}
	r.routine = &recording.Routine{Device: device, Held: p.initial, Run: p.launchAll}
	for _, n := range g.Parameters {
		r.routine.Parameters = append(r.routine.Parameters, n.Outputs[0].Known())
	}
	for i := range len(p.steps) - 1 {
		switch s := &p.steps[i]; {
		case s.Kind == ir.Effect && s.Active == nil:
			r.always = append(r.always, s)
		case s.Kind == ir.Effect:
			r.conditional = append(r.conditional, s)
		default:
			for _, slot := range s.in[:len(s.Written())] {
				r.routine.Written = append(r.routine.Written, p.initial[slot])
			}
		}
	}
	return r
}

// soleDevice returns the device of all the graph's arguments and ops, or nil if
// there are several, or if the host has a part in between them.
func soleDevice(g *ir.Graph) (device *devices.Device) {
	isVariable := func(v ir.Value) bool { return v.Node.Kind == ir.Variable }
	for _, n := range g.Nodes {
		switch {
		case n.Kind == ir.Constant || n.Kind == ir.Variable:
			continue
		case n.Functions != nil || n.Kind == ir.NewVariable || n.Is("Transfer"),
			n.Kind == ir.Parameter && n.Outputs[0].IsVariable,
			n.Kind == ir.Primitive && n.Op.Def().Kernel != nil,
			n.Kind == ir.Effect && n.Active == nil && slices.ContainsFunc(n.Inputs, isVariable):
			return nil
		}
		for _, output := range n.Outputs {
			if device != nil && output.Device != device {
				return nil
			}
			device = output.Device
		}
	}
	return device
}

// launchAll is a Routine's Run. The results are followed by the inputs of the effects that always run.
func (p *Program) launchAll(device *devices.Device, held, arguments []*eager.Tensor) (results []*eager.Tensor) {
	r := run{slots: held, operands: make([]*eager.Tensor, p.widest)}
	copy(r.slots, arguments)
	var effectInputs []*eager.Tensor
	for _, s := range p.steps[:len(p.steps)-1] {
		if s.Kind == ir.Primitive {
			node := *s.Node
			s.Node, node.Device = &node, device
			r.do(&s)
			continue
		}
		if s.Active == nil {
			for _, slot := range s.in {
				effectInputs = append(effectInputs, r.slots[slot].Alias())
			}
		}
		r.free(&s)
	}
	for _, slot := range p.results {
		results = append(results, r.slots[slot])
	}
	return append(results, effectInputs...)
}

// Run is as [Program.Run].
func (r *Runner) Run(arguments []*eager.Tensor, effects ...func([]*eager.Tensor)) (results []*eager.Tensor) {
	if r.routine == nil || !eager.CanSkip(eager.Execution, eager.Kernel) || slices.ContainsFunc(r.conditional, func(s *step) bool { return s.Active() }) {
		return r.program.Run(arguments, effects...)
	}
	r.routine.Device.AwaitRoom("Compile")
	replayed := false
	scope.Atomically(func() { // the host's count of updates must not miss one
		if results, replayed = r.replay(arguments); !replayed {
			return
		}
		count := len(r.program.results)
		effectInputs := results[count:]
		results = results[:count]
		for _, s := range r.always {
			s.callGo(effectInputs[:len(s.in)], effects)
			for _, t := range effectInputs[:len(s.in)] {
				t.Release()
			}
			effectInputs = effectInputs[len(s.in):]
		}
	})
	if !replayed {
		results = r.program.Run(arguments, effects...)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.warm = true
	}
	return results
}

func (r *Runner) replay(arguments []*eager.Tensor) (results []*eager.Tensor, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.warm || r.givenUp {
		return nil, false
	}
	if r.recording == nil {
		var err error
		if r.recording, err = recording.Record(*r.routine); err != nil {
			r.givenUp = true // op by op it gives the same results, or the error that matters
			return nil, false
		}
	}
	if results, ok = r.recording.Replay(arguments); !ok {
		r.forget()
	}
	return results, ok
}

func (r *Runner) forget() {
	if r.recording != nil {
		r.recording.Free()
	}
	r.recording, r.warm = nil, false
}

// Drop frees the recording. Any later run is op by op.
func (r *Runner) Drop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forget()
	r.givenUp = true
}
