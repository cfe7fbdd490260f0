package viz

import (
	"math"
	"time"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/optstate"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/history"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

const (
	// A histogram has histogramBins, and counts up to histogramSample elements.
	histogramBins   = 32
	histogramSample = 1024
)

// A probe measures one step on the parameters' devices, without waiting for them.
type probe struct {
	step int
	rate float64
	time time.Time
	// old has copies of the parameters until the step is done.
	old []*tensor.Tensor
	// packed has a vector for each parameter that had a gradient: the norms of the
	// gradient, the weight and the update, and then equal samples of the first two.
	packed []*tensor.Tensor
	sizes  []int
}

func startProbe(step optstate.Step) *probe {
	n := len(step.Params)
	p := &probe{step: step.Number, rate: step.Rate, time: time.Now(), old: make([]*tensor.Tensor, n), packed: make([]*tensor.Tensor, n), sizes: make([]int, n)}
	for i, param := range step.Params {
		if p.sizes[i] = param.Size(); step.Grads[i] != nil && p.sizes[i] > 0 {
			p.old[i] = raw.Scratch(func() *tensor.Tensor { return param.As(param.DType().Widened()).Mul(1) })
		}
	}
	return p
}

func (p *probe) finish(step optstate.Step) {
	for i, old := range p.old {
		if old == nil {
			continue
		}
		p.packed[i] = raw.Scratch(func() *tensor.Tensor {
			grad := step.Grads[i].As(old.DType())
			norms := tensor.Stack(0, grad.L2Norm(), old.L2Norm(), step.Params[i].Sub(old).L2Norm())
			picks := scattered(old.Size()).To(old.Device())
			packed := tensor.Concat(0, norms, summary.Real(grad.Flatten().Take(0, picks)), summary.Real(old.Flatten().Take(0, picks)))
			return raw.MeanOfComponents(packed)
		})
	}
	raw.Release(p.old...)
	p.old = nil
}

// scattered returns the indices of a sample of n elements. Steps of the golden
// ratio favour no row or column, and draw nothing from the user's random numbers.
func scattered(n int) *tensor.Tensor {
	indices := make([]int64, min(n, histogramSample))
	for i := range indices {
		if indices[i] = int64(i); n > histogramSample {
			_, fraction := math.Modf(float64(i) * math.Phi)
			indices[i] = int64(fraction * float64(n))
		}
	}
	return tensor.Of(indices)
}

// read waits for the measurements, and frees them.
func (p *probe) read() history.Sample {
	sample := history.Sample{Step: p.step, Rate: p.rate, Readings: make([]history.Reading, len(p.packed))}
	for i, packed := range p.packed {
		if packed == nil {
			sample.Readings[i].Absent = true
			continue
		}
		values, root := packed.Float64s(), math.Sqrt(float64(p.sizes[i]))
		picked := values[3:]
		sample.Readings[i] = history.Reading{
			Gradient: values[0] / root, Weight: values[1] / root, Update: values[2] / root,
			Gradients: histogram(picked[:len(picked)/2]), Weights: histogram(picked[len(picked)/2:]),
		}
	}
	raw.Release(p.packed...)
	return sample
}

func histogram(values []float64) history.Histogram {
	s := summary.Of(values)
	if s.Finite == 0 {
		return history.Histogram{}
	}
	return history.Histogram{Min: s.Min, Max: s.Max, Counts: summary.Count(values, s.Min, s.Max, histogramBins)}
}
