package arena_test

import (
	"testing"

	"github.com/gonabla/gonabla/internal/core/arena"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func double(x *eager.Tensor) *eager.Tensor { return (*eager.Tensor)((*tensor.Tensor)(x).Mul(2)) }

func TestScratchFreesAllButItsResult(t *testing.T) {
	x := (*eager.Tensor)(tensor.Of([]float32{1, 2}))
	var passing, retained, inner, users *eager.Tensor
	result := arena.Scratch(func() *eager.Tensor {
		passing, retained = double(x), double(x)
		retained.Retain()
		inner = arena.Scratch(func() *eager.Tensor { return double(x) })
		if !inner.Held() {
			t.Error("the inner arena freed its result")
		}
		arena.Suspend(func() { users = double(x) })
		return double(passing)
	})
	if passing.Held() || inner.Held() || !retained.Held() || !users.Held() || !result.Held() || !x.Held() {
		t.Error("held are:", passing.Held(), inner.Held(), retained.Held(), users.Held(), result.Held(), x.Held())
	}
}

func TestAnArenaLeavesOtherHandlersOpen(t *testing.T) {
	defer scope.Restore(scope.Current())
	a, other := arena.New(), new(scope.Lasting)
	scope.Push(other)
	a.Close()
	arena.New().Close()
	if handlers := scope.Current().Handlers; len(handlers) != 1 || handlers[0] != other {
		t.Error("the handlers are", handlers)
	}
}
