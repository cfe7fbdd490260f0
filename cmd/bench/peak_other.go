//go:build !amd64

package main

import "math"

// peakFlops is not measured on this architecture.
func peakFlops() float64 { return math.NaN() }
