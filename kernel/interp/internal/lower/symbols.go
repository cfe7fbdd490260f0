package lower

import (
	"fmt"
	"go/constant"
	"io"
	"os"
	"reflect"
	"strconv"
	"strings"
	"unsafe"

	"github.com/traefik/yaegi/interp"
	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
)

// symbols are the types, constants and functions that one lowered function
// gets from the host.
type symbols struct {
	values map[string]reflect.Value
	names  map[any]string // of the symbols that can be shared
}

// shared returns the name of the symbol with the key, adding it if it is new.
func (s *symbols) shared(key any, prefix string, value func() reflect.Value) string {
	name := s.names[key]
	if name == "" {
		name = s.add(prefix, value())
		s.names[key] = name
	}
	return name
}

func (s *symbols) add(prefix string, value reflect.Value) string {
	name := prefix + strconv.Itoa(len(s.values)+1)
	s.values[name] = value
	return name
}

// host returns the name of a value, or of what a reflect.Value holds.
func (s *symbols) host(value any) string {
	if reflected, ok := value.(reflect.Value); ok {
		return s.add("K", reflected)
	}
	return s.add("K", reflect.ValueOf(value))
}

func (s *symbols) integer(n int) string {
	return s.shared(n, "K", func() reflect.Value { return reflect.ValueOf(n) })
}

func (s *symbols) zero(t reflect.Type) string {
	type zeroOf struct{ reflect.Type }
	return s.shared(zeroOf{t}, "K", func() reflect.Value { return reflect.Zero(t) })
}

func (s *symbols) typeName(t reflect.Type) string {
	if t.PkgPath() == "" && t.Name() != "" {
		return t.Name()
	}
	return s.shared(t, "T", func() reflect.Value { return reflect.Zero(reflect.PointerTo(t)) })
}

// cast gives an unsafe.Pointer the type *t, and panics if it is nil.
func (s *symbols) cast(t reflect.Type, pointer string) string {
	return s.typeName(reflect.PointerTo(t)) + "(" + pointer + ")"
}

// untyped converts any pointer to an unsafe.Pointer.
func (s *symbols) untyped(pointer string) string {
	return s.typeName(reflect.TypeFor[unsafe.Pointer]()) + "(" + pointer + ")"
}

// constantValue returns c in the layout t.
//
// Rule constants: the checker has computed every constant exactly, so yaegi gets
// typed values, and never a literal to round or to fold.
func constantValue(c *ssa.Const, t reflect.Type) reflect.Value {
	if c.Value == nil {
		return reflect.Zero(t)
	}
	v := reflect.New(t).Elem()
	float := func(x constant.Value, bits int) float64 {
		if bits == 32 {
			rounded, _ := constant.Float32Val(constant.ToFloat(x))
			return float64(rounded) + 0 // a constant is never negative zero
		}
		rounded, _ := constant.Float64Val(constant.ToFloat(x))
		return rounded + 0
	}
	switch {
	case v.CanInt():
		v.SetInt(c.Int64())
	case v.CanUint():
		v.SetUint(c.Uint64())
	case v.CanFloat():
		v.SetFloat(float(c.Value, t.Bits()))
	case v.CanComplex():
		v.SetComplex(complex(float(constant.Real(c.Value), t.Bits()/2), float(constant.Imag(c.Value), t.Bits()/2)))
	case t.Kind() == reflect.String:
		v.SetString(constant.StringVal(c.Value))
	case t.Kind() == reflect.Bool:
		v.SetBool(constant.BoolVal(c.Value))
	default: // unsafe.Pointer(uintptr(n))
		*(*uintptr)(v.Addr().UnsafePointer()) = uintptr(c.Uint64())
	}
	return reflect.ValueOf(v.Interface())
}

// compile has yaegi compile the function Run in source. Each function gets an
// interpreter of its own, so that goroutines share no interpreter state, and a
// function that is kept keeps nothing else alive.
func compile(source string, host map[string]reflect.Value) (function reflect.Value, err error) {
	if showsLowered() {
		fmt.Fprintln(os.Stderr, source)
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	interpreter := interp.New(interp.Options{Stdin: strings.NewReader(""), Stdout: io.Discard, Stderr: io.Discard})
	err = interpreter.Use(interp.Exports{
		"host/host":                      host,
		"github.com/traefik/yaegi/yaegi": {"convert": reflect.ValueOf(machine.Convert)},
	})
	if err != nil {
		return reflect.Value{}, err
	}
	if _, err := interpreter.Eval("package main\nimport . \"host\"\n" + source); err != nil {
		return reflect.Value{}, err
	}
	return interpreter.Symbols("main")["main"]["Run"], nil
}
