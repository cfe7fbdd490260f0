package rtype

import (
	"cmp"
	"go/token"
	"hash/maphash"
	"reflect"
	"slices"
	"strings"
	"unsafe"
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
	// Parameters counts the parameters and results of a function type.
	Parameters int
	// Methods and PointerMethods count the method sets of T and *T.
	Methods, PointerMethods int
}

// A Shell is a type under construction. Other types may be built from it at
// once, but no value may have it until Define and SetMethods have been called.
type Shell struct {
	value, pointer *header
	underlying     *header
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
	layout := headerOf(spec.Layout)
	if spec.Kind == spec.Layout.Kind() {
		copyParts(s.value, layout) // stands in until Define
	}
	*s.value = *layout
	s.value.kind = uint8(spec.Kind)
	describe(s.value, spec.Text, spec.PkgPath)

	switch {
	case !spec.Comparable:
		s.value.equal = nil
		s.value.flags &^= flagRegularMemory
	case spec.Kind == reflect.Struct || spec.Kind == reflect.Array || spec.Kind == reflect.Interface:
		equal := s.equal
		keep(equal)
		s.value.equal = equal
		s.value.flags &^= flagRegularMemory
	}

	s.pointer = allocate(reflect.Pointer, 0, spec.PointerMethods)
	*s.pointer = *headerOf(reflect.TypeFor[*byte]())
	describe(s.pointer, "*"+spec.Text, "")
	(*pointerType)(unsafe.Pointer(s.pointer)).elem = s.value
	s.value.pointerToThis = addOffset(unsafe.Pointer(s.pointer))
	keep(spec.Layout)
	return s
}

// equal compares as the underlying type does, except that it ignores blank fields.
func (s *Shell) equal(a, b unsafe.Pointer) bool {
	if reflect.Kind(s.underlying.kind) != reflect.Struct {
		return s.underlying.equal(a, b)
	}
	for _, field := range (*structType)(unsafe.Pointer(s.underlying)).fields {
		isBlank := unsafe.String(field.name, 3)[1:] == "\x01_"
		if !isBlank && !field.typ.equal(unsafe.Add(a, field.offset), unsafe.Add(b, field.offset)) {
			return false
		}
	}
	return true
}

// allocate makes room for a descriptor, its uncommon part, a function's
// parameters and the methods, in that order.
func allocate(kind reflect.Kind, parameters, methods int) *header {
	methodsAt := unsafe.Sizeof(uncommon{}) + uintptr(parameters)*wordSize
	size := descriptorSize(kind) + methodsAt + uintptr(methods)*unsafe.Sizeof(method{})
	memory := make([]uintptr, size/wordSize+1)
	keep(memory)
	h := (*header)(unsafe.Pointer(&memory[0]))
	h.kind = uint8(kind)
	h.uncommon().methodsAt = uint32(methodsAt)
	return h
}

func (h *header) uncommon() *uncommon {
	return (*uncommon)(unsafe.Add(unsafe.Pointer(h), descriptorSize(reflect.Kind(h.kind))))
}

var hashSeed = maphash.MakeSeed()

func describe(h *header, text, pkgPath string) {
	h.flags = h.flags&^(flagExtraStar|flagNamed) | flagUncommon
	if pkgPath != "" {
		h.flags |= flagNamed
		h.uncommon().pkgPath = textOffset(pkgPath)
	}
	h.text = textOffset(text)
	h.hash = uint32(maphash.Comparable(hashSeed, h))
	h.pointerToThis = 0
}

// copyParts copies what follows the header: the element, the fields and so on.
func copyParts(to, from *header) {
	bytes := func(h *header) []byte {
		return unsafe.Slice((*byte)(unsafe.Pointer(h)), descriptorSize(reflect.Kind(h.kind)))[unsafe.Sizeof(*h):]
	}
	copy(bytes(to), bytes(from))
}

// Type returns the type.
func (s *Shell) Type() reflect.Type { return toType(s.value) }

// Define gives the type its structure. An interface must come from InterfaceOf.
func (s *Shell) Define(underlying reflect.Type) {
	keep(underlying)
	s.underlying = headerOf(underlying)
	copyParts(s.value, s.underlying)
	if underlying.Kind() != reflect.Func {
		return
	}
	next := unsafe.Add(unsafe.Pointer(s.value.uncommon()), unsafe.Sizeof(uncommon{}))
	for _, parameter := range slices.AppendSeq(slices.Collect(underlying.Ins()), underlying.Outs()) {
		*(**header)(next) = headerOf(parameter)
		next = unsafe.Add(next, wordSize)
	}
}

// Embed marks field i of a defined struct type as embedded.
func (s *Shell) Embed(i int) {
	field := s.Type().Field(i)
	flags := byte(nameEmbedded)
	if field.IsExported() {
		flags |= nameExported
	}
	descriptor := (*structType)(unsafe.Pointer(s.value))
	fields := slices.Clone(descriptor.fields) // they were shared with the underlying type
	fields[i].name = encodeName(field.Name, string(field.Tag), "", flags)
	keep(fields)
	descriptor.fields = fields
}

// SetMethods gives T and *T their methods. It fails once the process has run
// out of entry points.
func (s *Shell) SetMethods(methods []Method) error {
	for _, m := range sorted(methods) {
		keep(m.Signature)
		entry := method{name: methodName(m), signature: addOffset(Word(m.Signature))}
		onPointer, err := entryPoint(m.OnPointer)
		if err != nil {
			return err
		}
		entry.viaInterface, entry.direct = onPointer, onPointer
		s.pointer.addMethod(m.Name, entry)
		if m.OnValue == nil {
			continue
		}
		if entry.direct, err = entryPoint(m.OnValue); err != nil {
			return err
		}
		if s.value.flags&flagDirect != 0 {
			entry.viaInterface = entry.direct
		}
		s.value.addMethod(m.Name, entry)
	}
	return nil
}

func (h *header) addMethod(name string, entry method) {
	u := h.uncommon()
	*(*method)(unsafe.Add(unsafe.Pointer(u), uintptr(u.methodsAt)+uintptr(u.count)*unsafe.Sizeof(entry))) = entry
	u.count++
	if token.IsExported(name) {
		u.exported++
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
	t := &interfaceType{header: *headerOf(reflect.TypeFor[error]())}
	t.flags &^= flagUncommon | flagExtraStar | flagNamed
	t.text, t.pointerToThis = textOffset(text), 0
	t.hash = uint32(maphash.Comparable(hashSeed, t))
	for _, m := range sorted(methods) {
		keep(m.Signature)
		t.methods = append(t.methods, interfaceMethod{methodName(m), addOffset(Word(m.Signature))})
	}
	keep(t)
	return toType(&t.header)
}
