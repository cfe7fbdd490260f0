package raw_test

import (
	"testing"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestBothFormsAreOneTensor(t *testing.T) {
	xs := []*tensor.Tensor{tensor.Of([]int{1, 2}), nil}
	inners := raw.Inners(xs)
	inners[1] = raw.Inner(raw.Apply(backend.NewOp("Sum", []int{0}), xs[0]))
	if xs[1].Item() != 3 || raw.Publics(inners)[0] != xs[0] || len(raw.Inners(nil)) != 0 {
		t.Error("got", xs)
	}
	if raw.Release(xs[1], nil); inners[1].Held() || !inners[0].Held() {
		t.Error("Release freed the wrong tensor")
	}
}

func TestANilTensorIsRefusedInTheCallersName(t *testing.T) {
	err := raw.Try(func() { raw.Need("Caller", tensor.Ones(1), nil) })
	if status.CodeOf(err) != status.InvalidArgument || err.Error() != "Caller: a tensor is nil" {
		t.Error("got", err)
	}
}
