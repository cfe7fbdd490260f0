package tensor

import (
	"github.com/gonabla/gonabla/internal/eager"
)

// A Device names where tensors are kept and computed, such as "CPU:0" or "GPU:0".
type Device string

// Devices lists the devices that are present, the CPU first.
func Devices() []Device {
	var devices []Device
	for _, name := range eager.DeviceNames() {
		devices = append(devices, Device(name))
	}
	return devices
}

// SetDevice chooses where new tensors go. The default is CPU:0, or what the
// environment variable GONABLA_DEVICE names. "auto" is the best device present.
func SetDevice(d Device) { eager.SetDefaultDevice(eager.Open("SetDevice", string(d))) }

// Sync waits for all queued work, and panics with its error, if it had one.
func Sync() {
	for _, device := range eager.OpenDevices() {
		device.Wait("Sync")
	}
}

// Device returns where the tensor is.
func (x *Tensor) Device() Device { return Device(x.inner("Device").Device().Name()) }

// To returns the tensor's value on a device.
func (x *Tensor) To(d Device) *Tensor {
	device := eager.Open("To", string(d))
	if device == x.inner("To").Device() {
		return x.value()
	}
	return x.do("Transfer", device.Name())
}
