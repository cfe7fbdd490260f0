package nn

import (
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rng"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A DropoutLayer sets values to 0 at random while it trains, and enlarges the
// others so that the mean stays the same. In evaluation it does nothing.
type DropoutLayer struct {
	mode Mode
	p    float64
}

// Dropout returns the layer that drops each value with probability p.
func Dropout(p float64) *DropoutLayer {
	needShare("Dropout", "the probability", p)
	return &DropoutLayer{mode: Mode{older: partialEvaluation.Load()}, p: p}
}

// Forward implements [Layer].
func (l *DropoutLayer) Forward(x *tensor.Tensor) *tensor.Tensor {
	needKind("Dropout", "the input", x, backend.Inexact)
	if !l.mode.Training() || l.p == 0 {
		return Observe(l, x, x.As(x.DType()))
	}
	return Observe(l, x, compose("Dropout", func() *tensor.Tensor { return drop(x, l.p) }))
}

func drop(x *tensor.Tensor, p float64) *tensor.Tensor {
	gain := 0.0
	if p < 1 {
		gain = 1 / (1 - p)
	}
	// The draws are Float32 whatever x is, since 16 bits would round the probability.
	draws := raw.Public(rng.SampleLike(raw.Inner(x), "RandomUniform", tensor.Float32))
	return x.Mul(draws.GreaterEqual(p).As(x.DType()).Mul(gain))
}
