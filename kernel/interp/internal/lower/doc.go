// Package lower rewrites checked Go into the small subset that yaegi runs
// correctly, and has yaegi compile it.
//
// go/ssa does the first half. It instantiates generics, makes every conversion
// and promoted method explicit, and turns switches, range loops and assignments
// into simple instructions in a defined order. This package then writes each
// instruction as a statement or two, by one rule each. A lowered function has
//
//   - only layouts for types (see package typemap), so yaegi never meets a named
//     type, a method, an interface or a closure;
//   - only registers for variables, all declared at its start;
//   - only if and goto for control;
//   - one operation in each statement, on registers and constants;
//   - calls to package machine for all else.
//
// For example, func double(xs []int, i int) int { return xs[i] * 2 } becomes
//
//	func Run(r1 T2, r2 int) int {
//		goto start
//		var frame T1
//		var line, r3, r4 int
//	start:
//		frame = T1(T3(&line))
//		line = K4
//		r3 = len(r1)
//		if r2 < K5 || r2 >= r3 { K6(r2, r3) }
//		r3 = r1[r2]
//		r4 = r3 * K7
//		return r4
//	}
//
// where each T is a type and each K a constant or function that the host gives
// yaegi. Set GONABLA_SHOW_LOWERED=1 to see this text for the functions that run.
//
// A comment that starts "Rule" names a rule and gives its reason. Each rule has a
// program of that name in kernel/interp/testdata/rules, whose output the tests compare with
// the compiler's.
package lower
