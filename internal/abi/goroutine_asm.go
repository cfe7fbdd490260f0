//go:build amd64 || arm64

package abi

// goroutine returns the runtime's record of the calling goroutine.
func goroutine() *Stack
