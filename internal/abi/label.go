package abi

import (
	"context"
	"runtime/pprof"
	"unsafe"
)

// Label is one of a goroutine's profiler labels.
type Label struct {
	Key   string `go:"Key"`
	Value string `go:"Value"`
}

// LabelSet is what the profiler expects a goroutine's label pointer to lead to.
type LabelSet struct {
	// List is sorted by key.
	List []Label `go:"List"`
}

// Labels returns the calling goroutine's profiler labels, or nil.
//
//go:linkname Labels runtime/pprof.runtime_getProfLabel
func Labels() *LabelSet

// SetLabels replaces the calling goroutine's profiler labels. Goroutines that it
// starts later inherit the pointer.
//
//go:linkname SetLabels runtime/pprof.runtime_setProfLabel
func SetLabels(labels *LabelSet)

// VerifyLabels checks that labels have the layout of LabelSet, and that the
// runtime keeps and hands on the very pointer that it is given.
func VerifyLabels() error {
	return Check("profiler labels", func() bool {
		defer SetLabels(Labels())
		pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("b", "22", "a", "1")))
		theirs := Labels()
		if len(theirs.List) != 2 || theirs.List[0] != (Label{"a", "1"}) || theirs.List[1] != (Label{"b", "22"}) {
			return false
		}
		ours, inherited := &LabelSet{List: theirs.List}, make(chan unsafe.Pointer)
		SetLabels(ours)
		go func() { inherited <- unsafe.Pointer(Labels()) }()
		return <-inherited == unsafe.Pointer(ours) && Labels() == ours
	})
}
