// Package interp is the engine behind the kernel, the REPL and gonabla run.
//
// A cell passes through these packages, in order:
//
//   - syntax splits it into imports, declarations, statements and magics;
//   - session checks it with go/types, against what earlier cells defined;
//   - lower rewrites it into a small subset of Go, and hands that to yaegi;
//   - machine supports it as it runs: calls, panics, goroutines and interrupts.
//
// typemap and rtype give its types a form at run time, and bindings holds the
// compiled packages that it can import.
//
// The engine writes to os.Stdout and os.Stderr, reads os.Stdin, and shows values
// through package display. A front end redirects those.
package interp
