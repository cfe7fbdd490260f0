package rng_test

import (
	"slices"
	"testing"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rng"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func draw(d *devices.Device) []float32 {
	return raw.Public(rng.Sample(d, backend.NewOp("RandomUniform", []int{4}, backend.Float32))).Float32s()
}

func TestASeedRestartsEveryDevicesGenerator(t *testing.T) {
	rng.Seed(7)
	first, second := draw(devices.Host), draw(devices.Host)
	if late := draw(devices.Open("test", "CPU:9")); slices.Equal(first, second) || !slices.Equal(first, late) {
		t.Error("the samples are", first, second, late)
	}
	if rng.Seed(7); !slices.Equal(draw(devices.Host), first) {
		t.Error("the seed did not restart the generator")
	}
}

func TestComponentsShareASampleButNotASampleLike(t *testing.T) {
	device := devices.Open("test", "Parallel(CPU:0,CPU:1)")
	alike := func(x *tensor.Tensor) bool {
		return slices.Equal(raw.Leaves(x)[0].Float32s(), raw.Leaves(x)[1].Float32s())
	}
	shared := rng.Sample(device, backend.NewOp("RandomUniform", []int{4}, backend.Float32))
	if own := rng.SampleLike(shared, "RandomUniform", backend.Float32); !alike(raw.Public(shared)) || alike(raw.Public(own)) {
		t.Error("the samples are", raw.Public(shared), raw.Public(own))
	}
}
