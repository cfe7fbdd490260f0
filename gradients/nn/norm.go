package nn

import (
	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/replica"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A NormLayer normalises each row along the last axis, then multiplies by Weight and adds Bias.
type NormLayer struct {
	// Weight and Bias have the shape [width]. Bias may be nil.
	Weight, Bias *tensor.Tensor

	op         string // for displays
	epsilon    float64
	uncentered bool
}

// LayerNorm returns the layer that gives each row a mean of 0 and a variance of 1.
// It takes the options [Epsilon] and [NoBias].
func LayerNorm(width int, options ...Option) *NormLayer {
	s := settingsOf("LayerNorm", options, "Epsilon", "NoBias")
	l := &NormLayer{op: "LayerNorm", epsilon: s.epsilon}
	l.Weight, l.Bias = scaleAndShift("LayerNorm", width, s)
	return l
}

// RMSNorm returns the layer that divides each row by its root mean square. It has no
// bias, and takes the option [Epsilon], whose default here is Float32's, 2⁻²³.
func RMSNorm(width int, options ...Option) *NormLayer {
	s := settingsOf("RMSNorm", append([]Option{Epsilon(0x1p-23)}, options...), "Epsilon")
	needPositive("RMSNorm", width)
	return &NormLayer{Weight: filledVariable(1, width), op: "RMSNorm", epsilon: s.epsilon, uncentered: true}
}

func scaleAndShift(op string, width int, s settings) (weight, bias *tensor.Tensor) {
	if needPositive(op, width); !s.noBias {
		bias = filledVariable(0, width)
	}
	return filledVariable(1, width), bias
}

func filledVariable(value float64, shape ...int) *tensor.Tensor {
	return newVariable(func() *tensor.Tensor { return tensor.Full(value, shape...) })
}

// Forward implements [Layer].
func (l *NormLayer) Forward(x *tensor.Tensor) *tensor.Tensor {
	op := "LayerNorm"
	if l.uncentered {
		op = "RMSNorm"
	}
	raw.Need(op, x, l.Weight)
	return Observe(l, x, compose(op, func() *tensor.Tensor {
		return raw.Apply(backend.NewOp("Normalize", l.epsilon, !l.uncentered), promoted(op, x, l.Weight, l.Bias)...)
	}))
}

// A BatchNormLayer normalises each channel, on the last axis, over all the other
// axes. In evaluation it uses the statistics that it gathered in training.
type BatchNormLayer struct {
	// Each has the shape [channels]. Bias may be nil.
	Weight, Bias *tensor.Tensor
	// These are variables that are not trainable.
	RunningMean, RunningVar *tensor.Tensor `nn:"buffer"`

	mode              Mode
	epsilon, momentum float64
}

// BatchNorm returns a batch normalisation, for inputs of any rank above 1. It takes
// the options [Epsilon], [Momentum] and [NoBias].
func BatchNorm(channels int, options ...Option) *BatchNormLayer {
	s := settingsOf("BatchNorm", options, "Epsilon", "Momentum", "NoBias")
	l := &BatchNormLayer{mode: Mode{older: partialEvaluation.Load()}, epsilon: s.epsilon, momentum: s.momentum}
	l.Weight, l.Bias = scaleAndShift("BatchNorm", channels, s)
	l.RunningMean, l.RunningVar = filledVariable(0, channels), filledVariable(1, channels)
	l.RunningMean.SetTrainable(false)
	l.RunningVar.SetTrainable(false)
	return l
}

// Forward implements [Layer].
func (l *BatchNormLayer) Forward(x *tensor.Tensor) *tensor.Tensor {
	const op = "BatchNorm"
	raw.Need(op, l.Weight, l.RunningMean, l.RunningVar)
	needKind(op, "the input", x, backend.Floats)
	channels := l.Weight.Size()
	if x.Rank() < 2 || x.Dim(-1) != channels {
		raw.Failf(op, "the input has shape %v, but needs a batch axis and %d channels on its last", raw.Shape(x), channels)
	}
	return Observe(l, x, compose(op, func() *tensor.Tensor {
		rows := promoted(op, x.Reshape(raw.Shape(x)[:x.Rank()-1].Size(), channels), l.Weight)[0]
		var centered, variance *tensor.Tensor
		if l.mode.Training() {
			centered, variance = l.measure(rows)
		} else {
			centered, variance = rows.Sub(l.RunningMean), l.RunningVar
		}
		scale := variance.Add(l.epsilon).Rsqrt().Mul(l.Weight)
		y := raw.Donated(centered).Mul(scale)
		if l.Bias != nil {
			y = raw.Donated(y).Add(l.Bias)
		}
		if y.DType() != rows.DType() && rows.DType().Widened() == l.RunningMean.DType() { // the statistics alone are wider
			y = y.As(rows.DType())
		}
		return y.Reshape(raw.Shape(x)...)
	}))
}

// measure returns the rows less their mean, and their variance, and moves the running statistics.
func (l *BatchNormLayer) measure(rows *tensor.Tensor) (centered, variance *tensor.Tensor) {
	unbiased := besselCorrection(rows)
	// Measured from the first row, a large mean costs no accuracy. Replicas take each
	// mean over the whole batch, so they need the same origin.
	origin := replica.Mean(gradients.Stop(rows).At(0))
	shifted := rows.Sub(origin)
	mean := replica.Mean(shifted.Mean(0))
	centered = raw.Donated(shifted).Sub(mean)
	variance = replica.Mean(centered.Square().Mean(0))
	follow := func(running, latest *tensor.Tensor) {
		// The components of a parallel device keep the same statistics. Replicas see to that themselves.
		if raw.Inner(latest).Device().IsParallel() && !replica.Sharing() {
			latest = raw.MeanOfComponents(latest).To(running.Device())
		}
		running.AssignAdd(latest.Sub(running).Mul(l.momentum))
	}
	follow(l.RunningMean, gradients.Stop(mean).Add(origin))
	follow(l.RunningVar, gradients.Stop(variance).Mul(unbiased))
	return centered, variance
}

// besselCorrection returns n/(n-1), for the number of rows in the whole batch.
func besselCorrection(rows *tensor.Tensor) tensor.Operand {
	if n := raw.Shape(rows)[0]; dims.IsOpen(n) && !replica.Sharing() {
		rows.At(1) // which fails when the function is called with fewer than 2
		count := raw.LengthTensor(n).As(tensor.Float64)
		return count.Div(count.Sub(1)).As(rows.DType())
	}
	n := replica.Count(rows.Dim(0))
	if n < 2 {
		raw.Failf("BatchNorm", "training needs 2 or more values for each channel, not %v; to evaluate, call nn.SetTraining(model, false)", n)
	}
	return n / (n - 1)
}
