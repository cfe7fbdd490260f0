// Package lower turns checked Go into what the two tiers run: a small subset of Go
// that yaegi gets right, for cold code, and bytecode for the fast tier.
//
// go/ssa does the first half. It instantiates generics, makes every conversion
// and promoted method explicit, and turns switches, range loops and assignments
// into simple instructions in a defined order. Both tiers share that
// order (order.go), liveness, layouts and the helpers of package machine.
//
// # For yaegi
//
// A writer makes each instruction a statement or two, by one rule each. Its function has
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
// yaegi.
//
// # For the fast tier
//
// A plan decides which values need no instruction, and an assembler writes the rest as
// [machine.Bytecode]. The same function is three instructions:
//
//	LoadElement    r1, xs, i
//	Multiply       r2, r1, 2
//	StoreAndReturn r2
//
// Set GONABLA_SHOW_LOWERED=1 to see both forms. tier.go says which a function gets.
//
// A comment that starts "Rule" names a rule and gives its reason. Each rule has a
// program of that name in kernel/interp/testdata/rules, whose output the tests compare with
// the compiler's.
package lower
