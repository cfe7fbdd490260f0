package named

// A variable remembers the model in which nn.Params found it, so that an optimiser, which
// is given only a list, can look there again. The reference is weak: one weight keeps no model alive.

import (
	"iter"
	"reflect"
	"unsafe"
	"weak"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// NoteModel records the outermost pointer or map around the variable at a place,
// unless the variable is known to lie deeper in another, as it does in the whole of which this is a part.
func NoteModel(at *walk.Place) {
	var root *walk.Place
	depth := 0
	for p, steps := at.Parent, 1; p != nil; p, steps = p.Parent, steps+1 {
		if p.Kind() == reflect.Pointer || p.Kind() == reflect.Map {
			root, depth = p, steps
		}
	}
	if root == nil {
		return
	}
	v, address := raw.Inner(at.Tensor()).Variable(), (*byte)(root.UnsafePointer())
	if old := v.Model.Load(); old != nil {
		if known := old.Address.Value(); known != nil && (old.Depth > depth || known == address && old.Type == root.Type()) {
			return
		}
	}
	v.Model.Store(&eager.Model{Address: weak.Make(address), Type: root.Type(), Depth: depth})
}

// InModel yields the variables that a model has now, with their paths. One that was collected has none.
func InModel(model *eager.Model) iter.Seq2[string, *tensor.Tensor] {
	return func(yield func(string, *tensor.Tensor) bool) {
		address, more := model.Address.Value(), true
		walk.Model(walk.Node{Value: reflect.NewAt(model.Type, unsafe.Pointer(&address)).Elem()}, func(at *walk.Place) bool {
			if x := at.Tensor(); more && x != nil && x.IsVariable() {
				more = yield(at.Path, x)
			}
			return more
		})
	}
}
