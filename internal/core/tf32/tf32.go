// Package tf32 holds the one setting that lets a GPU multiply float32 matrices
// in TensorFloat-32, which keeps only 10 bits of each operand's significand.
package tf32

import "sync/atomic"

// Allowed is read as each matrix product or convolution is queued. It starts off.
var Allowed atomic.Bool
