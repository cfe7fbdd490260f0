package abi

import (
	"maps"
	"unsafe"
)

// These are the functions that compiled code itself calls for new, append and maps.
// The Go project keeps them linkable, with their signatures.

// Slice is the header of any slice.
type Slice struct {
	Data unsafe.Pointer `go:"array"`
	Len  int            `go:"len"`
	Cap  int            `go:"cap"`
}

// New returns a zeroed t on the heap.
//
//go:linkname New reflect.unsafe_New
func New(t *Type) unsafe.Pointer

// NewArray returns n of them.
//
//go:linkname NewArray reflect.unsafe_NewArray
func NewArray(t *Type, n int) unsafe.Pointer

// Move copies a t, with the collector's write barriers.
//
//go:linkname Move reflect.typedmemmove
func Move(t *Type, to, from unsafe.Pointer)

// CopySlice is the built-in copy.
//
//go:linkname CopySlice reflect.typedslicecopy
func CopySlice(element *Type, to, from Slice) int

// GrowSlice moves a slice that lacks room for some added elements. The caller writes those.
//
//go:linkname GrowSlice runtime.growslice
func GrowSlice(data unsafe.Pointer, newLength, oldCapacity, added int, element *Type) Slice

// MapAccess returns the address of m[*key], and whether there is such an entry.
//
//go:linkname MapAccess runtime.mapaccess2
func MapAccess(t *Type, m, key unsafe.Pointer) (unsafe.Pointer, bool)

// MapAssign returns the address of m[*key], which it adds if need be.
//
//go:linkname MapAssign runtime.mapassign
func MapAssign(t *Type, m, key unsafe.Pointer) unsafe.Pointer

// MapDelete is the built-in delete.
//
//go:linkname MapDelete runtime.mapdelete
func MapDelete(t *Type, m, key unsafe.Pointer)

// MapClone is maps.Clone for a map that is not nil.
//
//go:linkname MapClone maps.clone
func MapClone(m any) any

// MaxInlineElement is the most bytes that an element may have, in a map that
// the functions for integer and string keys are used on.
const MaxInlineElement = 128

// MapAccessInt is MapAccess for a key that is a 64-bit integer.
//
//go:linkname MapAccessInt runtime.mapaccess2_fast64
func MapAccessInt(t *Type, m unsafe.Pointer, key uint64) (unsafe.Pointer, bool)

// MapAssignInt is MapAssign for a key that is a 64-bit integer.
//
//go:linkname MapAssignInt runtime.mapassign_fast64
func MapAssignInt(t *Type, m unsafe.Pointer, key uint64) unsafe.Pointer

// MapAccessString is MapAccess for a key that is a string.
//
//go:linkname MapAccessString runtime.mapaccess2_faststr
func MapAccessString(t *Type, m unsafe.Pointer, key string) (unsafe.Pointer, bool)

// MapAssignString is MapAssign for a key that is a string.
//
//go:linkname MapAssignString runtime.mapassign_faststr
func MapAssignString(t *Type, m unsafe.Pointer, key string) unsafe.Pointer

// A MapIterator is at one entry of a map or, if Key is nil, at its end.
type MapIterator struct {
	Key     unsafe.Pointer `go:"key"`
	Element unsafe.Pointer `go:"elem"`
	Type    *Type          `go:"typ"`
	_       unsafe.Pointer `go:"it"`
}

// MapFirst sets an iterator to the first entry of m.
//
//go:linkname MapFirst runtime.mapiterinit
func MapFirst(t *Type, m unsafe.Pointer, iterator *MapIterator)

// MapNext advances an iterator.
//
//go:linkname MapNext runtime.mapiternext
func MapNext(iterator *MapIterator)

// channel is the start of runtime.hchan.
type channel struct {
	_        int            `go:"qcount"`
	capacity int            `go:"dataqsiz"`
	buffer   unsafe.Pointer `go:"buf"`
}

// ChannelBuffer returns all the slots of a channel's buffer. Those that hold no element are zero.
func ChannelBuffer(c unsafe.Pointer) Slice {
	header := (*channel)(c)
	return Slice{header.buffer, header.capacity, header.capacity}
}

// VerifyMemory checks the functions here against the built-in operations.
func VerifyMemory() error {
	return Check("maps, slices and channels", func() bool {
		typeOf := func(v any) *Type { return *(**Type)(unsafe.Pointer(&v)) }
		const count = 20 // more than a map holds without hashing
		byInt, byText, texts := map[uint64]string{}, map[string]string{}, []string{"a"}
		onHeap = []any{byInt, byText}
		ints, strings := *(*unsafe.Pointer)(unsafe.Pointer(&byInt)), *(*unsafe.Pointer)(unsafe.Pointer(&byText))
		for i := range uint64(count) {
			text := new(string(rune('a' + i)))
			Move(typeOf(""), MapAssignInt(typeOf(byInt), ints, i), unsafe.Pointer(text))
			*(*string)(MapAssignString(typeOf(byText), strings, *text)) = *text
		}
		MapDelete(typeOf(byText), strings, unsafe.Pointer(&texts[0]))
		iterator, agreeing := new(MapIterator), 0
		for MapFirst(typeOf(byInt), ints, iterator); iterator.Key != nil; MapNext(iterator) {
			element, found := MapAccess(typeOf(byText), strings, iterator.Element)
			if found && byText[*(*string)(element)] == byInt[*(*uint64)(iterator.Key)] {
				agreeing++
			}
		}
		grown := GrowSlice(unsafe.Pointer(&texts[0]), 2, 1, 1, typeOf(""))
		copied := CopySlice(typeOf(""), Slice{NewArray(typeOf(""), 3), 3, 3}, grown)
		queue := make(chan string, 3)
		queue <- "first"
		buffer := ChannelBuffer(*(*unsafe.Pointer)(unsafe.Pointer(&queue)))
		return maps.Equal(MapClone(byText).(map[string]string), byText) &&
			buffer.Len == cap(queue) && *(*string)(buffer.Data) == "first" && agreeing == count-1 && copied == 2 && *(*string)(grown.Data) == "a" && *(*string)(New(typeOf(""))) == ""
	})
}
