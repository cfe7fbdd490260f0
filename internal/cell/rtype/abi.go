package rtype

import (
	"encoding/binary"
	"go/token"
	"reflect"
	"sync"
	"unsafe"
)

// header starts every type descriptor.
type header struct {
	size, pointerBytes uintptr
	hash               uint32
	flags              uint8
	align, fieldAlign  uint8
	kind               uint8
	equal              func(a, b unsafe.Pointer) bool
	pointerMask        unsafe.Pointer
	text               offset
	pointerToThis      offset
}

const (
	flagUncommon      = 1 << 0
	flagExtraStar     = 1 << 1
	flagNamed         = 1 << 2
	flagRegularMemory = 1 << 3
	flagDirect        = 1 << 5
)

// An offset is how one descriptor refers to a name, a type or code.
type offset int32

// uncommon follows the descriptor of a type that has a name or methods.
type uncommon struct {
	pkgPath         offset
	count, exported uint16
	methodsAt       uint32
	_               uint32
}

type method struct {
	name, signature offset
	viaInterface    offset // takes the interface's data word as its receiver
	direct          offset
}

type pointerType struct {
	header
	elem *header
}

type structField struct {
	name   *byte
	typ    *header
	offset uintptr
}

type structType struct {
	header
	pkgPath *byte
	fields  []structField
}

type interfaceMethod struct{ name, signature offset }

type interfaceType struct {
	header
	_       *byte // the package of unexported names that do not have their own
	methods []interfaceMethod
}

// itab is the first word of a value of an interface type that has methods.
type itab struct {
	iface, concrete *header
	hash            uint32
	methods         [1]uintptr
}

const wordSize = unsafe.Sizeof(uintptr(0))

// descriptorSize returns the bytes that a kind's descriptor takes before its
// uncommon part.
func descriptorSize(kind reflect.Kind) uintptr {
	extraWords := map[reflect.Kind]uintptr{
		reflect.Array: 3, reflect.Chan: 2, reflect.Func: 1, reflect.Interface: 4,
		reflect.Map: 8, reflect.Pointer: 1, reflect.Slice: 1, reflect.Struct: 4,
	}
	return unsafe.Sizeof(header{}) + extraWords[kind]*wordSize
}

//go:linkname addOffset reflect.addReflectOff
func addOffset(target unsafe.Pointer) offset

//go:linkname toType reflect.toType
func toType(*header) reflect.Type

//go:linkname typesByString reflect.typesByString
func typesByString(string) []*header

//go:linkname getItab runtime.getitab
func getItab(iface, concrete *header, canFail bool) unsafe.Pointer

func headerOf(t reflect.Type) *header { return (*header)(Word(t)) }

// Word returns the address of t's descriptor: the first word of an empty
// interface that holds a t.
func Word(t reflect.Type) unsafe.Pointer { return (*Interface)(unsafe.Pointer(&t)).Data }

// FromWord is the inverse of Word. It returns nil for nil.
func FromWord(word unsafe.Pointer) reflect.Type { return toType((*header)(word)) }

// immortal keeps alive all that descriptors point to, since the collector does
// not look inside them.
var immortal struct {
	sync.Mutex
	values []any
}

func keep(values ...any) {
	immortal.Lock()
	defer immortal.Unlock()
	immortal.values = append(immortal.values, values...)
}

const (
	nameExported   = 1 << 0
	nameHasPkgPath = 1 << 2
	nameEmbedded   = 1 << 3
	nameHasTag     = 1 << 1
)

// encodeName returns a name in the runtime's form: flags, then the text and the
// tag, each after its length, then the package of an unexported name.
func encodeName(text, tag, pkgPath string, flags byte) *byte {
	encoded := append(binary.AppendUvarint([]byte{flags}, uint64(len(text))), text...)
	if tag != "" {
		encoded[0] |= nameHasTag
		encoded = append(binary.AppendUvarint(encoded, uint64(len(tag))), tag...)
	}
	if pkgPath != "" {
		encoded[0] |= nameHasPkgPath
		encoded = binary.NativeEndian.AppendUint32(encoded, uint32(textOffset(pkgPath)))
	}
	keep(encoded)
	return &encoded[0]
}

func textOffset(text string) offset {
	return addOffset(unsafe.Pointer(encodeName(text, "", "", 0)))
}

func methodName(m Method) offset {
	if token.IsExported(m.Name) {
		return addOffset(unsafe.Pointer(encodeName(m.Name, "", "", nameExported)))
	}
	return addOffset(unsafe.Pointer(encodeName(m.Name, "", m.PkgPath, 0)))
}

// Linked finds a named type that is compiled into the program, exported or not,
// by the text that %T gives it. It returns nil if there is none.
func Linked(pkgPath, text string) reflect.Type {
	for _, pointer := range typesByString("*" + text) {
		if t := toType(pointer).Elem(); t.PkgPath() == pkgPath {
			return t
		}
	}
	return nil
}
