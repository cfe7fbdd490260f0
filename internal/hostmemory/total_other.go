//go:build !linux && !darwin

package hostmemory

func total() int { return 0 }
