package lower

import (
	"reflect"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
)

// branch writes a conditional jump. dead are the values that die with it.
//
// Rule control-flow: every loop, switch, select and label arrives as jumps, so
// yaegi's own versions of them, which have several faults, are never used.
func (w *writer) branch(v *ssa.If, dead []ssa.Value) {
	condition := w.conditions[v.Cond]
	if condition == "" {
		condition = w.variable(v.Cond)
	}
	w.emit("if %s {", condition)
	w.jump(v.Block(), 0, dead)
	w.emit("}")
	w.jump(v.Block(), 1, dead)
}

// jump writes the edge from a block to its nth successor.
func (w *writer) jump(from *ssa.BasicBlock, n int, dead []ssa.Value) {
	to := from.Succs[n]
	assigned := w.assignPhis(to, edgeIndex(from, n))

	stale := slices.Clone(w.stale)
	for v := range w.live.out[from.Index] {
		if !w.live.in[to.Index][v] {
			dead = append(slices.Clip(dead), v)
		}
	}
	for _, v := range dead {
		if !w.isConstant(v) && w.conditions[v] == "" {
			stale = append(stale, w.registersOf(v)...)
		}
	}
	w.clear(slices.DeleteFunc(stale, func(r *register) bool { return !keepsMemory(r.layout) || slices.Contains(assigned, r) }))

	if to.Index <= from.Index { // every loop has such an edge
		line := w.line
		w.storeLine()
		w.line = line // the other edge does not pass here
		w.checkpoint()
	}
	w.emit("goto block%d", to.Index)
}

// edgeIndex returns which of the predecessors of its nth successor a block is.
func edgeIndex(from *ssa.BasicBlock, n int) int {
	to := from.Succs[n]
	edge := slices.Index(to.Preds, from)
	if n == 1 && from.Succs[0] == to {
		edge += 1 + slices.Index(to.Preds[edge+1:], from)
	}
	return edge
}

// assignPhis gives the variables that enter a block their values for one edge,
// and returns their registers.
//
// Rule parallel-assignment: the values are assigned as if all at once, through
// temporaries where one of them is another's old value.
func (w *writer) assignPhis(to *ssa.BasicBlock, edge int) (assigned []*register) {
	var values []string
	for _, phi := range phisOf(to) {
		source := phi.Edges[edge]
		value := w.operand(source)
		if other, ok := source.(*ssa.Phi); ok && other != phi && other.Block() == to {
			value = w.temporary(w.layout(phi), value)
		}
		assigned, values = append(assigned, w.registersOf(phi)[0]), append(values, value)
	}
	for i, r := range assigned {
		if r.name != values[i] {
			w.emit("%s = %s", r.name, values[i])
		}
	}
	return assigned
}

// checkpoint lets an interrupt end the goroutine.
func (w *writer) checkpoint() {
	w.emit("%s(frame)", w.typeName(reflect.TypeFor[machine.Checkpoint]()))
}
