// Package export turns a notebook's cells into one Go program.
//
// Each cell is checked as the engine would check it, in a session that assumes
// that it ran. Then its text is edited, which keeps the comments: declarations
// move to the package level and statements into main. Names are settled last,
// when all are known, and until then the text holds a marker for each. The
// program is then checked itself, so that what is returned compiles.
//
// Callers hold bindings.Mutex.
package export
