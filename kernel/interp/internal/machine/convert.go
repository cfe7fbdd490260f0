package machine

import (
	"reflect"
	"strconv"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// yaegi lets its host implement type conversions, and one costs a twentieth of a
// call. So lowered code spells its commonest operations as conversions to marker
// types: Checkpoint(frame), for example, polls for an interrupt.

// Checkpoint is the type that a frame is converted to where its goroutine may be
// interrupted.
type Checkpoint *Frame

// Entered is the type that a function converts the address of its line number to,
// as it starts. The result is its frame, which as a parameter would cost more.
type Entered unsafe.Pointer

// Callable returns a type to convert a function value to. Its field Func is the
// function, with the signature.
func Callable(signature reflect.Type) reflect.Type { return callable(signature, `func:""`) }

// MethodCallable is Callable for a method table, and gives its method i.
func MethodCallable(signature reflect.Type, i int) reflect.Type {
	return callable(signature, `method:"`+reflect.StructTag(strconv.Itoa(i))+`"`)
}

func callable(signature reflect.Type, tag reflect.StructTag) reflect.Type {
	return reflect.PointerTo(reflect.StructOf([]reflect.StructField{{Name: "Func", Type: signature, Tag: tag}}))
}

// SliceView returns a type to convert a pointer to an array to. Its field Slice is
// the whole array.
func SliceView(array reflect.Type) reflect.Type {
	tag := `length:"` + reflect.StructTag(strconv.Itoa(array.Len())) + `"`
	return reflect.PointerTo(reflect.StructOf([]reflect.StructField{{Name: "Slice", Type: reflect.SliceOf(array.Elem()), Tag: tag}}))
}

// TableMethod returns method i of a method table as a function value.
func TableMethod(table unsafe.Pointer, i int) unsafe.Pointer {
	return rtype.MethodValue(notNil(table), i)
}

// Convert is yaegi's hook for conversions.
func Convert(from, to reflect.Type) func(source, destination reflect.Value) {
	switch {
	case to == reflect.TypeFor[Checkpoint]():
		return func(source, _ reflect.Value) { (*Frame)(source.UnsafePointer()).checkpoint() }
	case to == reflect.TypeFor[Entered]():
		return func(source, destination reflect.Value) {
			f := currentThread().top
			f.interpreted.line = (*int)(source.UnsafePointer())
			destination.SetPointer(unsafe.Pointer(f))
		}
	case to.Kind() == reflect.Pointer:
		return toPointer(to.Elem())
	case to.Kind() == reflect.UnsafePointer && from.Kind() == reflect.Uintptr:
		return func(source, destination reflect.Value) {
			destination.SetPointer(*(*unsafe.Pointer)(rtype.Address(source)))
		}
	case to.Kind() == reflect.UnsafePointer:
		return func(source, destination reflect.Value) { destination.SetPointer(source.UnsafePointer()) }
	case from.Kind() == reflect.UnsafePointer:
		return func(source, destination reflect.Value) { destination.SetUint(uint64(source.Pointer())) }
	}
	switch sample := reflect.Zero(from); {
	case sample.CanInt():
		return convertNumber(reflect.Value.Int, to.Kind())
	case sample.CanUint():
		return convertNumber(reflect.Value.Uint, to.Kind())
	case sample.CanFloat():
		return convertNumber(reflect.Value.Float, to.Kind())
	}
	return nil
}

// toPointer gives an unsafe.Pointer a type. Lowered code does that only to use
// what it points to, so this is also where nil is caught.
func toPointer(element reflect.Type) func(source, destination reflect.Value) {
	set := func(destination reflect.Value, p unsafe.Pointer) { *(*unsafe.Pointer)(rtype.Address(destination)) = p }
	if element.Kind() != reflect.Struct || element.NumField() != 1 || element.Field(0).Tag == "" {
		return func(source, destination reflect.Value) { set(destination, notNil(source.UnsafePointer())) }
	}
	if length, err := strconv.Atoi(element.Field(0).Tag.Get("length")); err == nil {
		return func(source, destination reflect.Value) {
			// Not by unsafe.Slice, whose checks would refuse an array that is declared larger than its memory.
			set(destination, unsafe.Pointer(&abi.Slice{Data: notNil(source.UnsafePointer()), Len: length, Cap: length}))
		}
	}
	if i, err := strconv.Atoi(element.Field(0).Tag.Get("method")); err == nil {
		return func(source, destination reflect.Value) {
			set(destination, unsafe.Pointer(new(TableMethod(source.UnsafePointer(), i))))
		}
	}
	return func(source, destination reflect.Value) {
		notNil(source.UnsafePointer())
		set(destination, rtype.Address(source)) // the call reads it at once
	}
}

// convertNumber uses the compiler's conversion to each type. Going through a
// wider one, as reflect does, rounds twice and overflows differently.
func convertNumber[T int64 | uint64 | float64](get func(reflect.Value) T, to reflect.Kind) func(source, destination reflect.Value) {
	switch to {
	case reflect.Int8:
		return storeAs[int8](get)
	case reflect.Int16:
		return storeAs[int16](get)
	case reflect.Int32:
		return storeAs[int32](get)
	case reflect.Int, reflect.Int64:
		return storeAs[int64](get)
	case reflect.Uint8:
		return storeAs[uint8](get)
	case reflect.Uint16:
		return storeAs[uint16](get)
	case reflect.Uint32:
		return storeAs[uint32](get)
	case reflect.Uint, reflect.Uint64, reflect.Uintptr:
		return storeAs[uint64](get)
	case reflect.Float32:
		return storeAs[float32](get)
	case reflect.Float64:
		return storeAs[float64](get)
	}
	return nil
}

type number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

func storeAs[To, From number](get func(reflect.Value) From) func(source, destination reflect.Value) {
	return func(source, destination reflect.Value) { *(*To)(rtype.Address(destination)) = To(get(source)) }
}
