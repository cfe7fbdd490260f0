// Package rng keeps each device's random number generator: a variable with a Philox key and
// counter, which random ops take as an input and update. Being a variable, it can be traced and saved.
package rng

import (
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/arena"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/paralleldevice"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

var (
	generators sync.Map // a *generator by *devices.Device
	seed       atomic.Pointer[uint64]

	// SeedChosen is set once the program has called tensor.Seed. The seed that the ranks of a job share does not count.
	SeedChosen atomic.Bool
)

type generator struct {
	mu    sync.Mutex
	state atomic.Pointer[eager.Tensor]
	epoch uint64 // of a remote device, whose state is made again when its worker has lost it
}

// Owner returns the device whose generator d uses: the host for a parallel device, or else d.
func Owner(d *devices.Device) *devices.Device {
	if d.IsParallel() {
		return devices.Host
	}
	return d
}

// State returns the variable that holds the key and the counter of a device's generator.
func State(d *devices.Device) *eager.Tensor {
	d = Owner(d)
	entry, ok := generators.Load(d)
	if !ok {
		entry, _ = generators.LoadOrStore(d, new(generator))
	}
	g := entry.(*generator)
	remote, isRemote := d.Backend.(devices.Remote)
	if state := g.state.Load(); state != nil && !isRemote {
		return state
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.state.Load() == nil || isRemote && (g.epoch != remote.Epoch() || g.epoch == 0) {
		key := rand.Uint64()
		if chosen := seed.Load(); chosen != nil {
			key = *chosen
		}
		if g.state.Store(start(d, key).AsVariable()); isRemote {
			g.epoch = remote.Epoch()
		}
	}
	return g.state.Load()
}

func start(d *devices.Device, key uint64) *eager.Tensor {
	return eager.FromHost("Seed", d, backend.Spec{DType: backend.Uint64, Shape: backend.Shape{2}}, []uint64{key, 0})
}

// Seed restarts the generator of every device. A worker that is down gets its seed when it is next used.
func Seed(key uint64) {
	seed.Store(&key)
	for _, d := range devices.Opened() {
		remote, isRemote := d.Backend.(devices.Remote)
		if isRemote && remote.Epoch() == 0 {
			continue
		}
		err := devices.Try(func() { eager.ApplyAll(backend.NewOp("Assign"), State(d), start(d, key)) })
		if isRemote && status.CodeOf(err) == status.Unavailable {
			generators.Delete(d)
		} else {
			devices.Check("Seed", err)
		}
	}
}

// Sample runs a random op for a device. All the components of a parallel device get the
// host's sample, so a model that is made there starts alike in each.
func Sample(d *devices.Device, op backend.Op) *eager.Tensor {
	if !d.IsParallel() {
		return eager.Apply(op, State(d))
	}
	return arena.Scratch(func() *eager.Tensor {
		return eager.Apply(backend.NewOp("Transfer", d.Name()), Sample(devices.Host, op))
	})
}

// SampleLike runs a random op that has the attributes shape and dtype, for the shape and the
// device of t. Each component of a parallel tensor gets different numbers, as dropout needs.
func SampleLike(t *eager.Tensor, primitive string, dtype backend.DType) *eager.Tensor {
	if !t.Device().IsParallel() {
		return Sample(t.Device(), backend.NewOp(primitive, []int(t.Spec().Shape), dtype))
	}
	return arena.Scratch(func() *eager.Tensor { return sampleEach(t.Device(), t, primitive, dtype) })
}

// sampleEach seeds a generator for each component from the host's, so a seed or a checkpoint of that one holds for all.
func sampleEach(d *devices.Device, like *eager.Tensor, primitive string, dtype backend.DType) (sample *eager.Tensor) {
	if !d.IsParallel() {
		devices.On(d, func() {
			key := eager.Apply(backend.NewOp("Transfer", d.Name()), Sample(devices.Host, backend.NewOp("RandomInt", []int{2}, math.MaxInt)))
			state := eager.NewVariable(primitive, eager.Apply(backend.Lookup("Cast").In(backend.Uint64), key))
			sample = eager.Apply(backend.NewOp(primitive, []int(like.Spec().Shape), dtype), state)
		})
		return sample
	}
	samples, parts := make([]*eager.Tensor, len(d.Components())), like.Parts(primitive)
	for i, component := range d.Components() {
		if parts != nil {
			like = parts[i]
		}
		samples[i] = sampleEach(component, like, primitive, dtype)
	}
	return paralleldevice.Pack(d, samples)
}
