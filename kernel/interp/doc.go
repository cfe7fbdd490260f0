// Package interp runs Go cells. It is the engine behind the Jupyter kernel, the REPL
// and gonabla run.
//
// An [Engine] keeps what its cells define. A front end gives each cell to
// [Engine.Execute], and shows the [Result]. [Engine.Complete], [Engine.Inspect] and
// [Completeness] help with editing, and [Export] turns cells into a program.
//
// Cells write to os.Stdout and os.Stderr and read os.Stdin, which a front end redirects.
//
// # The parts
//
// A cell meets the packages under internal in this order:
//
//  1. syntax splits it into imports, declarations, statements and magics.
//  2. session type-checks it against what earlier cells defined. bindings supplies the
//     compiled packages that it can import, and gotypes what go/types has no API for.
//  3. literal turns its large composite literals into data.
//  4. lower rewrites it into a small subset of Go, for the interpreter yaegi, and its hot
//     functions into bytecode. typemap and rtype make its types real to package reflect.
//  5. machine runs the bytecode, and supports both tiers: calls, panics, goroutines and interrupts.
//
// Beside that path, assist answers questions about unfinished code, and export writes
// programs. randomprogram and endurance are for tests.
package interp
