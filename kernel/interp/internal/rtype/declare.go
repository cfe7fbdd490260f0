package rtype

import (
	"cmp"
	"go/token"
	"hash/maphash"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
)

// Spec is what must be known of a type before its parts exist, since they may
// refer to the type itself.
type Spec struct {
	// Text is what %T prints. PkgPath is empty for a type with no name.
	Text, PkgPath string
	Kind          reflect.Kind
	// Layout is any type with the same size and the same pointers.
	Layout     reflect.Type
	Comparable bool
	// ComparesBytes is set for a struct or an array that is equal to another just when its bytes are.
	ComparesBytes bool
	// Parameters counts the parameters and results of a function type.
	Parameters int
	// Methods and PointerMethods count the method sets of T and *T.
	Methods, PointerMethods int
}

// A Shell is a type under construction. Other types may be built from it at
// once, but no value may have it until Define and SetMethods have been called.
type Shell struct {
	value, pointer *abi.Type
	underlying     *abi.Type
}

// A Method is one method of a type or of an interface.
type Method struct {
	Name, PkgPath string
	// Signature has no receiver.
	Signature reflect.Type
	// OnValue and OnPointer are function values that take a T or a *T first.
	// OnValue is nil for a method that only *T has.
	OnValue, OnPointer unsafe.Pointer
}

// Declare starts a type.
func Declare(spec Spec) *Shell {
	s := &Shell{value: allocate(spec.Kind, spec.Parameters, spec.Methods)}
	layout := Descriptor(spec.Layout)
	if spec.Kind == spec.Layout.Kind() {
		copyParts(s.value, layout) // stands in until Define
	}
	*s.value = *layout
	s.value.Kind = uint8(spec.Kind)
	describe(s.value, spec.Text, spec.PkgPath)

	switch {
	case !spec.Comparable:
		s.value.Equal = nil
		s.value.Flags &^= measured.typeFlags.regularMemory
	case spec.ComparesBytes:
		size := spec.Layout.Size()
		equal := func(a, b unsafe.Pointer) bool {
			return unsafe.String((*byte)(a), size) == unsafe.String((*byte)(b), size)
		}
		keep(equal)
		s.value.Equal = equal
		s.value.Flags |= measured.typeFlags.regularMemory // so that a map hashes it in one piece
	case spec.Kind == reflect.Struct || spec.Kind == reflect.Array || spec.Kind == reflect.Interface:
		equal := s.equal
		keep(equal)
		s.value.Equal = equal
		s.value.Flags &^= measured.typeFlags.regularMemory
	}

	s.pointer = allocate(reflect.Pointer, 0, spec.PointerMethods)
	*s.pointer = *Descriptor(reflect.TypeFor[*byte]())
	describe(s.pointer, "*"+spec.Text, "")
	(*abi.PointerType)(unsafe.Pointer(s.pointer)).Elem = s.value
	s.value.PointerToThis = abi.AddOffset(unsafe.Pointer(s.pointer))
	keep(spec.Layout)
	return s
}

// equal compares as the underlying type does, except that it ignores blank fields.
func (s *Shell) equal(a, b unsafe.Pointer) bool {
	if reflect.Kind(s.underlying.Kind) != reflect.Struct {
		return s.underlying.Equal(a, b)
	}
	for _, field := range (*abi.StructType)(unsafe.Pointer(s.underlying)).Fields {
		if !abi.IsBlank(field.Name) && !field.Type.Equal(unsafe.Add(a, field.Offset), unsafe.Add(b, field.Offset)) {
			return false
		}
	}
	return true
}

// allocate makes room for a descriptor, its uncommon part, a function's
// parameters and the methods, in that order.
func allocate(kind reflect.Kind, parameters, methods int) *abi.Type {
	methodsAt := unsafe.Sizeof(abi.Uncommon{}) + uintptr(parameters)*wordSize
	size := measured.descriptorSize[kind] + methodsAt + uintptr(methods)*unsafe.Sizeof(abi.Method{})
	memory := make([]uintptr, size/wordSize+1)
	keep(memory)
	h := (*abi.Type)(unsafe.Pointer(&memory[0]))
	h.Kind = uint8(kind)
	uncommonOf(h).MethodsAt = uint32(methodsAt)
	return h
}

var hashSeed = maphash.MakeSeed()

func describe(h *abi.Type, text, pkgPath string) {
	h.Flags = h.Flags&^(measured.typeFlags.extraStar|measured.typeFlags.named) | measured.typeFlags.uncommon
	if pkgPath != "" {
		h.Flags |= measured.typeFlags.named
		uncommonOf(h).PkgPath = textOffset(pkgPath)
	}
	h.Text = textOffset(text)
	h.Hash = uint32(maphash.Comparable(hashSeed, h))
	h.PointerToThis = 0
}

// copyParts copies what follows the abi.Type: the element, the fields and so on.
func copyParts(to, from *abi.Type) {
	bytes := func(h *abi.Type) []byte {
		return unsafe.Slice((*byte)(unsafe.Pointer(h)), measured.descriptorSize[h.Kind])[unsafe.Sizeof(*h):]
	}
	copy(bytes(to), bytes(from))
}

// Type returns the type.
func (s *Shell) Type() reflect.Type { return toType(s.value) }

// Define gives the type its structure. An interface must come from InterfaceOf.
func (s *Shell) Define(underlying reflect.Type) {
	keep(underlying)
	s.underlying = Descriptor(underlying)
	copyParts(s.value, s.underlying)
	if underlying.Kind() != reflect.Func {
		return
	}
	next := unsafe.Add(unsafe.Pointer(uncommonOf(s.value)), unsafe.Sizeof(abi.Uncommon{}))
	for _, parameter := range slices.AppendSeq(slices.Collect(underlying.Ins()), underlying.Outs()) {
		*(**abi.Type)(next) = Descriptor(parameter)
		next = unsafe.Add(next, wordSize)
	}
}

// Embed marks field i of a defined struct type as embedded.
func (s *Shell) Embed(i int) {
	field := s.Type().Field(i)
	descriptor := (*abi.StructType)(unsafe.Pointer(s.value))
	fields := slices.Clone(descriptor.Fields) // they were shared with the underlying type
	fields[i].Name = abi.Name{Text: field.Name, Tag: string(field.Tag), Exported: field.IsExported(), Embedded: true}.Encode()
	keep(fields)
	descriptor.Fields = fields
}

// SetMethods gives T and *T their methods. It fails once the process has run
// out of entry points.
func (s *Shell) SetMethods(methods []Method) error {
	for _, m := range sorted(methods) {
		keep(m.Signature)
		entry := abi.Method{Name: methodName(m), Signature: abi.AddOffset(Word(m.Signature))}
		onPointer, err := entryPoint(m.OnPointer)
		if err != nil {
			return err
		}
		entry.ViaInterface, entry.Direct = onPointer, onPointer
		addMethod(s.pointer, m.Name, entry)
		if m.OnValue == nil {
			continue
		}
		if entry.Direct, err = entryPoint(m.OnValue); err != nil {
			return err
		}
		if s.value.Flags&measured.typeFlags.direct != 0 {
			entry.ViaInterface = entry.Direct
		}
		addMethod(s.value, m.Name, entry)
	}
	return nil
}

func addMethod(h *abi.Type, name string, entry abi.Method) {
	u := uncommonOf(h)
	*(*abi.Method)(unsafe.Add(unsafe.Pointer(u), uintptr(u.MethodsAt)+uintptr(u.Count)*unsafe.Sizeof(entry))) = entry
	u.Count++
	if token.IsExported(name) {
		u.Exported++
	}
}

// CompareMethods orders methods as the runtime expects: exported ones first,
// then by name, then by package.
func CompareMethods(a, b Method) int {
	if aFirst := token.IsExported(a.Name); aFirst != token.IsExported(b.Name) {
		if aFirst {
			return -1
		}
		return 1
	}
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.PkgPath, b.PkgPath))
}

func sorted(methods []Method) []Method {
	return slices.SortedFunc(slices.Values(methods), CompareMethods)
}

// InterfaceOf returns a new interface type with no name.
func InterfaceOf(text string, methods []Method) reflect.Type {
	if len(methods) == 0 {
		return reflect.TypeFor[any]()
	}
	t := &abi.InterfaceType{Type: *Descriptor(reflect.TypeFor[error]())}
	t.Flags &^= measured.typeFlags.uncommon | measured.typeFlags.extraStar | measured.typeFlags.named
	t.Text, t.PointerToThis = textOffset(text), 0
	t.Hash = uint32(maphash.Comparable(hashSeed, t))
	for _, m := range sorted(methods) {
		keep(m.Signature)
		t.Methods = append(t.Methods, abi.InterfaceMethod{Name: methodName(m), Signature: abi.AddOffset(Word(m.Signature))})
	}
	keep(t)
	return toType(&t.Type)
}
