// Package parallel makes one device of many, local or remote.
//
// A tensor on a parallel [Device] has one component on each of them, and an op runs on
// all the components at once. Variables, tapes, layers, optimisers and compiled functions
// work as they do anywhere. Components meet only in [AllReduce], [Broadcast] and [Gather].
//
// Go numbers and ordinary tensors are copied to every component. A parallel tensor can be
// read, or copied elsewhere, only while its components are equal; else use [Unpack].
// A gradient is that of the sum of the target's components.
package parallel

import (
	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/paralleldevice"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Device returns the device over the given ones, which may repeat and may be parallel
// themselves. Its name lists them, as in "Parallel(CPU:0,CPU:1)", and is all that defines it.
func Device(components ...tensor.Device) tensor.Device {
	names := lists.Map(components, func(d tensor.Device) string { return string(d) })
	return tensor.Device(paralleldevice.New("Device", names).Name())
}

// Components returns the devices under a parallel one, and nil for any other.
func Components(d tensor.Device) (components []tensor.Device) {
	for _, component := range devices.Open("Components", string(d)).Components() {
		components = append(components, tensor.Device(component.Name()))
	}
	return components
}

// Pack returns the tensor on d that has these components, each copied to its device
// if it is elsewhere. They must have one dtype, but may differ in shape.
func Pack(d tensor.Device, components ...*tensor.Tensor) *tensor.Tensor {
	needTensors("Pack", components...)
	return raw.Public(paralleldevice.Pack(parallelDevice("Pack", d), raw.Inners(components)))
}

// Unpack returns a parallel tensor's components, each on its own device.
func Unpack(x *tensor.Tensor) []*tensor.Tensor {
	needParallel("Unpack", x)
	return raw.Publics(paralleldevice.Unpack(raw.Inner(x)))
}

// Replicate returns the tensor on d whose every component is x, as x.To(d) does.
// The gradient of x is the sum of the components'.
func Replicate(d tensor.Device, x *tensor.Tensor) *tensor.Tensor {
	if needTensors("Replicate", x); raw.Inner(x).Device() == parallelDevice("Replicate", d) {
		raw.Failf("Replicate", "the tensor is on %s already; to give all its components the value of one, use Broadcast", d)
	}
	return x.To(d)
}

func parallelDevice(op string, d tensor.Device) *devices.Device {
	device := devices.Open(op, string(d))
	if !device.IsParallel() {
		raw.Failf(op, "%s is no parallel device; make one with parallel.Device", d)
	}
	return device
}

func needTensors(op string, xs ...*tensor.Tensor) {
	raw.Need(op, xs...)
	for _, x := range xs {
		if raw.Inner(x).Spec().DType == 0 {
			raw.Failf(op, "a zero Tensor holds nothing; make one with tensor.Of or tensor.Zeros")
		}
	}
}

func needParallel(op string, x *tensor.Tensor) {
	if needTensors(op, x); !raw.Inner(x).Device().IsParallel() {
		raw.Failf(op, "this %v is on %s, which is no parallel device; use Pack or Replicate", raw.Inner(x).Spec(), x.Device())
	}
}
