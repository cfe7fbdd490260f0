// Package session remembers what cells have defined, and type-checks each new
// cell against that.
//
// Every cell is checked as a package of its own, so a cell that is rejected
// leaves nothing behind, and the checker's objects are soon garbage. The session
// keeps each definition as a little source text. The ones that a cell needs are
// put before it, as a prelude of one file each.
//
// In that package every declaration has a unique name, so that an old and a new
// type of one name can stand side by side. Plain names are bound in the scope of
// each file: to what they meant when a definition was written or, in the cell's
// own files, to what they mean now.
//
// A cell's statements are checked as the body of a function, which gives := its
// usual meaning. The variables that they declare are then made visible to the
// cell's functions, and turned into package-level variables for go/ssa.
//
// A Session is not safe for concurrent use, and its callers hold bindings.Mutex.
package session
