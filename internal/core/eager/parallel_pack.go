package eager

import (
	"slices"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

var packDef, unpackDef = backend.Lookup("Pack"), backend.Lookup("Unpack")

// Pack returns the tensor of a parallel device that has these components, each copied to its device if need be.
func Pack(device *Device, parts []*Tensor) *Tensor { return pack(device, parts, false) }

func pack(device *Device, parts []*Tensor, claimed bool) *Tensor {
	return dispatchOne(backend.NewOp("Pack", device.Name()), claimed, parts...)
}

// dispatchOne runs an op that has one output. If that is claimed, no arena takes it.
func dispatchOne(op backend.Op, claimed bool, inputs ...*Tensor) *Tensor {
	c := dispatch(op, inputs, claimed, nil)
	defer c.recycle()
	return c.Outputs[0]
}

// Unpack returns the components of a tensor of a parallel device.
func Unpack(t *Tensor) []*Tensor {
	var shapes []int
	for _, part := range t.unevenParts("Unpack") {
		shapes = append(append(shapes, len(part.spec.Shape)), part.spec.Shape...)
	}
	device := t.Device()
	return ApplyAll(backend.NewOp("Unpack", device.Name(), len(device.Components()), shapes), t)
}

// Leaves is Unpack that goes on into nested components. Any other tensor is its own leaf.
func Leaves(t *Tensor) (leaves []*Tensor) {
	if packed := t.Packed(); packed != nil {
		return slices.Clone(packed)
	}
	if !t.Device().IsParallel() {
		return []*Tensor{t}
	}
	for _, part := range Unpack(t) {
		leaves = append(leaves, Leaves(part)...)
	}
	return leaves
}

// Combine folds a tensor's leaves with an elementwise op, in order, on the device of the first.
func Combine(t *Tensor, op string) *Tensor {
	return Scratch(func() *Tensor {
		leaves := Leaves(t)
		total, device := leaves[0], leaves[0].Device()
		OnDevice(device, func() {
			for _, leaf := range leaves[1:] {
				if leaf.Device() != device {
					leaf = Apply(transferTo(device), leaf)
				}
				total = Apply(backend.Lookup(op).In(t.spec.DType), total, leaf)
			}
		})
		return total
	})
}

func transferTo(device *Device) backend.Op { return backend.NewOp("Transfer", device.Name()) }

// namedDevice returns the parallel device that a Pack or an Unpack names.
func (c *Call) namedDevice() *Device {
	op := c.Op.Name()
	device, count := Open(op, c.Op.Attr("device").(string)), len(c.Inputs)
	if c.Op.Def() == unpackDef {
		count = c.Op.Int("count")
	}
	switch want := len(device.Components()); {
	case want == 0:
		panic(status.Errorf(status.InvalidArgument, op, "%s is no parallel device; make one with parallel.Device", device.Name()))
	case want != count:
		panic(status.Errorf(status.InvalidArgument, op, "%s has %d components, not %d", device.Name(), want, count))
	}
	return device
}

// runPack carries out a Pack. Its result shares the memory of the components that allow it.
func (c *Call) runPack(spec backend.Spec) {
	device, b := c.namedDevice(), new(bundle)
	for i, in := range c.Inputs {
		needOn("Pack", in, device.Components()[i])
		if in.guard() == nil && !in.IsForeign() && (uneven(spec.Shape) || in.strides == nil && !isLiteral(in.storage.buffer)) {
			b.parts = append(b.parts, in.Alias())
		} else {
			b.parts = append(b.parts, in.copied("Pack"))
		}
	}
	c.Outputs = append(c.Outputs, New(device, spec, b))
}

// needOn guards a replay against a tensor that dispatch would have moved.
func needOn(op string, t *Tensor, device *Device) {
	if t.Device() != device {
		panic(status.Errorf(status.FailedPrecondition, op, "a tensor is on %s, which is not, or no longer, the %s that is needed", t.Device().Name(), device.Name()))
	}
}

// Components is Unpack that no handler sees. The caller holds the results.
func (t *Tensor) Components(op string) []*Tensor {
	if packed := t.Packed(); packed != nil {
		return slices.Clone(packed)
	}
	t = t.Value(op)
	owner := t.guard()
	if owner != nil {
		owner.mu.RLock()
		defer owner.mu.RUnlock()
	}
	components, buffer := t.Device().Components(), t.view().Buffer
	parts := make([]*Tensor, len(components))
	for i, d := range components {
		switch b, ok := buffer.(*bundle); {
		case !ok: // a literal
			parts[i] = New(d, t.spec, buffer)
			parts[i].strides = t.strides
		case t.Uneven():
			parts[i] = b.parts[i].Alias()
		default:
			parts[i] = b.parts[i].Alias()
			parts[i].spec, parts[i].strides, parts[i].offset = t.spec, t.strides, parts[i].offset+t.offset
		}
		if owner != nil {
			parts[i] = parts[i].detached(op)
		}
	}
	return parts
}

// detached replaces a component of a variable, whose buffer will change, by a copy. One that
// was lost with its worker stays as it is, and fails when it is used, so that the others can be had.
func (t *Tensor) detached(op string) (copied *Tensor) {
	err := try(func() { copied = t.copied(op) })
	if code := status.CodeOf(err); t.Device().IsRemote() && (code == status.Unavailable || code == status.Aborted) {
		return t
	}
	t.Release()
	check(op, err)
	return copied
}

// Uneven reports whether the tensor is parallel, with components that differ in shape.
// Its own shape then has negative lengths, as the op Pack describes.
func (t *Tensor) Uneven() bool { return parallelUsed.Load() && uneven(t.spec.Shape) }

func uneven(shape backend.Shape) bool {
	return slices.ContainsFunc(shape, func(n int) bool { return n < 0 })
}

// unevenParts returns tensors with the shapes of an uneven tensor's components, and nil for any other.
func (t *Tensor) unevenParts(op string) []*Tensor {
	if !t.Uneven() {
		return nil
	}
	if b, ok := t.Resolved().storage.buffer.(*bundle); ok {
		return b.parts
	}
	parts := t.storage.buffer.(*symbol).parts
	if parts == nil {
		panic(status.Errorf(status.Unimplemented, op, "components that differ in shape cannot pass through a traced branch or loop; unpack them first"))
	}
	return parts
}

// TakeComponentShapes gives a symbol's components the shapes of those of a tensor that it stands for.
func (t *Tensor) TakeComponentShapes(like *Tensor) {
	if t.Uneven() {
		t.storage.buffer.(*symbol).parts = like.unevenParts("Compile")
	}
}

// ComponentShapes returns the shapes of an uneven tensor's components, going on into those that are uneven themselves.
func (t *Tensor) ComponentShapes(op string) (shapes []backend.Shape) {
	for _, part := range t.unevenParts(op) {
		shapes = append(append(shapes, part.spec.Shape), part.ComponentShapes(op)...)
	}
	return shapes
}

// NeedEven panics in the name of op if the tensor's components differ in shape.
func (t *Tensor) NeedEven(op string) {
	if t.Uneven() {
		panic(status.Errorf(status.Unimplemented, op,
			"needs one shape, but the components on %s have the shapes %v; use parallel.Unpack or Gather", t.Device().Name(), t.ComponentShapes(op)))
	}
}
