//go:build !linux && !darwin && !windows

package hostmemory

func systemCapacity() func() capacity { return fixedCapacity(unknown) }
