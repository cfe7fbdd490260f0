//go:build linux && !nogpu

package gpu_test

import (
	"testing"

	"github.com/gonabla/gonabla/gpu"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// These scores would take 1 GiB in float32, on a stand-in with a quarter of that.
func TestLongAttentionStoresABlockOfScores(t *testing.T) {
	s := gpu.StandIn(t)
	onGPU(t)
	gpu.DryRun(t, func() {
		const length = 1 << 14
		q := tensor.Zeros(1, 1, length, 8).As(tensor.BFloat16)
		before := s.NarrowProducts()
		out := raw.ApplyAll(backend.NewOp("Attention", 1.0, true), q, q, q)
		raw.ApplyAll(backend.NewOp("AttentionGrad", 1.0, true), q, q, q, out[0], out[1], out[1])
		gpu.Drain()
		if got, want := s.NarrowProducts()-before, 7*length/512; got != want {
			t.Errorf("%d products were fit for tensor cores, want %d", got, want)
		}
	})
}

func TestNarrowProductsAreFitForTensorCores(t *testing.T) {
	s := gpu.StandIn(t)
	onGPU(t)
	one, none := []int{1, 1}, []int{0, 0, 0, 0}
	for _, dtype := range []tensor.DType{tensor.Float16, tensor.BFloat16} {
		gpu.DryRun(t, func() {
			zeros := func(shape ...int) T { return tensor.Zeros(shape...).As(dtype) }
			x, weight, y, q := zeros(2, 5, 5, 8), zeros(16, 3, 3, 8), zeros(2, 3, 3, 16), zeros(2, 2, 13, 8)
			before := s.NarrowProducts()
			x.MatMul(zeros(16, 8).T())
			raw.Apply(backend.NewOp("Conv", one, none, one, 1), x, weight)
			raw.Apply(backend.NewOp("ConvTranspose", one, none, one, 1, []int{5, 5}), y, weight)
			raw.Apply(backend.NewOp("ConvWeightGrad", one, none, one, 1, []int{3, 3}), x, y)
			raw.ApplyAll(backend.NewOp("Attention"), q, q, q) // two, on rows that are padded
			gpu.Drain()
			if got := s.NarrowProducts() - before; got != 6 {
				t.Errorf("in %v, %d of 6 products were", dtype, got)
			}
		})
	}
}

func TestALinearLayerIsOnePlainProduct(t *testing.T) {
	s := gpu.StandIn(t)
	onGPU(t)
	x, weight, before := tensor.Of([]float32{1, 2, 3, 4}).Reshape(2, 1, 2), tensor.Of([]float32{1, 10}).Reshape(1, 2), s.BatchedProducts()
	if expect(t, x.MatMul(weight.T()).Reshape(2), "[21 43]"); s.BatchedProducts() != before {
		t.Error("cuBLAS was given a batch")
	}
}

func TestAttentionInFloat16(t *testing.T) {
	gpu.Slow(t)
	gpu.Open(t, "GPU:0")
	gpu.UseSmallBlocks(t)
	gpu.DryRun(t, func() { callFamily("attention", "GPU:0", tensor.Float16) })
	compareFamily(t, "attention", "GPU:0", tensor.Float16)
}

// On hardware these calls fill the device, and reach cuBLAS's kernels for tensor cores.
func TestShapesAtFullSize(t *testing.T) {
	gpu.Slow(t)
	gpu.Open(t, "GPU:0")
	side := 24
	if *gpu.Hardware && !testing.Short() {
		side = 1096
	}
	families["full"] = func(m *maker) {
		x, same, one := m.values(side, side).Mul(0.125), []int{1, 1, 1, 1}, []int{1, 1}
		m.keep("packs", x.Add(m.values(side)), x.Softmax(1), x.Mean(), x.Mean(0), x.Max(1))
		m.call("Normalize", x, m.values(side), m.values(side))
		m.call("MatMul", x, x.T())
		m.call("Conv", m.values(side/8, 6, 6, 16), m.values(16, 3, 3, 16).Mul(0.125), one, same, one, 1)
		qkv := m.values(2, side, 3, 3, 16).Permute(2, 0, 3, 1, 4)
		q, k, v := qkv.At(0), qkv.At(1), qkv.At(2)
		logSums := m.call("Attention", q, k, v, 0.25, true)[1]
		m.call("AttentionGrad", q, k, v, m.values(2, 3, side, 16), logSums, m.values(2, 3, side).As(tensor.Float64), 0.25, true)
	}
	defer delete(families, "full")
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.BFloat16, tensor.Float16} {
		gpu.DryRun(t, func() { callFamily("full", "GPU:0", dtype) })
		compareFamily(t, "full", "GPU:0", dtype)
	}
}
