package packed_test

import (
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/core/packed"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func pack(variables ...*tensor.Tensor) *tensor.Tensor {
	return raw.Public(packed.New("PackVariables", raw.Inners(variables)))
}

func TestAnOpTakesTheVariableOnItsDevice(t *testing.T) {
	first, second := tensor.Variable(tensor.Full(1.0)), tensor.Variable(tensor.Full(2.0).To("CPU:1"))
	both := pack(first, second)
	tensor.OnDevice("CPU:1", func() { both.AssignAdd(both.Mul(10)) })
	if first.Item() != 1 || second.Item() != 22 || both.Item() != 1 {
		t.Error("the variables are", first, second)
	}
	for want, f := range map[string]func(){
		"no component on CPU:2": func() { tensor.OnDevice("CPU:2", func() { both.Neg() }) },
		"two of the variables":  func() { pack(first, first) },
		"not a variable":        func() { pack(tensor.Ones(1)) },
		"same dtype and shape":  func() { pack(second, tensor.Variable(tensor.Ones(2))) },
	} {
		if err := tensor.Try(f); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
