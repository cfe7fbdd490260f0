package abi

import (
	"errors"
	"go/ast"
	"go/constant"
	"go/types"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/tools/go/packages"
)

var loadSource = sync.OnceValues(func() ([]*packages.Package, error) {
	return packages.Load(&packages.Config{Mode: packages.LoadSyntax},
		"internal/abi", "internal/runtime/pprof/label", "internal/sync", "reflect", "runtime", "runtime/pprof", "sync", "database/sql")
})

// original finds an object such as "runtime.g" in the source of the running Go.
func original(t *testing.T, name string) (types.Object, *packages.Package) {
	t.Helper()
	if testing.Short() {
		t.Skip("type-checks the runtime")
	}
	pkgs, err := loadSource()
	if err != nil {
		t.Fatal(err)
	}
	path, member, _ := strings.Cut(name, ".")
	for _, pkg := range pkgs {
		if obj := pkg.Types.Scope().Lookup(member); pkg.PkgPath == path && obj != nil {
			return obj, pkg
		}
	}
	t.Fatalf("%s has no %s", runtime.Version(), name)
	return nil, nil
}

var sizes = types.SizesFor("gc", runtime.GOARCH)

func fieldsOf(obj types.Object) []*types.Var {
	return slices.Collect(obj.Type().Underlying().(*types.Struct).Fields())
}

func TestStructsMatchTheirOriginals(t *testing.T) {
	for name, copied := range map[string]any{
		"internal/abi.Type":                  Type{},
		"internal/abi.UncommonType":          Uncommon{},
		"internal/abi.Method":                Method{},
		"internal/abi.PtrType":               PointerType{},
		"internal/abi.StructType":            StructType{},
		"internal/abi.StructField":           StructField{},
		"internal/abi.InterfaceType":         InterfaceType{},
		"internal/abi.Imethod":               InterfaceMethod{},
		"internal/abi.ITab":                  Itab{},
		"internal/runtime/pprof/label.Label": Label{},
		"internal/runtime/pprof/label.Set":   LabelSet{},
		"internal/sync.Mutex":                mutex{},
		"sync.RWMutex":                       rwMutex{},
		"reflect.Value":                      Value{},
		"runtime.TypeAssertionError":         AssertionError{},
		"runtime.hchan":                      channel{},
		"runtime.slice":                      Slice{},
		"runtime.linknameIter":               MapIterator{},
		"runtime.stack":                      Stack{},
	} {
		obj, _ := original(t, name)
		theirs, ours := fieldsOf(obj), reflect.TypeOf(copied)
		if ours == reflect.TypeFor[channel]() { // only its start
			theirs = theirs[:ours.NumField()]
		}
		if len(theirs) != ours.NumField() {
			t.Errorf("%v has %d fields, and %s has %v", ours, ours.NumField(), name, theirs)
			continue
		}
		for i, offset := range sizes.Offsetsof(theirs) {
			field := ours.Field(i)
			if field.Tag.Get("go") != theirs[i].Name() || int64(field.Offset) != offset || int64(field.Type.Size()) != sizes.Sizeof(theirs[i].Type()) {
				t.Errorf("%v.%s is at %d, where %s has %v at %d", ours, field.Name, field.Offset, name, theirs[i], offset)
			}
		}
	}
}

func TestStructsStartAsAssumed(t *testing.T) {
	for name, want := range map[string]string{
		"runtime.g":              "runtime.stack",
		"runtime/pprof.labelMap": "internal/runtime/pprof/label.Set",
	} {
		if obj, _ := original(t, name); fieldsOf(obj)[0].Type().String() != want {
			t.Errorf("%s starts with %v, not a %s", name, fieldsOf(obj)[0], want)
		}
	}
}

func TestConstantsMatchTheirOriginals(t *testing.T) {
	for name, copied := range map[string]int64{"internal/sync.mutexLocked": mutexLocked, "sync.rwmutexMaxReaders": maxReaders, "internal/abi.MapMaxElemBytes": MaxInlineElement} {
		obj, _ := original(t, name)
		if theirs, _ := constant.Int64Val(obj.(*types.Const).Val()); theirs != copied {
			t.Errorf("%s is %d, not %d", name, theirs, copied)
		}
	}
}

func TestNameFlagsMatchTheirOriginals(t *testing.T) {
	for method, want := range map[string]int64{"IsExported": nameExported, "HasTag": nameHasTag, "IsEmbedded": nameEmbedded} {
		if _, pkg := original(t, "internal/abi.Name"); !slices.Contains(shiftsIn(pkg, method), want) {
			t.Errorf("Name.%s does not test the bit %#b", method, want)
		}
	}
	if _, pkg := original(t, "reflect.pkgPath"); !slices.Contains(shiftsIn(pkg, "pkgPath"), nameHasPkgPath) {
		t.Errorf("pkgPath does not test the bit %#b", nameHasPkgPath)
	}
}

// shiftsIn returns the values of the constant expressions, such as 1<<2, in the functions of a name.
func shiftsIn(pkg *packages.Package, function string) (values []int64) {
	for _, file := range pkg.Syntax {
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.FuncDecl); !ok || decl.Name.Name != function {
				continue
			}
			for node := range ast.Preorder(decl) {
				if shift, ok := node.(*ast.BinaryExpr); ok && pkg.TypesInfo.Types[shift].Value != nil {
					value, _ := constant.Int64Val(constant.ToInt(pkg.TypesInfo.Types[shift].Value))
					values = append(values, value)
				}
			}
		}
	}
	return values
}

func TestLinkedFunctionsKeepTheirSignatures(t *testing.T) {
	const (
		aMap  = "(*internal/abi.MapType, *internal/runtime/maps.Map, "
		aType = "(*internal/abi.Type"
	)
	for name, want := range map[string]string{
		"reflect.unsafe_New":                 aType + ") (unsafe.Pointer)",
		"reflect.unsafe_NewArray":            aType + ", int) (unsafe.Pointer)",
		"reflect.typedmemmove":               aType + ", unsafe.Pointer, unsafe.Pointer) ()",
		"reflect.typedslicecopy":             aType + ", internal/unsafeheader.Slice, internal/unsafeheader.Slice) (int)",
		"runtime.growslice":                  "(unsafe.Pointer, int, int, int, *internal/abi.Type) (runtime.slice)",
		"runtime.mapaccess2":                 aMap + "unsafe.Pointer) (unsafe.Pointer, bool)",
		"runtime.mapaccess2_fast64":          aMap + "uint64) (unsafe.Pointer, bool)",
		"runtime.mapaccess2_faststr":         aMap + "string) (unsafe.Pointer, bool)",
		"runtime.mapassign":                  aMap + "unsafe.Pointer) (unsafe.Pointer)",
		"runtime.mapassign_fast64":           aMap + "uint64) (unsafe.Pointer)",
		"runtime.mapassign_faststr":          aMap + "string) (unsafe.Pointer)",
		"runtime.mapdelete":                  aMap + "unsafe.Pointer) ()",
		"runtime.mapiterinit":                aMap + "*runtime.linknameIter) ()",
		"runtime.mapiternext":                "(*runtime.linknameIter) ()",
		"reflect.addReflectOff":              "(unsafe.Pointer) (int32)",
		"reflect.typesByString":              "(string) ([]*internal/abi.Type)",
		"runtime.getitab":                    "(*internal/abi.InterfaceType, *internal/abi.Type, bool) (*internal/abi.ITab)",
		"runtime/pprof.runtime_getProfLabel": "() (unsafe.Pointer)",
		"runtime/pprof.runtime_setProfLabel": "(unsafe.Pointer) ()",
		"database/sql.convertAssign":         "(any, any) (error)",
	} {
		obj, _ := original(t, name)
		signature := obj.(*types.Func).Signature()
		if got := tuple(signature.Params()) + " " + tuple(signature.Results()); got != want {
			t.Errorf("%s is %s, not %s", name, got, want)
		}
	}
}

func tuple(variables *types.Tuple) string {
	var texts []string
	for v := range variables.Variables() {
		t := v.Type()
		if pointer, ok := t.(*types.Pointer); ok {
			t = types.NewPointer(types.Unalias(pointer.Elem()))
		}
		texts = append(texts, t.String())
	}
	return "(" + strings.Join(texts, ", ") + ")"
}

func TestCheckSurvivesAWrongLayout(t *testing.T) {
	var nothing *Type
	err := Check("samples", func() bool { return nothing.Size > 0 })
	if unknown, ok := errors.AsType[*UnknownGoError](err); !ok || unknown.Part != "samples" {
		t.Errorf("got %v", err)
	}
	if err := VerifyLabels(); err != nil || Labels() != nil {
		t.Errorf("VerifyLabels gave %v, and left %v", err, Labels())
	}
}

func TestGoroutinesAndTheirStacks(t *testing.T) {
	if err := VerifyStacks(); err != nil {
		t.Error(err)
	}
}

func TestCallsMapsAndSlices(t *testing.T) {
	if err := errors.Join(VerifyCalls(), VerifyMemory()); err != nil {
		t.Error(err)
	}
}
