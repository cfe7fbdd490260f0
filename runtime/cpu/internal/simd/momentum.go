package simd

// Momentum makes one update of SGD with momentum, as PyTorch does: the gradient, with decay
// times the parameter, joins what is kept of the velocity. Products may be left unrounded.
func Momentum(param, grad, velocity []float32, rate, decay, kept float64, nesterov bool) {
	ofGrad, ofVelocity := 0.0, -rate
	if nesterov {
		ofGrad, ofVelocity = -rate, -rate*kept
	}
	active.Load().momentum(param, fit(grad, param), fit(velocity, param), float32(decay), float32(kept), float32(ofGrad), float32(ofVelocity))
}

func momentumPortable(param, grad, velocity []float32, decay, kept, ofGrad, ofVelocity float32) {
	for i, p := range param {
		g := grad[i]
		if decay != 0 {
			g += decay * p
		}
		if velocity[i] = kept*velocity[i] + g; ofGrad != 0 {
			p += ofGrad * g
		}
		param[i] = p + ofVelocity*velocity[i]
	}
}
