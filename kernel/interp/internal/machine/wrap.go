package machine

import (
	"reflect"

	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// Wrap sends a slot's calls through a function, which is given the slot's own. It returns the function that
// undoes this, or nil if the slot has no code. A redefinition in between undoes it too.
func (s *Slot) Wrap(around func(inner reflect.Value, arguments []reflect.Value) []reflect.Value) (unwrap func()) {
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
