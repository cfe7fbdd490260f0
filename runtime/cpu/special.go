package cpu

import "math"

// asin and acos correct those of package math, which cancel near 1.
func asin(x float64) float64 { return math.Atan2(x, math.Sqrt((1-x)*(1+x))) }
func acos(x float64) float64 { return 2 * math.Atan2(math.Sqrt(1-x), math.Sqrt(1+x)) }

// hyperbolic corrects math.Sinh or math.Cosh, which overflow a little too early.
func hyperbolic(f func(float64) float64) func(float64) float64 {
	return func(x float64) float64 {
		if math.Abs(x) > 700 {
			return f(x/2) * exp(math.Abs(x)/2)
		}
		return f(x)
	}
}

func logGamma(x float64) float64 {
	if math.IsInf(x, 0) {
		return math.Inf(1)
	}
	y, _ := math.Lgamma(x)
	return y
}

// polygamma is the derivative of the given order of the digamma function.
func polygamma(x, order float64) float64 {
	const highest = 100
	if order = math.Floor(order); order < 0 || order > highest || math.IsNaN(order) {
		return math.NaN()
	}
	parity := 1 - 2*math.Mod(order, 2)
	if x < 0 {
		if x == math.Floor(x) && parity > 0 {
			return math.NaN() // a pole with a different sign on each side
		}
		return parity*polygamma(1-x, order) - cotangentDerivative(x, int(order))
	}
	// The recurrence carries x up to where the asymptotic series is exact.
	factorial, total := math.Gamma(order+1), 0.0
	for ; x < 16+order; x++ {
		total += factorial * math.Pow(x, -order-1)
	}
	power := factorial * math.Pow(x, -order)
	if order == 0 {
		total -= log(x)
	} else {
		total += power / order
	}
	total += power / (2 * x)
	term := power * (order + 1) / (2 * x * x)
	for i, bernoulli := range [...]float64{1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6} {
		total += bernoulli * term
		k := float64(2*i + 2)
		term *= (order + k) * (order + k + 1) / ((k + 1) * (k + 2) * x * x)
	}
	return -parity * total
}

// cotangentDerivative differentiates π cot(πx), which gives a polynomial in the cotangent.
func cotangentDerivative(x float64, order int) float64 {
	coefficients := []float64{0, math.Pi}
	for range order {
		next := make([]float64, len(coefficients)+1)
		for power := 1; power < len(coefficients); power++ {
			slope := -math.Pi * float64(power) * coefficients[power]
			next[power-1] += slope
			next[power+1] += slope
		}
		coefficients = next
	}
	cotangent, total := 1/math.Tan(math.Pi*(x-math.Round(x))), coefficients[order+1]
	for power := order; power >= 0; power-- {
		total = total*cotangent + coefficients[power]
	}
	return total
}
