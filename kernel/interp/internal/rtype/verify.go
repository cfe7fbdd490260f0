package rtype

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
)

// Verify tries out all that this package assumes of the runtime. It returns an
// *abi.UnknownGoError for the first part that differs.
var Verify = sync.OnceValue(func() error {
	if errMeasure != nil {
		return errMeasure
	}
	// Those that only read come first, since the runtime may not survive a wrong descriptor.
	for _, part := range []struct {
		name  string
		holds func() bool
	}{
		{"type descriptors", descriptorsHold},
		{"encoding of names", namesHold},
		{"interface tables", itabsHold},
		{"reflect values", valuesHold},
		{"method tables", builtTypesHold},
	} {
		if err := abi.Check(part.name, part.holds); err != nil {
			return err
		}
	}
	return nil
})

type sampleFields struct {
	_         int
	sampleInt `a:"tag"` //nolint:unused // only its descriptor is read
	Exported  string
}

// A variable, so that the compiler does not read the descriptor in our place.
var sampleFieldsType = reflect.TypeFor[sampleFields]()

func descriptorsHold() bool {
	t := sampleFieldsType
	structure := (*abi.StructType)(Word(t))
	iface := reflect.TypeFor[sampleInterface]()
	return structure.Size == t.Size() && reflect.Kind(structure.Kind) == t.Kind() && int(structure.Align) == t.Align() &&
		structure.PointerBytes == t.Field(2).Offset+wordSize && structure.Equal != nil &&
		len(structure.Fields) == 3 && structure.Fields[2].Offset == t.Field(2).Offset && toType(structure.Fields[2].Type) == t.Field(2).Type &&
		(*abi.PointerType)(Word(reflect.PointerTo(t))).Elem == &structure.Type &&
		len((*abi.InterfaceType)(Word(iface)).Methods) == 2 &&
		uncommonOf(Descriptor(iface)).PkgPath == uncommonOf(&structure.Type).PkgPath &&
		Linked(t.PkgPath(), t.String()) == t
}

func namesHold() bool {
	fields := (*abi.StructType)(Word(sampleFieldsType)).Fields
	for i, name := range []abi.Name{
		{Text: "_"}, {Text: "sampleInt", Tag: `a:"tag"`, Embedded: true}, {Text: "Exported", Exported: true},
	} {
		length := 2 + len(name.Text) + min(len(name.Tag), 1) + len(name.Tag)
		if unsafe.String(name.Encode(), length) != unsafe.String(fields[i].Name, length) || abi.IsBlank(fields[i].Name) != (i == 0) {
			return false
		}
	}
	return true
}

func itabsHold() bool {
	iface, concrete := reflect.TypeFor[fmt.Stringer](), reflect.TypeFor[*strings.Builder]()
	var text strings.Builder
	text.WriteString("called")
	value := fmt.Stringer(&text)
	table := (*Interface)(unsafe.Pointer(&value)).Table
	itab := (*abi.Itab)(table)
	if itab.Interface != Descriptor(iface) || itab.Concrete != Descriptor(concrete) ||
		Table(iface, concrete, true) != table || Table(iface, reflect.TypeFor[int](), true) != nil {
		return false
	}
	method := MethodValue(table, 0)
	message := AssertionError(iface, concrete, reflect.TypeFor[int]()).Error()
	return (*(*func(*strings.Builder) string)(unsafe.Pointer(&method)))(&text) == "called" &&
		message == "interface conversion: fmt.Stringer is *strings.Builder, not int"
}

func valuesHold() bool {
	number := 7
	At(reflect.TypeFor[int](), unsafe.Pointer(&number)).SetInt(8)
	signature := reflect.TypeFor[func(int) int]()
	made := reflect.MakeFunc(signature, func(in []reflect.Value) []reflect.Value { return in })
	in := []reflect.Value{reflect.ValueOf(number)}
	return *(*int)(Address(in[0])) == 8 && *(**int)(Address(reflect.ValueOf(&number))) == &number &&
		IsMade(FuncPointer(made)) && !IsMade(FuncPointer(reflect.ValueOf(valuesHold))) &&
		MadeFrom(made)(in)[0].Int() == 8 && FuncAt(signature, FuncPointer(made)).Call(in)[0].Int() == 8
}

// builtTypesHold builds a type as a cell's would be built, and has compiled code
// call it through interfaces.
func builtTypesHold() bool {
	type layout = struct{ Label string }
	plain, signature := reflect.TypeFor[layout](), reflect.TypeFor[func() string]()
	shell := Declare(Spec{
		Text: "main.probe", PkgPath: "main", Kind: reflect.Struct, Layout: plain,
		Comparable: true, Methods: 2, PointerMethods: 2,
	})
	shell.Define(plain)
	public := Method{
		Name: "String", Signature: signature,
		OnValue:   FuncPointer(reflect.ValueOf(func(v layout) string { return "<" + v.Label + ">" })),
		OnPointer: FuncPointer(reflect.ValueOf(func(v *layout) string { return "<" + v.Label + ">" })),
	}
	private := public
	private.Name, private.PkgPath = "hidden", "main"
	if shell.SetMethods([]Method{private, public}) != nil {
		return false
	}
	t := shell.Type()
	v := At(t, unsafe.Pointer(&layout{"x"}))
	same := At(t, unsafe.Pointer(&layout{strings.ToLower("X")}))
	foreign := private
	foreign.PkgPath = "other"
	return fmt.Sprintf("%v %[1]T %v %[2]T", v.Interface(), v.Addr().Interface()) == "<x> main.probe <x> *main.probe" &&
		t.Name() == "probe" && t.PkgPath() == "main" && t.Method(0).Func.Call([]reflect.Value{v})[0].String() == "<x>" &&
		map[any]bool{v.Interface(): true}[same.Interface()] &&
		Table(InterfaceOf("interface { main.hidden() string }", []Method{private}), t, true) != nil &&
		Table(InterfaceOf("interface { other.hidden() string }", []Method{foreign}), t, true) == nil
}
