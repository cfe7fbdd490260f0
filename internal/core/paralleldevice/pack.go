package paralleldevice

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/arena"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/packed"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

var packDef, unpackDef = backend.Lookup("Pack"), backend.Lookup("Unpack")

// Pack returns the tensor of a parallel device that has these components, each copied to its device if need be.
func Pack(device *devices.Device, parts []*eager.Tensor) *eager.Tensor {
	return eager.Apply(packOn(device), parts...)
}

func packOn(device *devices.Device) backend.Op { return backend.NewOp("Pack", device.Name()) }

// Unpack returns the components of a tensor of a parallel device.
func Unpack(t *eager.Tensor) []*eager.Tensor {
	var shapes []int
	for _, part := range t.Parts("Unpack") {
		shapes = append(append(shapes, len(part.Spec().Shape)), part.Spec().Shape...)
	}
	device := t.Device()
	return eager.ApplyAll(backend.NewOp("Unpack", device.Name(), len(device.Components()), shapes), t)
}

// Leaves is Unpack that goes on into nested components. Any other tensor is its own leaf.
func Leaves(t *eager.Tensor) (leaves []*eager.Tensor) {
	if variables := packed.Components(t); variables != nil {
		return slices.Clone(variables)
	}
	if !t.Device().IsParallel() {
		return []*eager.Tensor{t}
	}
	for _, part := range Unpack(t) {
		leaves = append(leaves, Leaves(part)...)
	}
	return leaves
}

// Combine folds a tensor's leaves with an elementwise op, in order, on the device of the first.
func Combine(t *eager.Tensor, op string) *eager.Tensor {
	return arena.Scratch(func() *eager.Tensor {
		leaves := Leaves(t)
		total, device := leaves[0], leaves[0].Device()
		devices.On(device, func() {
			for _, leaf := range leaves[1:] {
				if leaf.Device() != device {
					leaf = eager.Apply(transferTo(device), leaf)
				}
				total = eager.Apply(backend.Lookup(op).In(t.Spec().DType), total, leaf)
			}
		})
		return total
	})
}

func transferTo(device *devices.Device) backend.Op { return backend.NewOp("Transfer", device.Name()) }

// runPack carries out a Pack. Its result shares the memory of the components that allow it.
func runPack(c *eager.Call, spec backend.Spec) {
	device, b := c.ParallelDevice(), new(bundle)
	uneven := slices.ContainsFunc(spec.Shape, func(length int) bool { return length < 0 })
	for i, in := range c.Inputs {
		needOn("Pack", in, device.Components()[i])
		if in.Owner() == nil && !in.IsForeign() && (uneven || in.Layout().Strides == nil && !devices.IsLiteral(in.View().Buffer)) {
			b.parts = append(b.parts, in.Alias())
		} else {
			b.parts = append(b.parts, in.Copy("Pack"))
		}
	}
	c.Outputs = append(c.Outputs, eager.New(device, backend.View{Spec: spec, Buffer: b}))
}

// needOn checks what placeInputs ensures, since a replay does not pass that stage.
func needOn(op string, t *eager.Tensor, device *devices.Device) {
	if t.Device() != device {
		panic(status.Errorf(status.FailedPrecondition, op, "a tensor is on %s, which is not, or no longer, the %s that is needed", t.Device().Name(), device.Name()))
	}
}

// HasComponents reports whether a tensor is parallel or packed, and so is shown by its Components.
func HasComponents(t *eager.Tensor) bool {
	return t.Device().IsParallel() || packed.Components(t) != nil
}

// Components is Unpack that no handler sees. The caller has a reference to each result.
func Components(op string, t *eager.Tensor) (parts []*eager.Tensor) {
	if variables := packed.Components(t); variables != nil {
		return slices.Clone(variables)
	}
	t = t.Value(op)
	parts = make([]*eager.Tensor, len(t.Device().Components()))
	t.Borrow(func(view backend.View) {
		for i, d := range t.Device().Components() {
			switch b, ok := view.Buffer.(*bundle); {
			case !ok: // a literal
				parts[i] = eager.New(d, view)
			case t.Uneven():
				parts[i] = b.parts[i].Alias()
			default:
				parts[i] = b.parts[i].AliasAs(componentView(view, i))
			}
			if t.Owner() != nil {
				parts[i] = detach(op, parts[i])
			}
		}
	})
	return parts
}

// detach replaces a component of a variable, whose buffer will change, by a copy. One that
// was lost with its worker stays as it is, and fails when it is used, so that the others can be had.
func detach(op string, t *eager.Tensor) (copied *eager.Tensor) {
	err := devices.Try(func() { copied = t.Copy(op) })
	if code := status.CodeOf(err); t.Device().IsRemote() && (code == status.Unavailable || code == status.Aborted) {
		return t
	}
	t.Release()
	devices.Check(op, err)
	return copied
}
