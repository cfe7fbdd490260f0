package machine

import (
	"fmt"
	"io"
	"reflect"
	"strings"
	"unsafe"
)

// overridePrinting is Override for the functions of package fmt.
func overridePrinting(name string) any {
	switch name {
	case "fmt.Print":
		return func(v ...any) (int, error) { return fmt.Print(printable(v)...) }
	case "fmt.Println":
		return func(v ...any) (int, error) { return fmt.Println(printable(v)...) }
	case "fmt.Printf":
		return func(format string, v ...any) (int, error) { return fmt.Printf(format, formattable(format, v)...) }
	case "fmt.Sprint":
		return func(v ...any) string { return fmt.Sprint(printable(v)...) }
	case "fmt.Sprintln":
		return func(v ...any) string { return fmt.Sprintln(printable(v)...) }
	case "fmt.Sprintf":
		return func(format string, v ...any) string { return fmt.Sprintf(format, formattable(format, v)...) }
	case "fmt.Fprint":
		return func(w io.Writer, v ...any) (int, error) { return fmt.Fprint(w, printable(v)...) }
	case "fmt.Fprintln":
		return func(w io.Writer, v ...any) (int, error) { return fmt.Fprintln(w, printable(v)...) }
	case "fmt.Fprintf":
		return func(w io.Writer, format string, v ...any) (int, error) {
			return fmt.Fprintf(w, format, formattable(format, v)...)
		}
	case "fmt.Errorf":
		return func(format string, v ...any) error { return fmt.Errorf(format, formattable(format, v)...) }
	}
	return nil
}

// formattable is printable, unless a verb might ask for only a type or an address.
func formattable(format string, values []any) []any {
	for _, verb := range strings.Split(format, "%")[1:] {
		if verb = strings.TrimLeft(verb, "+-# .*[]0123456789"); strings.HasPrefix(verb, "T") || strings.HasPrefix(verb, "p") {
			return values
		}
	}
	return printable(values)
}

// printable returns its values, and panics if printing one would never end.
func printable(values []any) []any {
	for _, value := range values {
		if ContainsItself(value) {
			panic(runtimeError(fmt.Sprintf("cannot print a %T that contains itself", value)))
		}
	}
	return values
}

// ContainsItself reports whether fmt would follow a value round a cycle of maps
// and slices, until its stack overflowed and the process ended.
func ContainsItself(value any) bool {
	v := reflect.ValueOf(value)
	if v.Kind() == reflect.Pointer && !printsItself(v) { // fmt follows only the outermost
		v = v.Elem()
	}
	return cycleFinder{}.finds(v)
}

// A cycleFinder holds the maps and slices that lead to a value.
type cycleFinder map[reference]bool

type reference struct {
	address unsafe.Pointer
	length  int
	t       reflect.Type
}

func printsItself(v reflect.Value) bool {
	t := v.Type()
	return t.NumMethod() > 0 && v.CanInterface() && (t.Implements(reflect.TypeFor[fmt.Stringer]()) ||
		t.Implements(reflect.TypeFor[error]()) || t.Implements(reflect.TypeFor[fmt.Formatter]()))
}

func mayHoldReferences(kind reflect.Kind) bool {
	return kind == reflect.Interface || kind == reflect.Struct || kind == reflect.Array || kind == reflect.Slice || kind == reflect.Map
}

func (open cycleFinder) finds(v reflect.Value) bool {
	if !mayHoldReferences(v.Kind()) || printsItself(v) {
		return false
	}
	switch v.Kind() {
	case reflect.Interface:
		return open.finds(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if open.finds(v.Field(i)) {
				return true
			}
		}
		return false
	}
	if !mayHoldReferences(v.Type().Elem().Kind()) || v.Len() == 0 {
		return false
	}
	if v.Kind() != reflect.Array {
		self := reference{v.UnsafePointer(), v.Len(), v.Type()}
		if open[self] {
			return true
		}
		open[self] = true
		defer delete(open, self)
	}
	for _, element := range v.Seq2() {
		if open.finds(element) {
			return true
		}
	}
	return false
}
