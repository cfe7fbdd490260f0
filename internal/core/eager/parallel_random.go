package eager

import (
	"math"

	"github.com/gonabla/gonabla/runtime/backend"
)

// Generator returns the device whose random numbers this one uses: the host for a parallel device, or else itself.
func (d *Device) Generator() *Device {
	if d.IsParallel() {
		return Host
	}
	return d
}

// Draw runs a random op for a device. A parallel device has no generator of its own: all
// its components get the host's draw, so a model that is made there starts alike in each.
func (d *Device) Draw(op backend.Op) *Tensor {
	if !d.IsParallel() {
		return Apply(op, d.RandomState())
	}
	return Scratch(func() *Tensor { return Apply(transferTo(d), Host.Draw(op)) })
}

// DrawLike runs a random op with the attributes shape and dtype, for the shape and the
// device of t. Each component of a parallel tensor gets a draw of its own.
func DrawLike(t *Tensor, primitive string, dtype backend.DType) *Tensor {
	if !t.Device().IsParallel() {
		return t.Device().Draw(backend.NewOp(primitive, []int(t.spec.Shape), dtype))
	}
	// Its generator begins where the host's says, so a seed or a checkpoint of that one holds for all.
	var draw func(device *Device, t *Tensor) *Tensor
	draw = func(device *Device, t *Tensor) (drawn *Tensor) {
		if !device.IsParallel() {
			OnDevice(device, func() {
				start := Host.Draw(backend.NewOp("RandomInt", []int{2}, math.MaxInt))
				state := NewVariable(primitive, Apply(castDef.In(backend.Uint64), Apply(transferTo(device), start)))
				drawn = Apply(backend.NewOp(primitive, []int(t.spec.Shape), dtype), state)
			})
			return drawn
		}
		parts, models := make([]*Tensor, len(device.Components())), t.unevenParts(primitive)
		for i, component := range device.Components() {
			if models != nil {
				t = models[i]
			}
			parts[i] = draw(component, t)
		}
		return Pack(device, parts)
	}
	return Scratch(func() *Tensor { return draw(t.Device(), t) })
}
