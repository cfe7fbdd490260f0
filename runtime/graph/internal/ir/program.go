package ir

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/profile"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Program is a graph that is ready to run, from any number of goroutines.
//
// Its values lie in numbered slots. Its memory plan frees each after its last use,
// so that the next step gets the same buffer from the caching allocator.
type Program struct {
	initial             []*eager.Tensor // the slots, with the constants and variables in place
	parameters, results []int
	steps               []step
	widest              int // the most inputs of a step
}

type step struct {
	*Node
	in, free []int
	out      int // the slot of the first output
	// together counts the steps from this one that no interrupt may split.
	together int
}

// Plan prepares a graph to run.
func Plan(g *Graph) *Program {
	p, first := new(Program), make([]int, len(g.Nodes))
	slotsOf := func(values []Value) []int {
		slots := make([]int, len(values))
		for i, v := range values {
			slots[i] = first[v.Node.ID] + v.Index
		}
		return slots
	}
	const never = -1
	var lastUse []int // by slot
	p.steps = make([]step, 0, len(g.Nodes))
	for _, n := range g.Nodes {
		first[n.ID] = len(p.initial)
		if n.Kind == Parameter || n.Tensor != nil {
			p.initial, lastUse = append(p.initial, n.Tensor), append(lastUse, never)
			continue
		}
		s := step{Node: n, in: slotsOf(n.Inputs), out: first[n.ID]}
		for _, slot := range s.in {
			if lastUse[slot] != never {
				lastUse[slot] = len(p.steps)
			}
		}
		for range n.Outputs {
			p.initial, lastUse = append(p.initial, nil), append(lastUse, len(p.steps))
		}
		p.steps, p.widest = append(p.steps, s), max(p.widest, len(s.in))
	}
	for _, n := range g.Parameters {
		p.parameters = append(p.parameters, first[n.ID])
	}
	// A last step, with no node, frees the results once they have been given new holders.
	p.results = slotsOf(g.Results)
	for _, slot := range p.results {
		if lastUse[slot] != never {
			lastUse[slot] = len(p.steps)
		}
	}
	p.steps = append(p.steps, step{})
	for slot, last := range lastUse {
		if last != never {
			p.steps[last].free = append(p.steps[last].free, slot)
		}
	}
	for i := len(p.steps) - 2; i >= 0; i-- {
		// An optimiser's update is a row of such steps, and is all or nothing.
		if s, next := &p.steps[i], p.steps[i+1].together; s.onlyUpdates() || next > 0 && s.Is("ReadVariable") {
			s.together = next + 1
		}
	}
	return p
}

// Run returns the results, which are new tensors that the caller holds. No handler sees its ops.
func (p *Program) Run(arguments []*eager.Tensor, effects ...func([]*eager.Tensor)) []*eager.Tensor {
	memory := make([]*eager.Tensor, len(p.initial)+p.widest)
	r := run{slots: memory[:len(p.initial)], inputs: memory[len(p.initial):], effects: effects}
	copy(r.slots, p.initial)
	for i, slot := range p.parameters {
		r.slots[slot] = arguments[i]
	}
	defer r.locateFailure()
	steps := p.steps
	for len(steps) > 1 {
		count := max(steps[0].together, 1)
		if count == 1 {
			r.do(&steps[0])
		} else {
			scope.Atomically(func() {
				for i := range count {
					r.do(&steps[i])
				}
			})
		}
		steps = steps[count:]
	}
	results := make([]*eager.Tensor, len(p.results))
	for i, slot := range p.results {
		results[i] = r.slots[slot].Alias()
	}
	r.free(&steps[0])
	return results
}

type run struct {
	slots, inputs []*eager.Tensor
	effects       []func([]*eager.Tensor)
	running       *Node // the primitive under way
}

func (r *run) do(s *step) {
	inputs, outputs := r.inputs[:len(s.in)], r.slots[s.out:s.out+len(s.Outputs)]
	for i, slot := range s.in {
		inputs[i] = r.slots[slot]
	}
	if s.Kind == Primitive {
		r.running = s.Node
		if profile.Active() {
			profile.Charging(s.Position, s.Backward, func() { eager.Replay(s.Op, s.Device, s.KeepsOverwritten, inputs, outputs) })
		} else {
			eager.Replay(s.Op, s.Device, s.KeepsOverwritten, inputs, outputs)
		}
		r.running = nil
	} else {
		copy(outputs, s.call(inputs, r.effects))
	}
	r.free(s)
}

func (s *step) call(inputs []*eager.Tensor, effects []func([]*eager.Tensor)) []*eager.Tensor {
	if s.Bound == 0 {
		return s.Call(inputs)
	}
	effects[s.Bound-1](inputs)
	return nil
}

func (r *run) free(s *step) {
	for _, slot := range s.free {
		r.slots[slot].Release()
		r.slots[slot] = nil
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

// RunVisibly runs a graph that touches no variable op by op, where the goroutine's handlers see it.
func (g *Graph) RunVisibly(arguments []*eager.Tensor) []*eager.Tensor {
	outputs := make([][]*eager.Tensor, len(g.Nodes))
	for i, n := range g.Parameters {
		outputs[n.ID] = arguments[i : i+1]
	}
	valuesOf := func(values []Value) []*eager.Tensor {
		tensors := make([]*eager.Tensor, len(values))
		for i, v := range values {
			tensors[i] = outputs[v.Node.ID][v.Index]
		}
		return tensors
	}
	for _, n := range g.Nodes {
		apply := func() { outputs[n.ID] = eager.ApplyAll(n.Op, valuesOf(n.Inputs)...) }
		switch {
		case n.Kind == Parameter:
		case n.Kind == Constant:
			outputs[n.ID] = []*eager.Tensor{n.Tensor}
		case n.Kind == Control:
			outputs[n.ID] = slices.Clone(n.Visibly(valuesOf(n.Inputs)))
		case n.Device != nil:
			eager.OnDevice(n.Device, apply)
		default:
			apply()
		}
	}
	return valuesOf(g.Results)
}
