package machine

// nn.Capture sees a layer that a cell has declared by wrapping the slot of its Forward, for as long as it
// runs. So the layer needs no call of nn.Observe, and costs nothing more at other times.

import (
	"reflect"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/gonabla/gonabla/internal/model/intercept"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Forward is a method of that name that returns a tensor.
type Forward struct {
	// ByValue is set if the receiver is no pointer, and Size is then its own.
	ByValue bool
	Size    uintptr
	// Input and Output are the positions of the first tensors. The receiver is argument 0, which stands for none.
	Input, Output int

	slot      weak.Pointer[Slot]
	observers []*intercept.Observer
	unwrap    func()
}

// forwards has the methods by the names of their types. A type that is redefined, or generic, may have several.
var forwards = struct {
	sync.Mutex
	byType map[string][]*Forward
}{byType: map[string][]*Forward{}}

// HoldsForward notes that the slot is that of a type's Forward.
func (s *Slot) HoldsForward(typeName string, f *Forward) {
	forwards.Lock()
	defer forwards.Unlock()
	f.slot = weak.Make(s)
	forwards.byType[typeName] = append(slices.DeleteFunc(forwards.byType[typeName], func(old *Forward) bool { return old.slot.Value() == nil }), f)
}

// InterceptForward implements intercept.Interpreter.
func (*thread) InterceptForward(t reflect.Type, observer intercept.Observer) (stop func()) {
	if t.PkgPath() != typemap.CellPackage {
		return nil
	}
	forwards.Lock()
	defer forwards.Unlock()
	name, _, _ := strings.Cut(t.Name(), "[")
	var observed []*Forward
	for _, f := range forwards.byType[name] {
		slot := f.slot.Value()
		if slot == nil || f.ByValue && f.Size != t.Size() {
			continue
		}
		if unwrap := slot.wrap(f.call); unwrap != nil { // it is nil if the slot is wrapped already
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

func (f *Forward) call(inner reflect.Value, arguments []reflect.Value) []reflect.Value {
	forwards.Lock()
	observers := f.observers
	forwards.Unlock()
	receiver := rtype.Address(arguments[0])
	if !f.ByValue {
		receiver = arguments[0].UnsafePointer()
	}
	var x *tensor.Tensor
	if f.Input > 0 {
		x = (*tensor.Tensor)(arguments[f.Input].UnsafePointer())
	}
	var results []reflect.Value
	forward := func() *tensor.Tensor {
		results = inner.Call(arguments)
		return (*tensor.Tensor)(results[f.Output].UnsafePointer())
	}
	for _, observer := range observers {
		observed := forward
		forward = func() *tensor.Tensor { return (*observer)(receiver, f.ByValue, x, observed) }
	}
	y := forward()
	results[f.Output] = rtype.As(results[f.Output].Type(), reflect.ValueOf(y))
	return results
}

// wrap sends a slot's calls through a function, which is given the slot's own. It returns the function that
// undoes this, or nil if the slot has no code. A redefinition in between undoes it too.
func (s *Slot) wrap(around func(inner reflect.Value, arguments []reflect.Value) []reflect.Value) (unwrap func()) {
	compiled.Lock()
	code := s.code
	compiled.Unlock()
	if code == nil {
		return nil
	}
	inner := code.Value()
	wrapper := new(rtype.FuncPointer(reflect.MakeFunc(s.signature.layout, func(arguments []reflect.Value) []reflect.Value {
		return around(inner, arguments)
	})))
	s.define(wrapper, nil)
	return func() {
		if s.function.Load() == wrapper {
			s.SetCode(code)
		}
	}
}
