//go:build (linux || darwin) && (amd64 || arm64) && !nogpu

package mpi

import "github.com/ebitengine/purego"

const unsupported = ""

// Open MPI's plugins look for its symbols among the global ones.
func openLibrary(path string) (uintptr, error) {
	return purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_GLOBAL)
}

func findSymbol(library uintptr, name string) (uintptr, error) { return purego.Dlsym(library, name) }

func callFunction(address uintptr, args ...uintptr) int32 {
	result, _, _ := purego.SyscallN(address, args...)
	return int32(result)
}
