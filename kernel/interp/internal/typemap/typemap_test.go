package typemap

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// check type-checks declarations as one cell, and returns the type of the variable x among them.
func check(t *testing.T, declarations string) types.Type {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "cell", "package main\n"+declarations, 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := new(types.Config).Check(CellPackage, files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return pkg.Scope().Lookup("x").Type()
}

// returnsItsName is a MethodSource for methods of type func() string on pointer-shaped receivers.
func returnsItsName(method *types.Selection) unsafe.Pointer {
	return rtype.FuncPointer(reflect.MakeFunc(reflect.TypeFor[func(unsafe.Pointer) string](), func([]reflect.Value) []reflect.Value {
		return []reflect.Value{reflect.ValueOf(method.Obj().Name())}
	}))
}

func newMapper() *Mapper { return new(Cache).Begin(nil, returnsItsName) }

func TestUnnamedTypesAreTheCompilers(t *testing.T) {
	for text, want := range map[string]reflect.Type{
		"byte":                              reflect.TypeFor[byte](),
		"[3][]*rune":                        reflect.TypeFor[[3][]*rune](),
		"map[[2]string]any":                 reflect.TypeFor[map[[2]string]any](),
		"chan (<-chan error)":               reflect.TypeFor[chan (<-chan error)](),
		"chan<- complex64":                  reflect.TypeFor[chan<- complex64](),
		"func(int, ...bool) (string, bool)": reflect.TypeFor[func(int, ...bool) (string, bool)](),
		"struct{ A int8 `k:\"v\"`; B float64 }": reflect.TypeFor[struct {
			A int8 `k:"v"`
			B float64
		}](),
	} {
		m, x := newMapper(), check(t, "var x "+text)
		if got := m.Type(x); got != want {
			t.Errorf("%s maps to %v", text, got)
		}
		if got := Text(x); got != want.String() {
			t.Errorf("%s is written as %s, want %v", text, got, want)
		}
		if layout := m.Layout(x); layout.Size() != want.Size() || layout.Align() != want.Align() {
			t.Errorf("%s has the layout %v", text, layout)
		}
	}
}

func TestLayoutsHideNamesAndEndRecursion(t *testing.T) {
	x := check(t, "type celsius float32; type node struct { t celsius; next *node; m map[int]node; e error; kids []node; xs []celsius }; var x node")
	want := reflect.TypeFor[struct {
		F0     float32
		F1, F2 unsafe.Pointer
		F3     rtype.Interface
		F4     []opaque
		F5     []float32
	}]()
	if got := newMapper().Layout(x); got != want {
		t.Errorf("got %v", got)
	}
}

func TestDeclaredTypeHasItsNameFieldsAndMethods(t *testing.T) {
	x := check(t, `type base struct{ N int }
func (*base) String() string { return "" }
type list[T any] struct { base; Next *list[T]; item T }
var x list[base]`)
	list := newMapper().Type(x)
	if list.String() != "main.list[main.base]" || !list.Field(0).Anonymous || list.Field(1).Type.Elem() != list || list.Field(2).IsExported() {
		t.Errorf("got %v, with the fields %v", list, reflect.VisibleFields(list))
	}
	if got := fmt.Sprint(reflect.New(list).Interface()); got != "String" || list.NumMethod() != 0 {
		t.Errorf("a pointer prints as %s, and a value has %d methods", got, list.NumMethod())
	}
}

func TestKeysAgreeOnlyForIdenticalTypes(t *testing.T) {
	seen := map[string]string{}
	for _, text := range []string{
		"T", "*T", "struct{ T }", "struct{ T T }", "struct{ A }", "struct{ T `tag` }", "G[T]", "G[int]",
		"func([]T)", "func(...T)", "chan<- chan T", "chan (<-chan T)", "interface{ M() }", "interface{ m() }",
	} {
		cell := "type T int; type A = T; type G[E any] []E; var x " + text
		key := newMapper().Key(check(t, cell))
		if again := newMapper().Key(check(t, cell)); again != key {
			t.Errorf("%s has the keys %s and %s in two cells", text, key, again)
		}
		if other, ok := seen[key]; ok {
			t.Errorf("%s and %s share the key %s", text, other, key)
		}
		seen[key] = text
	}
}

func TestAddedMethodTakesEffectAtCommit(t *testing.T) {
	const declaration = "type counter struct{ n int }; var x *counter\n"
	var cache Cache
	first, x := cache.Begin(nil, returnsItsName), check(t, declaration)
	old := first.Type(x)
	ref, mayChange := first.Ref(x)
	first.Commit()
	if !mayChange || cache.Begin(nil, returnsItsName).Type(check(t, declaration)) != old {
		t.Fatal("a later cell does not share the type")
	}

	second := cache.Begin([]string{"counter"}, returnsItsName)
	extended := second.Type(check(t, declaration+`func (*counter) String() string { return "" }`))
	if ref.Type() != old || Latest(old) != old {
		t.Error("the type changed before Commit")
	}
	second.Commit()
	if ref.Type() != extended || Latest(old) != extended || !extended.Implements(reflect.TypeFor[fmt.Stringer]()) {
		t.Error("the type did not gain the method")
	}
}

func TestMethodIndexPutsExportedMethodsFirst(t *testing.T) {
	iface := check(t, "var x interface{ b(); Z(); a(); A() }").(*types.Interface)
	order := make([]string, iface.NumMethods())
	for method := range iface.Methods() {
		order[MethodIndex(iface, method)] = method.Name()
	}
	if got := strings.Join(order, " "); got != "A Z a b" {
		t.Error("got", got)
	}
}

func TestTypesPastALimitAreUnsupported(t *testing.T) {
	for text, want := range map[string]string{
		"[1 << 40]int":                              "4 GiB",
		"struct{ a, b [3 << 30]byte }":              "4 GiB",
		"func([1 << 26]byte)":                       "32 MiB",
		"func(" + strings.Repeat("int,", 128) + ")": "at most 127",
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got, _ := recover().(Unsupported); !strings.Contains(got.Reason, want) {
					t.Errorf("%.30s gave %q", text, got.Reason)
				}
			}()
			m, x := newMapper(), check(t, "var x "+text)
			m.Layout(x)
			m.Type(x)
		})
	}
}
