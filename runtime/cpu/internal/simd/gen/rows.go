package main

import "math"

// defineRows emits the routines of simd.Rows.
func defineRows() {
	x := func(at step) value { return at.load("x") }
	foldRows("rowSum", 0, add, x, "x")
	foldRows("rowDot", 0, add, func(at step) value { return mul(at.load("x"), at.load("y")) }, "x", "y")
	foldRows("rowMax", math.Inf(-1), maximum, x, "x")
	foldRows("rowMin", math.Inf(1), minimum, x, "x")
	withEach("rowSub", sub)
	withEach("rowMul", mul)
	function("rowExp"+floatName(), "(dst, x, each []T, n int)", rowExp)
	function("rowFill"+floatName(), "(dst, each []T, n int)", func() {
		eachRow("each", []string{"dst"}, 4, func(own element, sweep func(func(step))) {
			s := own.load()
			sweep(func(at step) { at.store("dst", s) })
		})
	})
}

func foldRows(name string, start float64, combine func(a, b value) value, terms func(step) value, slices ...string) {
	signature := "(dst, x []T, n int)"
	if len(slices) == 2 {
		signature = "(dst, x, y []T, n int)"
	}
	function(name+floatName(), signature, func() {
		eachRow("dst", slices, 4, func(own element, sweep func(func(step))) {
			total := copied(constant(start))
			sweep(func(at step) {
				assign(total, combine(total, fold(at.padded(terms(at), constant(start)), combine)))
			})
			own.store(acrossLanes(total, combine))
		})
	})
}

func withEach(name string, f func(x, s value) value) {
	function(name+floatName(), "(dst, x, each []T, n int)", func() {
		eachRow("each", []string{"dst", "x"}, 4, func(own element, sweep func(func(step))) {
			s := own.load()
			sweep(func(at step) { at.store("dst", f(at.load("x"), s)) })
		})
	})
}

func rowExp() {
	eachRow("each", []string{"dst", "x"}, 2, func(own element, sweep func(func(step))) {
		shift, total := own.load(), copied(constant(0))
		sweep(func(at step) {
			at.prefetch(nextRows, "x", "dst")
			e := exp(sub(at.load("x"), shift))
			at.store("dst", e)
			assign(total, add(total, fold(at.padded(e, constant(0)), add)))
		})
		own.store(acrossLanes(total, add))
	})
}
