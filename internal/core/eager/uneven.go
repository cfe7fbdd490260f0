package eager

import (
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// Uneven reports whether the tensor is parallel, with components that differ in shape, as the
// shares of a batch of 5 rows on two devices do. Its own shape then has negative lengths.
func (t *Tensor) Uneven() bool {
	for _, length := range t.spec.Shape {
		if length < 0 && !dims.IsOpen(length) {
			return t.Device().IsParallel()
		}
	}
	return false
}

// NeedEven panics if the tensor is Uneven.
func (t *Tensor) NeedEven(op string) {
	if t.Uneven() {
		panic(t.unevenError(op))
	}
}

func (t *Tensor) unevenError(op string) error {
	return status.Errorf(status.Unimplemented, op,
		"needs one shape, but the components on %s have the shapes %v; use parallel.Unpack or Gather", t.Device().Name(), t.partShapes(op))
}

func (t *Tensor) partShapes(op string) (shapes []backend.Shape) {
	for _, part := range t.Parts(op) {
		shapes = append(append(shapes, part.spec.Shape), part.partShapes(op)...)
	}
	return shapes
}

// Parts returns tensors with the shapes of an Uneven tensor's components, and nil for any other.
func (t *Tensor) Parts(op string) []*Tensor {
	if !t.Uneven() {
		return nil
	}
	if bundle, ok := t.Resolved().storage.buffer.(interface{ Parts() []*Tensor }); ok {
		return bundle.Parts()
	}
	if t.symbol().parts == nil {
		panic(status.Errorf(status.Unimplemented, op, "components that differ in shape cannot pass through a traced branch or loop; unpack them first"))
	}
	return t.symbol().parts
}

// SetParts gives a new symbol its Parts, if it is Uneven.
func (t *Tensor) SetParts(parts []*Tensor) {
	if t.Uneven() {
		t.symbol().parts = parts
	}
}
