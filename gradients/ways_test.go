package gradients_test

import (
	"reflect"
	"testing"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/graph"
)

// A way is a test that runs its functions either eagerly or traced.
type way struct {
	*testing.T
	traced bool
}

func bothWays(t *testing.T, test func(t *testing.T, w way)) {
	t.Run("eager", func(t *testing.T) { test(t, way{t, false}) })
	t.Run("traced", func(t *testing.T) { test(t, way{t, true}) })
}

// in returns f as it runs in a way. The test fails if f, compiled, falls back on running eagerly.
func in[F any](w way, f F) F {
	if !w.traced {
		return f
	}
	original := reflect.ValueOf(f)
	return graph.Compile(reflect.MakeFunc(original.Type(), func(arguments []reflect.Value) []reflect.Value {
		if scope.Tracing() == nil {
			w.Error("the function ran eagerly")
		}
		return original.Call(arguments)
	}).Interface().(F))
}

// run returns what f gives in a way.
func (w way) run(f func() []T) []T { return in(w, f)() }
