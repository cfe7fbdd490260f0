package rtype

import (
	"go/token"
	"reflect"
	"sync"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
)

const wordSize = unsafe.Sizeof(uintptr(0))

// Descriptor returns the runtime's record of t.
func Descriptor(t reflect.Type) *abi.Type { return (*abi.Type)(Word(t)) }

func toType(descriptor *abi.Type) reflect.Type { return FromWord(unsafe.Pointer(descriptor)) }

// Word returns the address of t's descriptor: the first word of an empty
// interface that holds a t.
func Word(t reflect.Type) unsafe.Pointer { return (*Interface)(unsafe.Pointer(&t)).Data }

// FromWord is the inverse of Word. It returns nil for nil.
func FromWord(word unsafe.Pointer) reflect.Type { return reflect.TypeOf(Interface{Table: word}.Any()) }

func uncommonOf(t *abi.Type) *abi.Uncommon {
	return (*abi.Uncommon)(unsafe.Add(unsafe.Pointer(t), measured.descriptorSize[t.Kind]))
}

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

// nameOffset registers a name with the runtime, which keeps it alive.
func nameOffset(name abi.Name) abi.Offset { return abi.AddOffset(unsafe.Pointer(name.Encode())) }

func textOffset(text string) abi.Offset { return nameOffset(abi.Name{Text: text}) }

func methodName(m Method) abi.Offset {
	name := abi.Name{Text: m.Name, Exported: token.IsExported(m.Name)}
	if !name.Exported && m.PkgPath != "" {
		name.PkgPath = textOffset(m.PkgPath)
	}
	return nameOffset(name)
}

// Linked finds a named type that is compiled into the program, exported or not,
// by the text that %T gives it. It returns nil if there is none.
func Linked(pkgPath, text string) reflect.Type {
	for _, pointer := range abi.TypesByString("*" + text) {
		if t := toType(pointer).Elem(); t.PkgPath() == pkgPath {
			return t
		}
	}
	return nil
}
