//go:build !amd64 && !arm64

package abi

func goroutine() *Stack { return nil }
