package nn

// This file tells which of a model's layers a call belongs to. Mostly the receiver's address does. But a
// layer with no fields has no address of its own, and a method that takes its receiver by value sees a copy.
// Such a call goes by its variables or, failing that, by the layer that makes it.

import (
	"bytes"
	"reflect"
	"slices"
	"unsafe"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A frame is a call of a layer's Forward. While that runs, it is a handler.
type frame struct {
	scope.Lasting
	// location is the receiver's.
	location
	isCopy bool
	// slot is set instead of those if a Sequential is calling its element there.
	slot *Layer
}

func (*frame) IsSetting() {}

func (f *frame) run(forward func() *tensor.Tensor) (y *tensor.Tensor) {
	scope.Within(f, func() { y = forward() })
	return y
}

// inSlot calls forward, and shows any capture that it is a call of a Sequential's element.
func inSlot(slot *Layer, forward func() *tensor.Tensor) *tensor.Tensor {
	if openCaptures.Load() == 0 {
		return forward()
	}
	return (&frame{slot: slot}).run(forward)
}

// hasAddress reports whether the receiver is one that no other layer has.
func (f *frame) hasAddress() bool { return !f.isCopy && f.of.Size() > 0 }

// identify returns the member that a call belongs to, or nil. If that cannot be known, it marks those that it may be.
func (c *capture) identify(call *frame) *member {
	var callers []*frame
	handlers := scope.Current().Handlers
	for _, handler := range handlers[slices.Index(handlers, scope.Handler(c)):] {
		if caller, ok := handler.(*frame); ok {
			callers = append(callers, caller)
		}
	}
	found, candidates := c.census.locate(call, callers)
	for _, m := range candidates {
		if call.hasAddress() && !m.hasVariables() {
			m.copied = true // or it is another model's, with the same settings
		} else {
			m.doubtful = true
		}
	}
	return found
}

// locate returns the member that was called, or else those that it may have been. For a layer outside the model, it returns neither.
func (c *census) locate(call *frame, callers []*frame) (found *member, candidates []*member) {
	if call.slot != nil {
		return c.bySlot[call.slot], nil
	}
	if m := c.byAddress[call.location]; m != nil {
		return m, nil
	}
	for _, m := range c.byType[call.of] {
		// Even a pointer may lead to a copy, as in a loop over a slice of structs.
		if (m.inline || !call.hasAddress()) && identical(call.of, m.value.Addr().UnsafePointer(), call.address) {
			candidates = append(candidates, m)
		}
	}
	if len(candidates) == 1 && (candidates[0].firstPath == "" || candidates[0].hasVariables()) {
		return candidates[0], nil
	}
	if len(candidates) == 0 || len(callers) == 0 {
		return nil, candidates
	}
	last := callers[len(callers)-1]
	caller, rivals := c.locate(last, callers[:len(callers)-1])
	switch {
	case rivals != nil:
		return nil, candidates
	case caller == nil || slices.Contains(candidates, caller): // one call may be shown several times
		return caller, nil
	}
	if held := slices.DeleteFunc(slices.Clone(candidates), func(m *member) bool { return m.holder != caller }); len(held) == 1 {
		return held[0], nil
	}
	return nil, candidates
}

func (m *member) hasVariables() bool {
	variables, _ := named.OfModel("Capture", []any{m.value.Addr().Interface()})
	return len(variables) > 0
}

// identical reports whether two values of a type have the same bits, apart from padding.
func identical(t reflect.Type, a, b unsafe.Pointer) bool {
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Type.Size() > 0 && !identical(field.Type, unsafe.Add(a, field.Offset), unsafe.Add(b, field.Offset)) {
				return false
			}
		}
		return true
	case reflect.Array:
		for offset := uintptr(0); offset < t.Size(); offset += t.Elem().Size() {
			if !identical(t.Elem(), unsafe.Add(a, offset), unsafe.Add(b, offset)) {
				return false
			}
		}
		return true
	}
	return bytes.Equal(unsafe.Slice((*byte)(a), t.Size()), unsafe.Slice((*byte)(b), t.Size()))
}
