package rtype

import (
	"reflect"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
)

// measured holds what the running program shows of the runtime's layouts, so that
// it need not be copied from each release of Go. It is whole if errMeasure is nil.
var measured, errMeasure = measure()

type measurements struct {
	// descriptorSize is, by kind, the bytes of a descriptor before its uncommon part.
	descriptorSize [reflect.UnsafePointer + 1]uintptr
	// typeFlags are bits of abi.Type.Flags.
	typeFlags struct{ uncommon, named, regularMemory, direct, extraStar uint8 }
	// valueFlags are bits of abi.Value.Flags.
	valueFlags struct{ indirect, addressable uintptr }
	// madeFunction describes the closures of reflect.MakeFunc.
	madeFunction struct{ code, bodyAt uintptr }
}

// searchWords bounds each search through a structure of the runtime's.
const searchWords = 32

func measure() (m measurements, err error) {
	err = abi.Check("type descriptors", func() bool {
		return m.measureDescriptors() && m.measureFlags() && m.measureMadeFunctions()
	})
	return m, err
}

// One compiled type of each kind that has more than an abi.Type. Each has two
// methods, one of them exported, by which its uncommon part can be recognised.
type (
	sampleArray     [1]int
	sampleChan      chan int
	sampleFunc      func()
	sampleMap       map[int]int
	sampleSlice     []int
	sampleStruct    struct{ Field *int }
	sampleInt       int
	sampleInterface interface {
		Exported()
		unexported()
	}
)

func (sampleArray) Exported()    {}
func (sampleArray) unexported()  {}
func (sampleChan) Exported()     {}
func (sampleChan) unexported()   {}
func (sampleFunc) Exported()     {}
func (sampleFunc) unexported()   {}
func (sampleMap) Exported()      {}
func (sampleMap) unexported()    {}
func (sampleSlice) Exported()    {}
func (sampleSlice) unexported()  {}
func (sampleStruct) Exported()   {}
func (sampleStruct) unexported() {}
func (sampleInt) Exported()      {}
func (sampleInt) unexported()    {}

func (m *measurements) measureDescriptors() bool {
	plain := unsafe.Sizeof(abi.Type{})
	for kind := range m.descriptorSize {
		m.descriptorSize[kind] = plain
	}
	m.descriptorSize[reflect.Interface] = unsafe.Sizeof(abi.InterfaceType{})
	for _, sample := range []sampleInterface{
		sampleArray{}, sampleChan(nil), sampleFunc(nil), sampleMap(nil),
		sampleSlice(nil), sampleStruct{}, sampleInt(0), new(sampleInt),
	} {
		t := reflect.TypeOf(sample)
		size, found := search(Word(t), plain, func(u *abi.Uncommon) bool {
			return u.Count == 2 && u.Exported == 1 && uintptr(u.MethodsAt) >= unsafe.Sizeof(*u)
		})
		if !found {
			return false
		}
		m.descriptorSize[t.Kind()] = size
	}
	return true
}

// measureFlags finds each flag as the difference between two types, or two values.
func (m *measurements) measureFlags() bool {
	of := func(sample any) uint8 { return Descriptor(reflect.TypeOf(sample)).Flags }
	flags := &m.typeFlags
	flags.uncommon = of(new(sampleInt)) &^ of(new([]int)) // pointers have no names
	flags.extraStar = of([]int{}) &^ of(new([]int))
	flags.named = of(sampleSlice{}) &^ of([]int{}) &^ flags.uncommon
	flags.regularMemory = of(0) &^ of(0.0)
	flags.direct = of(sampleMap{}) &^ of(sampleSlice{})

	ofValue := func(v reflect.Value) uintptr { return (*abi.Value)(unsafe.Pointer(&v)).Flags }
	m.valueFlags.indirect = ofValue(reflect.ValueOf(1)) &^ uintptr(reflect.Int)
	m.valueFlags.addressable = ofValue(reflect.ValueOf(new(1)).Elem()) &^ ofValue(reflect.ValueOf(1))

	for _, flag := range []uintptr{
		uintptr(flags.uncommon), uintptr(flags.extraStar), uintptr(flags.named), uintptr(flags.regularMemory),
		uintptr(flags.direct), m.valueFlags.indirect, m.valueFlags.addressable,
	} {
		if flag == 0 || flag&(flag-1) != 0 {
			return false
		}
	}
	return true
}

func (m *measurements) measureMadeFunctions() (found bool) {
	body := func([]reflect.Value) []reflect.Value { return nil }
	made := reflect.MakeFunc(reflect.TypeFor[func()](), body).Interface().(func())
	closure := *(*unsafe.Pointer)(unsafe.Pointer(&made))
	m.madeFunction.code = *(*uintptr)(closure)
	m.madeFunction.bodyAt, found = search(closure, 0, func(word *uintptr) bool { return *word == *(*uintptr)(unsafe.Pointer(&body)) })
	return found
}

// search returns the offset from base of the first T that matches, a word at a time.
func search[T any](base unsafe.Pointer, from uintptr, matches func(*T) bool) (offset uintptr, found bool) {
	for offset = from; offset < from+searchWords*wordSize; offset += wordSize {
		if matches((*T)(unsafe.Add(base, offset))) {
			return offset, true
		}
	}
	return 0, false
}
