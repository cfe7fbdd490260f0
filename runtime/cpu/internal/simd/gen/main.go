// Command gen writes the assembly of package simd: that for AVX2, with -wide that for
// AVX-512, or, when it is built with the tag neon, that for arm64. Run it through go generate.
//
// A routine is a formula over values, and the number of vectors that it handles
// side by side. The files named for x86 and for neon each give the formulas their
// instructions and loops. The number of vectors is limited by the 16 registers of
// AVX2. Past them avo turns to those of AVX-512, which a test of package simd forbids.
package main

import "math"

// defineRoutines emits what every instruction set has.
func defineRoutines() {
	zip("add", 4, add)
	zip("sub", 4, sub)
	zip("mul", 4, mul)
	zip("div", 2, div)
	zip("maximum", 2, maximum)
	zip("minimum", 2, minimum)
	zip("reluGrad", 4, gate)

	withScalar("subScalar", 4, sub)
	withScalar("mulScalar", 4, mul)
	function("clip", "(dst, x []float32, low, high float32)", clip)

	each("neg", 4, neg)
	each("cube", 4, func(x value) value { return mul(mul(x, x), x) })
	each("abs", 4, abs)
	each("sqrt", 2, sqrt)
	each("relu", 4, func(x value) value { return gate(x, x) })
	each("exp", 4, exp)
	each("log", inStep(3), log)
	each("tanh", inStep(3), tanh)
	each("sigmoid", inStep(3), sigmoid)
	each("gelu", 2, gelu)
	function("geluGrad", "(dst, grad, x []float32)", geluGrad)
	function("expSum", "(dst, x []float32, shift float32) float64", expSum)

	function("axpy", "(dst, x []float32, s float32)", axpy)
	function("keepMax", "(best []float32, where []int32, x []float32, index int32)", keepMax)
	function("fill", "(dst []float32, s float32)", fill)
	function("momentum", "(param, grad, velocity []float32, decay, kept, ofGrad, ofVelocity float32)", momentum)

	function("sum", "(x []float32) float64", func() {
		total(64/max(8, lanes()), []string{"x"}, func(at step) value { return at.load("x") })
	})
	function("dot", "(a, b []float32) float64", func() {
		total(4, []string{"a", "b"}, func(at step) value { return mul(at.load("a"), at.load("b")) })
	})
	function("max", "(x []float32) float32", greatest)

	defineLoops()
	inBothPrecisions(defineRows)
}

// defineNarrowRoutines emits the routines that gain nothing from the wider vectors of AVX-512.
func defineNarrowRoutines() {
	function("fromUint8", "(dst []float32, x []uint8)", fromUint8)
	function("fromHighBits", "(dst []float32, x []uint32, kept uint32)", fromHighBits)
	function("adam", "(dst, param, grad, m, v []float32, "+
		"coupledDecay, shrink, gain1, beta2, gain2, unbias2, epsilon, stepSize float32)", func() { flushingSubnormals(adam) })
	inBothPrecisions(defineTranspose)
}

func each(name string, width int, f func(x value) value) {
	function(name, "(dst, x []float32)", func() {
		loop(width, []string{"dst", "x"}, func(at step) { at.store("dst", f(at.load("x"))) })
	})
}

func zip(name string, width int, f func(a, b value) value) {
	function(name, "(dst, a, b []float32)", func() {
		loop(width, []string{"dst", "a", "b"}, func(at step) { at.store("dst", f(at.load("a"), at.load("b"))) })
	})
}

func withScalar(name string, width int, f func(x, s value) value) {
	function(name, "(dst, x []float32, s float32)", func() {
		s := scalar("s")
		loop(width, []string{"dst", "x"}, func(at step) { at.store("dst", f(at.load("x"), s)) })
	})
}

// geluGrad loads the gradient last, to spare registers.
func geluGrad() {
	loop(2, []string{"dst", "grad", "x"}, func(at step) { at.store("dst", mul(geluSlope(at.load("x")), at.load("grad"))) })
}

func clip() {
	low, high := scalar("low"), scalar("high")
	loop(4, []string{"dst", "x"}, func(at step) { at.store("dst", lowered(raised(at.load("x"), low), high)) })
}

func axpy() {
	s := scalar("s")
	loop(4, []string{"dst", "x"}, func(at step) { at.store("dst", mulAdd(at.load("x"), s, at.load("dst"))) })
}

func keepMax() {
	index := scalar("index")
	loop(2, []string{"best", "where", "x"}, func(at step) {
		x, best := at.load("x"), at.load("best")
		wins := or(less(best, x), unordered(x, x))
		at.store("best", choose(wins, x, best))
		at.store("where", choose(wins, index, at.load("where")))
	})
}

func fill() {
	s := scalar("s")
	loop(4, []string{"dst"}, func(at step) { at.store("dst", s) })
}

func fromHighBits() {
	kept := scalar("kept")
	loop(4, []string{"dst", "x"}, func(at step) {
		at.store("dst", mul(fromInt(shiftRight(and(at.load("x"), kept), 8)), constant(0x1p-24)))
	})
}

func adam() {
	factor := func(name string) value { return spilled(scalar(name)) }
	coupledDecay, shrink, epsilon := factor("coupledDecay"), factor("shrink"), factor("epsilon")
	gain1, beta2, gain2, unbias2 := factor("gain1"), factor("beta2"), factor("gain2"), factor("unbias2")
	descent := spilled(neg(scalar("stepSize")))
	decays := spilled(notEqual(coupledDecay, constant(0))) // keeps 0·Inf out of the moments
	loop(3, []string{"dst", "param", "grad", "m", "v"}, func(at step) {
		p, m := at.load("param"), at.load("m")
		g := mulAdd(coupledDecay, and(p, decays), at.load("grad"))
		m = mulAdd(gain1, sub(g, m), m)
		v := mulAdd(beta2, at.load("v"), mul(mul(g, gain2), g))
		at.store("m", m)
		at.store("v", v)
		at.store("dst", mulAdd(descent, div(m, mulAdd(unbias2, sqrt(v), epsilon)), mul(p, shrink)))
	})
}

func momentum() {
	decay, kept, ofGrad, ofVelocity := scalar("decay"), scalar("kept"), scalar("ofGrad"), scalar("ofVelocity")
	decays, looksAhead := notEqual(decay, constant(0)), notEqual(ofGrad, constant(0)) // these keep 0·Inf out
	loop(2, []string{"param", "grad", "velocity"}, func(at step) {
		p := at.load("param")
		g := mulAdd(decay, and(p, decays), at.load("grad"))
		v := mulAdd(kept, at.load("velocity"), g)
		at.store("velocity", v)
		at.store("param", mulAdd(ofVelocity, v, mulAdd(ofGrad, and(g, looksAhead), p)))
	})
}

// nextRows is how far ahead, in bytes, a softmax prefetches while it computes its
// exponentials. Memory would stand idle then, and hold up the passes before and after.
const nextRows = 8 << 10

func expSum() {
	shift := scalar("shift")
	total(3, []string{"dst", "x"}, func(at step) value {
		at.prefetch(nextRows, "x", "dst")
		e := exp(sub(at.load("x"), shift))
		at.store("dst", e)
		return at.padded(e, constant(0))
	})
}

// greatest returns the greatest element, as the negated least of the negated elements.
func greatest() {
	best := copied(constant(math.Inf(1)))
	loop(8, []string{"x"}, func(at step) {
		assign(best, minimum(best, fold(at.padded(neg(at.load("x")), best), minimum)))
	})
	returnFirstLane(neg(acrossLanes(best, minimum)))
}
