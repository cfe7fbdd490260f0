package machine

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	generics "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/compiled"
)

func finalizerOverrides() map[string]any {
	return map[string]any{
		"runtime.SetFinalizer": setFinalizer,
		genericsPrefix + "AddCleanup": func(p unsafe.Pointer, cleanup, arg any) runtime.Cleanup {
			return generics.AddCleanup(p, onNewGoroutine(reflect.ValueOf(cleanup)), arg)
		},
	}
}

// setFinalizer is runtime.SetFinalizer, which ends the process if its arguments
// do not match, or if a cell that is run again sets a second finalizer.
func setFinalizer(object, finalizer any) {
	pointer, function := reflect.ValueOf(object), reflect.ValueOf(finalizer)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		panic(runtimeError(fmt.Sprintf("runtime.SetFinalizer: the first argument, a %T, must be a pointer and not nil", object)))
	}
	if finalizer != nil {
		if t := function.Type(); t.Kind() != reflect.Func || t.IsVariadic() || t.NumIn() != 1 || !pointer.Type().AssignableTo(t.In(0)) {
			panic(runtimeError(fmt.Sprintf("runtime.SetFinalizer: cannot pass %T to finalizer %T", object, finalizer)))
		}
		finalizer = onNewGoroutine(function)
	}
	runtime.SetFinalizer(object, nil)
	runtime.SetFinalizer(object, finalizer)
}

// onNewGoroutine returns a function that calls f on a new goroutine, and waits for it.
// A panic in a cell's function ends its goroutine. If that were one on which the
// runtime calls finalizers and cleanups, tensors would never be freed again.
func onNewGoroutine(f reflect.Value) any {
	return reflect.MakeFunc(f.Type(), func(arguments []reflect.Value) []reflect.Value {
		var call sync.WaitGroup
		goInGroup(&call, func() { f.Call(arguments) })
		call.Wait()
		return zeroes(slices.Collect(f.Type().Outs()))
	}).Interface()
}
