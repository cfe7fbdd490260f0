// Package export turns a notebook's cells into one Go program.
//
// Each cell is checked as the engine would check it, in a session that assumes
// that it ran. Then its text is edited, which keeps the comments: declarations
// move to the package level and statements into main. Names are settled last,
// when all are known, and until then the text holds a marker for each. The
// program is then checked itself, so that what is returned compiles.
//
// A program cannot recompile its functions as a session does. A notebook whose output
// could depend on that is refused (reach.go), as is one that could show that a type
// was renamed, or had a method early (reflection.go).
//
// Callers hold bindings.Mutex.
package export
