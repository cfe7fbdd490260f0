package main

import "github.com/gonabla/gonabla/runtime/cpu/internal/neon"

// A thin kernel takes so many lines at once, and so many elements of each.
const thinLines, thinStep = 4, 16

// A format is how weights are stored. widen makes float32 of the first four in a vector.
type format struct {
	name  string
	size  int
	widen func(register) register
}

func defineThin() {
	for _, f := range []format{
		{"Float32", 4, func(v register) register { return v }},
		{"BFloat16", 2, func(v register) register { return neon.Shift(neon.Op("uxtl 2", 4, v), 4, 16) }},
		{"Float16", 2, func(v register) register { return neon.Op("fcvtl 2", 4, v) }},
		{"Int8", 1, func(v register) register {
			return neon.Op("scvtf", 4, neon.Op("sxtl 2", 4, neon.Op("sxtl 1", 4, v)))
		}},
	} {
		f.function("dotLines", f.dotLines)
		f.function("addLines", f.addLines)
	}
}

// function emits a kernel, given what it does with each group of lines.
func (f format) function(name string, group func(c, x register, lines []register)) {
	neon.Function(name+f.name, "(c, x []float32, w []byte, groups, length, stride, step, ahead int)", func() {
		c, x, w, stride := neon.Base("c"), neon.Base("x"), neon.Base("w"), neon.Int("stride")
		neon.Repeat(neon.Int("groups"), 1, func() {
			group(c, x, spaced(w, stride, thinLines))
			neon.Add(w, neon.Int("step"))
		})
	})
}

// sweep walks a group of lines, and a row of float32 along with them. For each vector of
// that row, body gets its offset and the same stretch of each line.
func (f format) sweep(lines []register, along register, body func(offset int, weights []register)) {
	neon.Repeat(neon.Int("length"), thinStep, func() {
		for v := range thinStep / 4 {
			var weights []register
			for _, line := range lines {
				weights = append(weights, f.widen(neon.Load(line, 4*v*f.size, 4*f.size)))
			}
			body(v*vectorBytes, weights)
		}
		for _, line := range lines {
			neon.Advance(line, thinStep*f.size)
		}
		neon.Advance(along, 4*thinStep)
	})
}

func (f format) dotLines(c, x register, lines []register) {
	sums, along := zeros(thinLines, 2*vectorBytes), neon.Clone(x)
	f.sweep(lines, along, func(offset int, weights []register) {
		factors := neon.Load(along, offset, vectorBytes)
		for i, w := range weights {
			neon.Into("fmla", 4, sums[i][offset/vectorBytes%2], w, factors)
		}
	})
	total := func(i int) register { return neon.Op("fadd", 4, sums[i][0], sums[i][1]) }
	totals := neon.Op("faddp", 4, neon.Op("faddp", 4, total(0), total(1)), neon.Op("faddp", 4, total(2), total(3)))
	neon.Store(neon.Op("fadd", 4, totals, neon.Load(c, 0, vectorBytes)), c, 0, vectorBytes)
	neon.Advance(c, vectorBytes)
}

func (f format) addLines(c, x register, lines []register) {
	var factors []register
	for i := range thinLines {
		factors = append(factors, neon.Op("dup", 4, neon.Load(x, 4*i, 4)))
	}
	neon.Advance(x, 4*thinLines)
	along := neon.Clone(c)
	f.sweep(lines, along, func(offset int, weights []register) {
		total := neon.Op("fmul", 4, weights[0], factors[0])
		for i := 1; i < thinLines; i++ {
			neon.Into("fmla", 4, total, weights[i], factors[i])
		}
		neon.Store(neon.Op("fadd", 4, total, neon.Load(along, offset, vectorBytes)), along, offset, vectorBytes)
	})
}
