// Package session remembers what cells have defined, and compiles each new cell
// against that.
//
// # Checking a cell
//
// Every cell is type-checked as a package of its own, so a cell that is rejected leaves
// nothing behind. The session keeps each definition as a little source text. After
// x := 1, the cell x + 1 is checked behind a prelude that holds
//
//	var x·1 int
//
// Every declaration has such a unique name, so that an old and a new type Net can stand
// side by side. The plain name x is bound to x·1 in the scope of each file that uses it.
//
// A cell's statements are checked as the body of a function, which gives := its usual
// meaning. The variables that they declare then become package-level variables for go/ssa.
//
// # Redefinition
//
// Older code follows a name that is declared again, in one of three ways:
//
//   - x := 2 keeps the type, so it assigns to the same variable. Likewise a function
//     with the same signature takes over the machine.Slot that its callers go through.
//   - x := "two" makes a new variable. Each function, method and literal that uses x is
//     invalidated, and is recompiled at its next call (recompile.go and routine.go).
//   - const n = 3 changes what is computed from it, such as type row [n]int and the
//     signatures that name row. Those are derived: declared again from their old text,
//     in this cell's prelude (derive.go).
//
// A type that is declared as it once was is that earlier type again (restore.go).
//
// A Session is not safe for concurrent use, and its callers hold bindings.Mutex.
package session
