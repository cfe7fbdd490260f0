package scope

import (
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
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

// A Charge tells the profiler whom a goroutine's ops are for.
type Charge struct {
	Position Position
	Backward bool
	// Nested sums the nanoseconds of the spans within the op that is under way, if one is.
	Nested *atomic.Int64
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

// Caller returns the line of the user's code that the calling goroutine is
// running. That costs nanoseconds in a cell, and about a microsecond in a
// compiled program, where it walks the stack to the first frame that is not ours.
func Caller() Position {
	if locator := Current().Locator; locator != nil {
		return locator.Position()
	}
	var callers [64]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if !strings.HasPrefix(frame.Function, modulePrefix) || strings.HasSuffix(frame.File, "_test.go") {
			return Position{File: frame.File, Line: frame.Line}
		}
	}
	return Position{}
}
