// Package machine is the run-time support of lowered code: its calls, defers,
// panics and goroutines, and the operations that yaegi cannot be trusted with.
//
// Every interpreted function is entered through a compiled wrapper, which keeps
// a Frame for it. Frames give tracebacks, bound recursion, run deferred calls
// and notice interrupts.
//
// Operands arrive in their layouts (see package typemap). A function here that
// returns a reflect.Value makes the helper for one instruction.
package machine
