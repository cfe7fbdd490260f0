package abi

import "unsafe"

// Type starts every type descriptor. What follows it depends on the kind.
type Type struct {
	Size          uintptr                        `go:"Size_"`
	PointerBytes  uintptr                        `go:"PtrBytes"`
	Hash          uint32                         `go:"Hash"`
	Flags         uint8                          `go:"TFlag"`
	Align         uint8                          `go:"Align_"`
	FieldAlign    uint8                          `go:"FieldAlign_"`
	Kind          uint8                          `go:"Kind_"`
	Equal         func(a, b unsafe.Pointer) bool `go:"Equal"`
	PointerMask   unsafe.Pointer                 `go:"GCData"`
	Text          Offset                         `go:"Str"`
	PointerToThis Offset                         `go:"PtrToThis"`
}

// An Offset is how one descriptor refers to a name, a type or code.
type Offset int32

// Uncommon follows the descriptor of a type that has a name or methods. After it
// come a function's parameters and results, and then the methods.
type Uncommon struct {
	PkgPath   Offset `go:"PkgPath"`
	Count     uint16 `go:"Mcount"`
	Exported  uint16 `go:"Xcount"`
	MethodsAt uint32 `go:"Moff"`
	_         uint32 `go:"_"`
}

// Method is one method of a concrete type.
type Method struct {
	Name      Offset `go:"Name"`
	Signature Offset `go:"Mtyp"`
	// ViaInterface takes the interface's data word as its receiver.
	ViaInterface Offset `go:"Ifn"`
	Direct       Offset `go:"Tfn"`
}

// PointerType describes a pointer type.
type PointerType struct {
	Type `go:"Type"`
	Elem *Type `go:"Elem"`
}

// StructType describes a struct type.
type StructType struct {
	Type    `go:"Type"`
	PkgPath *byte         `go:"PkgPath"`
	Fields  []StructField `go:"Fields"`
}

// StructField is one field of a StructType.
type StructField struct {
	Name   *byte   `go:"Name"`
	Type   *Type   `go:"Typ"`
	Offset uintptr `go:"Offset"`
}

// InterfaceType describes an interface type.
type InterfaceType struct {
	Type `go:"Type"`
	// PkgPath is the package of unexported names that do not have their own.
	PkgPath *byte             `go:"PkgPath"`
	Methods []InterfaceMethod `go:"Methods"`
}

// InterfaceMethod is one method of an InterfaceType.
type InterfaceMethod struct {
	Name      Offset `go:"Name"`
	Signature Offset `go:"Typ"`
}

// Itab is what the first word of an interface value points to, if the interface
// has methods.
type Itab struct {
	Interface *Type      `go:"Inter"`
	Concrete  *Type      `go:"Type"`
	Hash      uint32     `go:"Hash"`
	Methods   [1]uintptr `go:"Fun"`
}

// Value is a reflect.Value.
type Value struct {
	Type    *Type          `go:"typ_"`
	Pointer unsafe.Pointer `go:"ptr"`
	Flags   uintptr        `go:"flag"`
}

// AssertionError is a runtime.TypeAssertionError.
type AssertionError struct {
	Interface     *Type  `go:"_interface"`
	Concrete      *Type  `go:"concrete"`
	Asserted      *Type  `go:"asserted"`
	MissingMethod string `go:"missingMethod"`
}

// Stack starts the runtime's record of a goroutine.
type Stack struct {
	Low  uintptr `go:"lo"`
	High uintptr `go:"hi"`
}

// The Go project keeps these three linkable, with their signatures, for the sake
// of widely used libraries.

// AddOffset returns an offset by which a descriptor made at run time can refer to target.
//
//go:linkname AddOffset reflect.addReflectOff
func AddOffset(target unsafe.Pointer) Offset

// TypesByString returns the linked types with no name that %T prints as text.
//
//go:linkname TypesByString reflect.typesByString
func TypesByString(text string) []*Type

// GetItab returns the Itab of concrete for iface. If a method is missing, it
// returns nil when canFail is set, and else panics.
//
//go:linkname GetItab runtime.getitab
func GetItab(iface, concrete *Type, canFail bool) *Itab
