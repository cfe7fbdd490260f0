package eager

import (
	"math/rand/v2"

	_ "github.com/gonabla/gonabla/gpu" // registers the driver, which loads nothing until it is asked
	"github.com/gonabla/gonabla/runtime/backend"
)

// RandomState returns the variable that holds the device's Philox key and counter. A parallel device uses the host's.
func (d *Device) RandomState() *Tensor {
	if d.IsParallel() {
		return Host.RandomState()
	}
	if remote, ok := d.Backend.(Remote); ok {
		return d.remoteRandomState(remote)
	}
	d.randomOnce.Do(func() { d.randomState = d.newRandomState() })
	return d.randomState
}

func (d *Device) newRandomState() *Tensor {
	key := rand.Uint64()
	if chosen := seed.Load(); chosen != nil {
		key = *chosen
	}
	return adoptAsVariable(d.freshRandomState(key))
}

func (d *Device) freshRandomState(key uint64) *Tensor {
	return FromHost("Seed", d, backend.Spec{DType: backend.Uint64, Shape: backend.Shape{2}}, []uint64{key, 0})
}

// Seed restarts the random numbers of every device.
func Seed(key uint64) {
	seed.Store(&key)
	for _, d := range OpenDevices() {
		if remote, ok := d.Backend.(Remote); ok {
			d.seedRemote(remote, key)
		} else {
			d.seed(key)
		}
	}
}

func (d *Device) seed(key uint64) {
	ApplyAll(backend.NewOp("Assign"), d.RandomState(), d.freshRandomState(key))
}
