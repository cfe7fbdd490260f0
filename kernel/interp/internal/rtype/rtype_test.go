package rtype

import (
	"encoding/json"
	"fmt"
	"reflect"
	"runtime"
	"testing"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
)

func TestLayouts(t *testing.T) {
	if err := Verify(); err != nil {
		t.Fatal(err)
	}
}

func TestCompiledCodeCallsMethods(t *testing.T) {
	shell := Declare(Spec{
		Text: "main.shade", PkgPath: "main", Kind: reflect.Int, Layout: reflect.TypeFor[int](),
		Comparable: true, Methods: 1, PointerMethods: 1,
	})
	shell.Define(reflect.TypeFor[int]())
	prefix := "shade"
	onValue := func(n int) string { runtime.GC(); return fmt.Sprint(prefix, n) }
	err := shell.SetMethods([]Method{{
		Name: "String", Signature: reflect.TypeFor[func() string](),
		OnValue:   FuncPointer(reflect.ValueOf(onValue)),
		OnPointer: FuncPointer(reflect.ValueOf(func(n *int) string { return onValue(*n) })),
	}})
	if err != nil {
		t.Fatal(err)
	}
	v := At(shell.Type(), unsafe.Pointer(new(3)))
	got := fmt.Sprintf("%v %d %[2]T %v %[3]T", v.Interface(), v.Interface(), v.Addr().Interface())
	if want := "shade3 3 main.shade shade3 *main.shade"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := shell.Type().Method(0).Func.Call([]reflect.Value{v})[0].String(); got != "shade3" {
		t.Errorf("through reflect: %q", got)
	}
}

func TestEmbeddedFieldsAreFlattenedByJSON(t *testing.T) {
	type Meta struct{ ID int }
	type entry struct{ Meta Meta }
	plain := reflect.TypeFor[entry]()
	shell := Declare(Spec{Text: "main.entry", PkgPath: "main", Kind: reflect.Struct, Layout: plain, Comparable: true})
	shell.Define(plain)
	shell.Embed(0)
	text, err := json.Marshal(At(shell.Type(), unsafe.Pointer(&entry{Meta{4}})).Interface())
	if err != nil || string(text) != `{"ID":4}` {
		t.Errorf("got %s, %v", text, err)
	}
	if plain.Field(0).Anonymous {
		t.Error("the underlying type was changed")
	}
}

func TestLastEntryPoint(t *testing.T) {
	last := entryCount - 1
	entryTargets[last] = FuncPointer(reflect.ValueOf(func(a, b int) int { return a*b + last }))
	code := unsafe.Add(firstEntry(), uintptr(last)*entrySize())
	function := FuncAt(reflect.TypeFor[func(int, int) int](), unsafe.Pointer(&code))
	if got := function.Interface().(func(int, int) int)(6, 7); got != 42+last {
		t.Errorf("got %d", got)
	}
}

func TestChecksNoticeAnotherLayout(t *testing.T) {
	for name, c := range map[string]struct {
		change func()
		holds  func() bool
	}{
		"size of an interface": {func() { measured.descriptorSize[reflect.Interface] += wordSize }, descriptorsHold},
		"addressable flag":     {func() { measured.valueFlags.addressable = 0 }, valuesHold},
		"named flag":           {func() { measured.typeFlags.named = 0 }, builtTypesHold},
	} {
		original := measured
		c.change()
		err := abi.Check(name, c.holds)
		measured = original
		if err == nil {
			t.Errorf("a wrong %s passed", name)
		}
	}
}

// Go 1.27 made a map's descriptor longer.
func TestNamedMapsHoldElements(t *testing.T) {
	plain := reflect.TypeFor[map[string]int]()
	shell := Declare(Spec{Text: "main.counts", PkgPath: "main", Kind: reflect.Map, Layout: reflect.TypeFor[unsafe.Pointer]()})
	shell.Define(plain)
	m := reflect.MakeMap(shell.Type())
	for i := range 100 {
		m.SetMapIndex(reflect.ValueOf(fmt.Sprint(i)), reflect.ValueOf(i))
	}
	if got := m.MapIndex(reflect.ValueOf("42")).Int(); got != 42 || m.Len() != 100 || m.Type().PkgPath() != "main" {
		t.Errorf("got %d of %d in a %v", got, m.Len(), m.Type())
	}
}
