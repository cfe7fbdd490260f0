// Package compiler lets cells reach the work behind graph.Compile. They instantiate
// a generic function from its source, which can use only exported names.
package compiler

// Compile is graph.Compile for a function of any type. Package graph sets it.
var Compile func(f any) any
