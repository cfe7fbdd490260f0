package parallel

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/paralleldevice"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A plan shards a batch between the ranks, and this rank's rows between the components of its device.
//
// With 3 rows and 4 replicas, the fourth repeats the first one's row, with a weight of 0.
// So no replica sees an empty tensor, and each takes part in every all-reduce.
type plan struct {
	*Replicas
	device *devices.Device // nil if the model is on no parallel one
	rows   int             // of the whole batch
	// The first busy components have length rows each, from the row first on.
	first, length, busy int
	// weight is a busy component's part of the whole batch, or 0 if the rank is idle.
	weight float64
}

func (r *Replicas) plan(rows int, device *devices.Device) *plan {
	rank, ranks := 0, 1
	if r.world != nil {
		rank, ranks = r.world.Rank, min(r.world.Size, rows)
	}
	turn := rank % ranks
	p := &plan{Replicas: r, device: device, rows: rows, first: turn*(rows/ranks) + min(turn, rows%ranks), busy: 1}
	own := (rows + ranks - 1 - turn) / ranks
	// Components share one call of the function, whose code asks for shapes, so theirs must be equal.
	if device != nil {
		for p.busy = min(device.LeafCount(), own); own%p.busy != 0; {
			p.busy--
		}
	}
	if p.length = own / p.busy; rank < ranks {
		p.weight = float64(p.length) / float64(rows)
	}
	return p
}

// shards returns this rank's rows of a batch.
func (p *plan) shards(batch []*tensor.Tensor) []*tensor.Tensor {
	shards := make([]*tensor.Tensor, len(batch))
	for i, column := range batch {
		shards[i] = p.spread(column, func(component int, whole *tensor.Tensor) *tensor.Tensor {
			from := p.first + component%p.busy*p.length
			return whole.Slice(0, from, from+p.length)
		})
	}
	return shards
}

// scale multiplies each replica's x by a function of its weight.
func (p *plan) scale(x *tensor.Tensor, factor func(weight float64) float64) *tensor.Tensor {
	x = x.As(x.DType().Widened())
	if p.device == nil {
		return x.Mul(factor(p.weight))
	}
	return x.Mul(p.spread(nil, func(component int, _ *tensor.Tensor) *tensor.Tensor {
		weight := p.weight
		if component >= p.busy {
			weight = 0
		}
		return tensor.Of(factor(weight)).As(x.DType())
	}))
}

// weighted returns each replica's term of the mean of x.
func (p *plan) weighted(x *tensor.Tensor) *tensor.Tensor {
	return p.scale(x, func(weight float64) float64 { return weight })
}

// spread packs what f gives for each component of the device, which it is called
// under. f gets that component's copy of x, which may be nil, or x itself if there is none.
func (p *plan) spread(x *tensor.Tensor, f func(component int, x *tensor.Tensor) *tensor.Tensor) *tensor.Tensor {
	if p.device == nil {
		return f(0, x)
	}
	count := 0
	var visit func(*devices.Device, *eager.Tensor) *eager.Tensor
	visit = func(device *devices.Device, x *eager.Tensor) (y *eager.Tensor) {
		if !device.IsParallel() {
			devices.On(device, func() { y = raw.Inner(f(count, raw.Public(x))) })
			count++
			return y
		}
		parts := slices.Repeat([]*eager.Tensor{x}, len(device.Components()))
		if x != nil && x.Device() == device {
			parts = paralleldevice.Unpack(x)
		}
		for i, component := range device.Components() {
			parts[i] = visit(component, parts[i])
		}
		return paralleldevice.Pack(device, parts)
	}
	return raw.Public(visit(p.device, raw.Inner(x)))
}
