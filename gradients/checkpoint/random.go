package checkpoint

import (
	"strings"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rng"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// randomState is where the devices are in their random numbers.
type randomState struct {
	// Default names the default device.
	Default string `json:"default"`
	// Streams has a Philox key and counter for each device.
	Streams map[string][2]uint64 `json:"streams"`
}

// drawingDevices returns the devices whose random numbers training may use.
// A remote one counts only if it is the default or has some of the variables.
func (p *parts) drawingDevices() map[string]*devices.Device {
	found := map[string]*devices.Device{rng.Owner(p.device).Name(): rng.Owner(p.device)}
	for _, device := range devices.Opened() {
		if name := device.Name(); strings.HasPrefix(name, "CPU:") || strings.HasPrefix(name, "GPU:") {
			found[name] = device
		}
	}
	for _, variable := range p.variables {
		device := rng.Owner(raw.Inner(variable).Device())
		found[device.Name()] = device
	}
	return found
}

func (p *parts) randomState() randomState {
	state := randomState{Default: rng.Owner(p.device).Name(), Streams: map[string][2]uint64{}}
	for name, device := range p.drawingDevices() {
		state.Streams[name] = [2]uint64(rng.State(device).Read("", nil).([]uint64))
	}
	return state
}

// addRandom adds the devices' generators to variables, and their saved states to values. The
// default device, and any that is new, goes on from where the saved default was.
func (p *parts) addRandom(r randomState, variables named.Variables, values map[string]*tensor.Tensor) {
	for name := range r.Streams {
		if strings.HasPrefix(name, "CPU:") {
			devices.Open("", name) // or it would start afresh when it is first used
		}
	}
	for name, device := range p.drawingDevices() {
		stream, saved := r.Streams[name]
		if !saved || device == rng.Owner(p.device) {
			stream = r.Streams[r.Default]
		}
		key := "/random/" + name
		variables[key], values[key] = raw.Public(rng.State(device)), tensor.Of(stream[:])
	}
}
