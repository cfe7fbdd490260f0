package lower

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// noteForward tells the machine of a new slot that is that of a layer's Forward, so that nn.Capture can see its calls.
func (p *Program) noteForward(fn *ssa.Function, slot *machine.Slot) {
	receiver := fn.Signature.Recv()
	if receiver == nil || fn.Object().Name() != "Forward" {
		return
	}
	firstTensor := func(list *types.Tuple) int {
		return slices.IndexFunc(slices.Collect(list.Variables()), func(v *types.Var) bool { return isTensor(v.Type()) })
	}
	f := &machine.Forward{
		ByValue: true, Size: p.types.Layout(receiver.Type()).Size(),
		Input: 1 + firstTensor(fn.Signature.Params()), Output: firstTensor(fn.Signature.Results()),
	}
	owner := types.Unalias(receiver.Type())
	if pointer, ok := owner.(*types.Pointer); ok {
		owner, f.ByValue = types.Unalias(pointer.Elem()), false
	}
	if named, ok := owner.(*types.Named); ok && f.Output >= 0 {
		slot.HoldsForward(syntax.Plain(named.Obj().Name()), f)
	}
}
