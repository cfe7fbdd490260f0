package scope

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
)

// A Position is a line of the user's code.
type Position struct {
	// File is a path, or a cell's name such as "cell 3".
	File string
	Line int
	// Source is the whole text of a cell, and nil for compiled code.
	Source *string
}

// Text returns the line of source, or "" if it is unknown.
func (p Position) Text() string {
	if p.Source != nil {
		if lines := strings.SplitN(*p.Source, "\n", p.Line+1); 0 < p.Line && p.Line <= len(lines) {
			return lines[p.Line-1]
		}
	}
	return ""
}

// String returns the position as "cell 3, line 2", or "" if it is unknown.
func (p Position) String() string {
	if p.Line == 0 {
		return ""
	}
	return fmt.Sprintf("%s, line %d", p.File, p.Line)
}

// A Locator knows which line of interpreted code a goroutine is running.
type Locator interface {
	Position() Position
}

const modulePrefix = "github.com/gonabla/gonabla/"

// publicPackages lists what a program can import from this module. A test keeps it complete.
var publicPackages = strings.Fields(`gpu gradients gradients/checkpoint gradients/nn gradients/optim gradients/pretrained
	kernel kernel/interp
	notebooks repl runtime/backend runtime/backend/conformance runtime/cluster runtime/cpu runtime/dataio
	runtime/dlpack runtime/graph runtime/ops runtime/parallel runtime/status runtime/tensor runtime/vfs runtime/vfs/gcs
	runtime/tensormat runtime/tokenizer runtime/vfs/hf runtime/vfs/vfstest runtime/vfs/web viz viz/live`)

// inLibrary reports whether a function, named as in a stack trace, is in a public or an internal package
// of this module. Any other code is a user's, even in this repository, as the benchmarks in cmd/bench are.
func inLibrary(function string) bool {
	name, inModule := strings.CutPrefix(function, modulePrefix)
	path, _, _ := strings.Cut(name, ".")
	return inModule && (slices.Contains(publicPackages, path) || strings.Contains(path, "internal/"))
}

// Caller returns the line of the user's code that the calling goroutine is
// running. That costs nanoseconds in a cell, and about a microsecond in a
// compiled program, where it walks the stack to the first frame outside the library.
func Caller() Position {
	if locator := Current().Locator; locator != nil {
		return locator.Position()
	}
	var callers [64]uintptr
	for skip := 2; ; skip += len(callers) { // every stack ends outside the library
		frames := runtime.CallersFrames(callers[:runtime.Callers(skip, callers[:])])
		for more := true; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			if !inLibrary(frame.Function) {
				return Position{File: frame.File, Line: frame.Line}
			}
		}
	}
}
