package tensor_test

import (
	"os"
	"testing"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type T = *tensor.Tensor

var (
	compare       = torchtest.Compare
	compareValues = torchtest.CompareValues
	randn         = tensor.Randn
)

func TestMain(m *testing.M) {
	alloc.Poison.Store(true)
	tensor.Seed(1)
	os.Exit(m.Run())
}

func floats(values ...float32) T { return tensor.Of(values) }

func complexes(shape ...int) T { return tensor.Complex(randn(shape...), randn(shape...)) }
