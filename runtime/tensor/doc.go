// Package tensor holds n-dimensional arrays and the operations on them.
//
// A [Tensor] never changes, unless it is a [Variable]. Its dtype is known at run
// time. Names, broadcasting and negative axes are NumPy's; dtypes promote as in
// PyTorch. Reshapes, transposes and slices are views, and copy nothing. Memory
// needs no calls from the user. Every function may be called from any goroutine.
//
// Misuse, such as shapes that do not match, panics with a *status.Error that
// names the op and the values. [Try] turns that into an error.
package tensor
