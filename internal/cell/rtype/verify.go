package rtype

import (
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"unsafe"
)

// One compiled type of each kind, each with one method, to compare with.
type (
	sampleArray  [1]int
	sampleChan   chan int
	sampleFunc   func()
	sampleMap    map[int]int
	sampleSlice  []int
	sampleStruct struct{ Field *int }
	sampleInt    int
)

func (sampleArray) Sample()  {}
func (sampleChan) Sample()   {}
func (sampleFunc) Sample()   {}
func (sampleMap) Sample()    {}
func (sampleSlice) Sample()  {}
func (sampleStruct) Sample() {}
func (sampleInt) Sample()    {}

// Verify reports whether the Go runtime has the layouts that this package assumes.
var Verify = sync.OnceValue(func() error {
	if !layoutsMatch() {
		return fmt.Errorf("cells cannot run in a gonabla built with %s, whose type descriptors it does not know; build it with Go 1.26", runtime.Version())
	}
	return nil
})

func layoutsMatch() bool {
	for _, sample := range []any{
		sampleArray{}, sampleChan(nil), sampleFunc(nil), sampleMap(nil),
		sampleSlice(nil), sampleStruct{}, sampleInt(0), new(sampleInt),
	} {
		t := reflect.TypeOf(sample)
		h := headerOf(t)
		if reflect.Kind(h.kind) != t.Kind() || h.size != t.Size() || h.flags&flagUncommon == 0 {
			return false
		}
		if u := h.uncommon(); u.count != 1 || u.exported != 1 || uintptr(u.methodsAt) < unsafe.Sizeof(*u) {
			return false
		}
	}
	signature := reflect.TypeFor[func()]()
	made := (*madeFunction)(FuncPointer(reflect.MakeFunc(signature, nil)))
	return made.signature == headerOf(signature) &&
		IsDirect(reflect.TypeFor[sampleStruct]()) && !IsDirect(reflect.TypeFor[int]()) &&
		At(reflect.TypeFor[int](), unsafe.Pointer(new(7))).CanSet()
}
