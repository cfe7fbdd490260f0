// Package machine is the runtime library of interpreted code. Package lower turns
// m[k] = v, for example, into a call of a helper that [Map.Update] makes. It has three jobs.
//
// First, it implements what yaegi gets wrong or lacks: calls, defer, panic,
// goroutines, channels, maps and interfaces. Every interpreted function is entered
// through [Code], which pushes a [Frame]. The frames give tracebacks, bound
// recursion, run deferred calls and notice interrupts.
//
// Second, it keeps the process, and so a notebook's variables, alive through mistakes
// that are fatal in a compiled program. A cell that calls os.Exit or Mutex.Unlock
// really calls an [Override], which ends only the cell. Other overrides check for
// free memory (memory.go), or give fmt and the encoders a copy of each map (snapshot.go).
//
// Third, it is the fast tier: a register machine for [Bytecode]. execute.go has its loop,
// and the files named steps have the operations that are not in it. access.go has the
// rules by which it reaches memory.
//
// Values arrive as their layouts, which have no names or methods (see package
// typemap). A function here that takes a parameter named helper returns a function
// of that type, which implements one instruction for yaegi. One that returns a [Step] does
// so for the fast tier.
package machine
