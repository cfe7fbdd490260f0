//go:build neon

package main

import (
	"slices"

	"github.com/gonabla/gonabla/runtime/cpu/internal/neon"
)

type register = *neon.Register

// A pooled constant is its offset in the pool. It is loaded wherever it is used.
type pooled int

func (pooled) Asm() string { return "" }

var (
	pool     []uint64 // two words for each constant
	poolBase register // holds the pool's address, in the routine that is being emitted
)

// bits is a vector in memory with the same pattern in every lane.
func bits(pattern uint64) value {
	pattern |= either(pattern<<32, 0)
	if !slices.Contains(pool, pattern) {
		pool = append(pool, pattern, pattern)
	}
	return value{pooled(8 * slices.Index(pool, pattern))}
}

// vector returns the register of the i-th vector of v.
func (v value) vector(i int) register {
	if offset, ok := v.at(i).(pooled); ok {
		return neon.Load(poolBase, int(offset), vectorBytes)
	}
	return v.at(i).(register)
}

func apply(width int, emit func(i int) register) value {
	v := make(value, width)
	for i := range v {
		v[i] = emit(i)
	}
	return v
}

func inRegisters(v value) value { return apply(len(v), v.vector) }

// own returns the i-th vector of v in a register that may be overwritten.
func (v value) own(i int) register {
	c := neon.Vector()
	neon.Move(c, v.vector(i))
	return c
}

// copied returns v in fresh registers.
func copied(v value) value { return apply(len(v), v.own) }

// spilled keeps v as it is, since there are registers enough.
func spilled(v value) value { return v }

// assign overwrites a vector that is carried from one step to the next.
func assign(dst, src value) { neon.Move(dst.vector(0), src.vector(0)) }

func unary(name string) func(x value) value {
	return func(x value) value {
		return apply(len(x), func(i int) register { return neon.Op(name, laneBytes(), x.vector(i)) })
	}
}

func binary(name string) func(a, b value) value {
	return func(a, b value) value {
		a, b = inRegisters(a), inRegisters(b)
		return apply(max(len(a), len(b)), func(i int) register { return neon.Op(name, laneBytes(), a.vector(i), b.vector(i)) })
	}
}

// overwriting is for an instruction whose destination is also its first operand.
func overwriting(name string, first, a, b value) value {
	a, b = inRegisters(a), inRegisters(b)
	return apply(max(len(first), len(a), len(b)), func(i int) register {
		result := first.own(i)
		neon.Into(name, laneBytes(), result, a.vector(i), b.vector(i))
		return result
	})
}

var (
	add, sub, mul, div = binary("fadd"), binary("fsub"), binary("fmul"), binary("fdiv")
	and, or, xor, not  = binary("and"), binary("orr"), binary("eor"), unary("mvn")
	addInt, subInt     = binary("add"), binary("sub")
	neg, abs           = unary("fneg"), unary("fabs")
	sqrt, fromInt      = unary("fsqrt"), unary("scvtf")

	// These are Go's max and min, so NaN passes through them.
	maximum, minimum = binary("fmax"), binary("fmin")
	atLeast, atMost  = maximum, minimum

	equal, equalInt, greaterInt = binary("fcmeq"), binary("cmeq"), binary("cmgt")
)

// Comparisons give masks. Those named with "not" hold for NaN.
func less(a, b value) value      { return binary("fcmgt")(b, a) }
func lessEqual(a, b value) value { return binary("fcmge")(b, a) }
func notEqual(a, b value) value  { return not(equal(a, b)) }
func notLess(a, b value) value   { return not(less(a, b)) }
func notAtMost(a, b value) value { return not(lessEqual(a, b)) }
func unordered(a, b value) value { return not(and(equal(a, a), equal(b, b))) }

// rounding returns the function that rounds to even, down, up or towards zero, for a mode from 0 to 3.
func rounding(mode int) func(x value) value { return unary("frint" + "nmpz"[mode:mode+1]) }

func shiftLeft(x value, n int) value {
	return apply(len(x), func(i int) register { return neon.Shift(x.vector(i), laneBytes(), n) })
}

func shiftRight(x value, n int) value { return shiftLeft(x, -n) }

// choose returns a where the sign bit of mask is set, and b elsewhere.
func choose(mask, a, b value) value { return overwriting("bsl", unary("cmlt")(mask), a, b) }

// mulAdd returns a*b + c, rounded once.
func mulAdd(a, b, c value) value { return overwriting("fmla", c, a, b) }

// mulSub returns a*b - c, rounded once.
func mulSub(a, b, c value) value { return mulAdd(a, b, neg(c)) }

// polynomial evaluates at x the coefficients, which go from the constant up.
func polynomial(x value, coefficients ...float64) value {
	if len(coefficients) == 1 {
		return constant(coefficients[0])
	}
	return mulAdd(polynomial(x, coefficients[1:]...), x, constant(coefficients[0]))
}

// acrossLanes combines the lanes of one vector, and leaves the result in each.
func acrossLanes(v value, combine func(a, b value) value) value {
	for range lanes() / 2 {
		v = combine(binary("zip1")(v, v), binary("zip2")(v, v))
	}
	return v
}

// raised returns low where x is below it, and lowered returns high where x is above it.
func raised(x, low value) value   { return choose(less(x, low), low, x) }
func lowered(x, high value) value { return choose(less(high, x), high, x) }
