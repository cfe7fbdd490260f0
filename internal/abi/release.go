package abi

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// Toolchain is the newest Go that gonabla is tested with. Release archives are
// built with it, and errors recommend it.
const Toolchain = "go1.27.3"

// An UnknownGoError says that this program was built with a Go that differs from
// the ones that gonabla knows.
type UnknownGoError struct {
	// Part is what differs, such as "profiler labels".
	Part string
}

// Cause says what is wrong, without the remedy.
func (e *UnknownGoError) Cause() string {
	return fmt.Sprintf("gonabla does not know the %s of %s, which built this program", e.Part, runtime.Version())
}

func (e *UnknownGoError) Error() string {
	return e.Cause() + "; build it with GOTOOLCHAIN=" + Toolchain + " in the environment"
}

// Check returns an *UnknownGoError for part unless holds returns true. A wrong
// layout may make holds panic or read a bad address, and either counts as false.
func Check(part string, holds func() bool) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	err = &UnknownGoError{Part: part}
	if holds() {
		return nil
	}
	return err
}

// onHeap makes what a check stores in it escape.
var onHeap any //nolint:unused // it need only be written
