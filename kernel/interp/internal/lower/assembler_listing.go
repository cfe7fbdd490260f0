package lower

import (
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
)

// A listing is bytecode whose jumps still name labels.
type listing struct {
	pending []pending
	// labels has the index in pending of each label. The first are those of the blocks.
	labels []int
	line   int32
}

type label = machine.Register

// A pending is an instruction or a clearing.
type pending struct {
	machine.Instruction
	clearing *clearing
}

func (l *listing) emit(in machine.Instruction) {
	in.Line = l.line
	l.pending = append(l.pending, pending{Instruction: in})
}

// operate writes result = x op y.
func (l *listing) operate(op machine.Op, result, x, y machine.Register) {
	l.emit(machine.Instruction{Op: op, A: result, B: x, C: y})
}

func (l *listing) step(step machine.Step) {
	l.emit(machine.Instruction{Op: machine.RunStep, Step: step})
}

func (l *listing) emitBranch(op machine.Op, x, y machine.Register, yes, no label) {
	l.emit(machine.Instruction{Op: op, B: x, C: y, E: yes, F: no})
}

func (l *listing) newLabel() label {
	l.labels = append(l.labels, 0)
	return label(len(l.labels) - 1)
}

func (l *listing) place(name label) { l.labels[name] = len(l.pending) }

// destination returns where a label leads, past any jumps that are there.
func (l *listing) destination(name label) int {
	const mostJumps = 8 // they may form a loop
	at := l.labels[name]
	for i := 0; i < mostJumps && l.pending[at].Op == machine.Jump; i++ {
		at = l.labels[l.pending[at].E]
	}
	return at
}

// link gives bytecode its instructions, and returns the index of each label.
func (l *listing) link(bytecode *machine.Bytecode) (indices []int) {
	var out []machine.Instruction
	moved := make([]int, len(l.pending))
	for i, p := range l.pending {
		moved[i] = len(out)
		switch {
		case p.clearing != nil:
			for _, in := range p.clearing.instructions {
				in.Line = l.pending[i+1].Line
				out = append(out, in)
			}
		case p.Op != machine.Jump:
			out = append(out, p.Instruction)
		case l.labels[p.E] == i+1: // it would go to the next instruction
		case l.pending[l.destination(p.E)].Op.IsBranch(): // a loop's test is repeated at its end
			out = append(out, l.pending[l.destination(p.E)].Instruction)
		default:
			out = append(out, p.Instruction)
		}
	}
	for i := range out {
		in := &out[i]
		if in.Op == machine.Jump || in.Op.IsBranch() {
			in.E = machine.Register(moved[l.destination(in.E)] - i)
		}
		if in.Op.IsBranch() {
			in.F = machine.Register(moved[l.destination(in.F)] - i)
		}
	}
	bytecode.Instructions = out
	for _, at := range l.labels {
		indices = append(indices, moved[at])
	}
	return indices
}
