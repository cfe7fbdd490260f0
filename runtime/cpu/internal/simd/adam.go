package simd

import "math"

// AdamStep holds the settings of one Adam update.
type AdamStep struct {
	LearningRate, Beta1, Beta2, Epsilon float64
	// WeightDecay times the parameter is added to the gradient, unless Decoupled.
	WeightDecay float64
	// Decoupled makes the update AdamW's, which decays the parameter directly.
	Decoupled bool
	// Step is the number of this update, counted from 1.
	Step int
}

// Adam makes one update as PyTorch's Adam and AdamW do. It updates the moments
// m and v in place, and writes the new parameter to dst, which may be param.
//
// Moments that become subnormal are stored as zero. Those of a weight whose
// gradient stays zero would otherwise stick at the smallest subnormals, which
// many processors handle a hundred times more slowly.
func Adam(dst, param, grad, m, v []float32, step AdamStep) {
	active.Load().adam(dst, fit(param, dst), fit(grad, dst), fit(m, dst), fit(v, dst), step.factors())
}

// adamFactors are what an AdamStep comes to for each element.
type adamFactors struct {
	coupledDecay float32 // the share of the parameter that joins the gradient
	shrink       float32 // the share of the parameter that decoupled decay leaves
	gain1        float32 // 1 - Beta1
	beta2, gain2 float32 // Beta2 and 1 - Beta2
	unbias2      float32 // corrects the square root of v for its start at zero
	epsilon      float32
	stepSize     float32 // the learning rate, corrected for the start of m at zero
}

func (s AdamStep) factors() adamFactors {
	c := adamFactors{
		coupledDecay: float32(s.WeightDecay),
		shrink:       1,
		gain1:        float32(1 - s.Beta1),
		beta2:        float32(s.Beta2),
		gain2:        float32(1 - s.Beta2),
		unbias2:      float32(1 / math.Sqrt(1-math.Pow(s.Beta2, float64(s.Step)))),
		epsilon:      float32(s.Epsilon),
		stepSize:     float32(s.LearningRate / (1 - math.Pow(s.Beta1, float64(s.Step)))),
	}
	if s.Decoupled {
		c.coupledDecay, c.shrink = 0, float32(1-s.LearningRate*s.WeightDecay)
	}
	return c
}

func adamPortable(dst, param, grad, m, v []float32, c adamFactors) {
	for i, p := range param {
		g := grad[i]
		if c.coupledDecay != 0 {
			g += c.coupledDecay * p
		}
		m[i] = flushSubnormal(m[i] + c.gain1*(g-m[i]))
		v[i] = flushSubnormal(c.beta2*v[i] + c.gain2*g*g)
		dst[i] = c.shrink*p - c.stepSize*(m[i]/(sqrt32(v[i])*c.unbias2+c.epsilon))
	}
}

func flushSubnormal(x float32) float32 {
	if abs32(x) < 0x1p-126 {
		return 0
	}
	return x
}
