package machine

import (
	"fmt"
	"os"
	"reflect"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// Print returns the helper for the built-in print, or println if asLine is set.
func Print(helper reflect.Type, asLine bool) reflect.Value {
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		texts := make([]string, len(operands))
		for i, operand := range operands {
			texts[i] = printed(operand)
		}
		if asLine {
			fmt.Fprintln(os.Stderr, strings.Join(texts, " "))
		} else {
			fmt.Fprint(os.Stderr, strings.Join(texts, ""))
		}
		return nil
	})
}

func printed(v reflect.Value) string {
	switch value := v.Interface().(type) {
	case rtype.Interface:
		return fmt.Sprintf("(%p,%p)", value.Table, value.Data)
	default:
		if v.Kind() == reflect.Slice {
			return fmt.Sprintf("[%d/%d]%p", v.Len(), v.Cap(), value)
		}
		if v.Kind() == reflect.UnsafePointer {
			return fmt.Sprintf("%p", value)
		}
		return fmt.Sprint(value)
	}
}
