//go:build !linux && !darwin && !windows

package hostmemory

func systemSupply() func() supply { return fixedSupply(unknown) }
