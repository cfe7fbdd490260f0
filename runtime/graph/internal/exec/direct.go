package exec

import (
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/profile"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
	"github.com/gonabla/gonabla/runtime/status"
)

// Run runs a concrete graph directly. The results are new tensors that the caller holds.
// effects has the functions of the graph's bound effects.
func (p *Program) Run(arguments []*eager.Tensor, effects ...func([]*eager.Tensor)) []*eager.Tensor {
	r := p.start(arguments)
	r.effects = effects
	defer r.locateFailure()
	return p.finish(&r)
}

// direct runs a step straight on its device, and fills outputs.
func (r *run) direct(s *step, inputs, outputs []*eager.Tensor) {
	switch s.Kind {
	case ir.Primitive:
		r.running = s.Node
		if profile.Active() {
			profile.Charging(s.Position, s.Backward, func() { eager.Replay(s.Op, s.Device, s.KeepsOverwritten, inputs, outputs) })
		} else {
			eager.Replay(s.Op, s.Device, s.KeepsOverwritten, inputs, outputs)
		}
		r.running = nil
	case ir.Call:
		copy(outputs, s.callee.Run(inputs))
	case ir.Control:
		copy(outputs, r.control(s, inputs))
	default:
		copy(outputs, s.callGo(inputs, r.effects))
	}
}

func (s *step) callGo(inputs []*eager.Tensor, effects []func([]*eager.Tensor)) []*eager.Tensor {
	if s.Bound == 0 {
		return s.Go(inputs)
	}
	effects[s.Bound-1](inputs)
	return nil
}

func (r *run) control(s *step, inputs []*eager.Tensor) (outputs []*eager.Tensor) {
	switch s.Label {
	case ir.Cond:
		if trace.IsTrue(ir.Cond, inputs[0]) {
			return r.branch(s, 0).Run(inputs[1:])
		}
		return r.branch(s, 1).Run(inputs[1:])
	case ir.While:
		return r.loop(s, inputs)
	}
	raw.Unhandled(func() { outputs = dispatchControl(s.Node, inputs, nil) }) // a PullBack's own tape must see its ops
	return lists.Map(outputs, (*eager.Tensor).Alias)
}

// branch returns a function of a Cond or a While, which is optimised when it first runs.
func (r *run) branch(s *step, i int) *Program {
	if s.branches[i].Load() == nil { // not by sync.Once, which an interrupt would spoil
		f := s.Functions[i]
		if r.optimize != nil {
			f = r.optimize(f)
		}
		s.branches[i].Store(NewProgram(f, r.optimize))
	}
	return s.branches[i].Load()
}

func (r *run) loop(s *step, inputs []*eager.Tensor) []*eager.Tensor {
	arguments := slices.Clone(inputs)
	state := arguments[:len(s.Outputs)]
	for i, x := range state {
		state[i] = x.Alias()
	}
	for {
		scope.ExitIfCancelled()
		verdict := r.branch(s, 0).Run(arguments)[0]
		more := trace.IsTrue(ir.While, verdict)
		if verdict.Release(); !more {
			return state
		}
		next := r.branch(s, 1).Run(arguments)
		raw.Release(raw.Publics(state)...)
		copy(state, next)
	}
}

// locateFailure adds to an op's error the line that it was traced at, which is on no stack now.
func (r *run) locateFailure() {
	if r.running == nil || r.running.Position.Line == 0 {
		return
	}
	switch failure := recover().(type) {
	case nil:
	case *status.Error:
		located := *failure
		located.Message += " (traced at " + r.running.Position.String() + ")"
		panic(&located)
	default:
		panic(failure)
	}
}
