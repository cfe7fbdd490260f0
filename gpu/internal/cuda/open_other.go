//go:build nogpu || !((linux && (amd64 || arm64)) || (windows && amd64))

package cuda

import "errors"

const unsupported = "CUDA needs Linux on amd64 or arm64, or Windows on amd64, and a build without the tag nogpu"

func openLibrary(string) (uintptr, error)         { return 0, errors.ErrUnsupported }
func findSymbol(uintptr, string) (uintptr, error) { return 0, errors.ErrUnsupported }
func callFunction(uintptr, ...uintptr) uintptr    { panic(unsupported) }
func leaveSignalsToGo(uintptr) error              { return nil }
