package session

import (
	"go/types"
	"reflect"
)

// go/types has no way to do these things, so they reach into its fields.

func privateField[T any](structure any, name string) *T {
	field := reflect.ValueOf(structure).Elem().FieldByName(name)
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Interface().(*T)
}

// bind makes name mean obj in a scope, whatever obj's own name is.
func bind(scope *types.Scope, name string, obj types.Object) {
	elements := privateField[map[string]types.Object](scope, "elems")
	if *elements == nil {
		*elements = map[string]types.Object{}
	}
	(*elements)[name] = obj
}

// forgetErrors has the checker go on as if it had found nothing wrong. After an
// error it skips its test for generics that instantiate themselves for ever.
func forgetErrors(checker *types.Checker) { *privateField[error](checker, "firstErr") = nil }
