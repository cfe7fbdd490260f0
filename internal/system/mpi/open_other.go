//go:build nogpu || !((linux || darwin) && (amd64 || arm64))

package mpi

import "errors"

const unsupported = "Open MPI needs Linux or macOS on amd64 or arm64, and a build without the tag nogpu"

func openLibrary(string) (uintptr, error)         { return 0, errors.ErrUnsupported }
func findSymbol(uintptr, string) (uintptr, error) { return 0, errors.ErrUnsupported }
func callFunction(uintptr, ...uintptr) int32      { panic(unsupported) }
