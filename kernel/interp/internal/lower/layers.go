package lower

// nn.Capture sees a layer that a cell has declared by wrapping the slot of its Forward, for as long as it
// runs. So the layer needs no call of nn.Observe, and costs nothing more at other times.

import (
	"go/types"
	"reflect"
	"slices"
	"strings"
	"sync"
	"weak"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/internal/model/intercept"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func init() { intercept.Forward = interceptForward }

// A forward is a method named Forward that returns a tensor.
type forward struct {
	slot weak.Pointer[machine.Slot]
	// byValue is set if the receiver is no pointer, and size is then its own.
	byValue bool
	size    uintptr
	// input and output are the positions of the first tensors. The receiver is argument 0, which stands for none.
	input, output int

	observers []*intercept.Observer
	unwrap    func()
}

// forwards has the methods by the names of their types. A type that is redefined, or generic, may have several.
var forwards = struct {
	sync.Mutex
	byType map[string][]*forward
}{byType: map[string][]*forward{}}

// noteForward remembers a new slot, if it is that of a layer's Forward.
func (p *Program) noteForward(fn *ssa.Function, slot *machine.Slot) {
	receiver := fn.Signature.Recv()
	if receiver == nil || fn.Object().Name() != "Forward" {
		return
	}
	firstTensor := func(list *types.Tuple) int {
		return slices.IndexFunc(slices.Collect(list.Variables()), func(v *types.Var) bool { return isTensor(v.Type()) })
	}
	f := &forward{
		slot: weak.Make(slot), byValue: true, size: p.types.Layout(receiver.Type()).Size(),
		input: 1 + firstTensor(fn.Signature.Params()), output: firstTensor(fn.Signature.Results()),
	}
	owner := types.Unalias(receiver.Type())
	if pointer, ok := owner.(*types.Pointer); ok {
		owner, f.byValue = types.Unalias(pointer.Elem()), false
	}
	if named, ok := owner.(*types.Named); ok && f.output >= 0 {
		forwards.Lock()
		defer forwards.Unlock()
		name := syntax.Plain(named.Obj().Name())
		forwards.byType[name] = append(slices.DeleteFunc(forwards.byType[name], func(old *forward) bool { return old.slot.Value() == nil }), f)
	}
}

func interceptForward(t reflect.Type, observer intercept.Observer) (stop func()) {
	if t.PkgPath() != typemap.CellPackage {
		return nil
	}
	forwards.Lock()
	defer forwards.Unlock()
	name, _, _ := strings.Cut(t.Name(), "[")
	var observed []*forward
	for _, f := range forwards.byType[name] {
		slot := f.slot.Value()
		if slot == nil || f.byValue && f.size != t.Size() {
			continue
		}
		if unwrap := slot.Wrap(f.call); unwrap != nil { // it is nil if the slot is wrapped already
			f.unwrap = unwrap
		}
		if f.unwrap != nil {
			f.observers, observed = append(slices.Clip(f.observers), &observer), append(observed, f)
		}
	}
	if observed == nil {
		return nil
	}
	return func() {
		forwards.Lock()
		defer forwards.Unlock()
		for _, f := range observed {
			f.observers = slices.DeleteFunc(slices.Clone(f.observers), func(other *intercept.Observer) bool { return other == &observer })
			if len(f.observers) == 0 {
				f.unwrap()
				f.unwrap = nil
			}
		}
	}
}

func (f *forward) call(inner reflect.Value, arguments []reflect.Value) []reflect.Value {
	results := inner.Call(arguments)
	forwards.Lock()
	observers := f.observers
	forwards.Unlock()
	receiver := rtype.Address(arguments[0])
	if !f.byValue {
		receiver = arguments[0].UnsafePointer()
	}
	var x *tensor.Tensor
	if f.input > 0 {
		x = (*tensor.Tensor)(arguments[f.input].UnsafePointer())
	}
	y := (*tensor.Tensor)(results[f.output].UnsafePointer())
	for _, observer := range observers {
		y = (*observer)(receiver, f.byValue, x, y)
	}
	results[f.output] = rtype.As(results[f.output].Type(), reflect.ValueOf(y))
	return results
}
