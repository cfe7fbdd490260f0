package machine

import (
	"reflect"
	"sort"
	"unsafe"

	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// sortOverrides spares slices.SortFunc a call through reflect for each comparison.
func sortOverrides() map[string]any {
	return map[string]any{
		genericsPrefix + "SortFunc":       func(s, compare any) { sort.Slice(s, lessBy(s, compare)) },
		genericsPrefix + "SortStableFunc": func(s, compare any) { sort.SliceStable(s, lessBy(s, compare)) },
	}
}

// lessBy orders the elements of the slice s by compare, a func(a, b E) int.
func lessBy(s, compare any) func(i, j int) bool {
	elements, function := reflect.ValueOf(s), rtype.FuncPointer(reflect.ValueOf(compare))
	signature, element := SignatureOf(reflect.TypeOf(compare)), elements.Type().Elem()
	first, size, move, block := elements.UnsafePointer(), int(element.Size()), moverOf(element), signature.newBlock()
	return func(i, j int) bool {
		move(block, unsafe.Add(first, i*size))
		move(unsafe.Add(block, signature.arguments[1]), unsafe.Add(first, j*size))
		signature.invoke(function, block)
		return *(*int)(unsafe.Add(block, signature.resultsOffset)) < 0
	}
}
