package cell

import (
	"errors"

	"github.com/gonabla/gonabla/internal/display"
)

// A Completion is the ways to finish a word.
type Completion struct {
	// Start and End are the bytes of the text that a match replaces.
	Start, End int
	Matches    []Match
}

// A Match is one way to finish a word.
type Match struct{ Text, Kind, Detail string }

// Complete returns the ways to finish the word at a byte offset.
func (e *Engine) Complete(_ string, offset int) Completion {
	return Completion{Start: offset, End: offset}
}

// Inspect describes the name at a byte offset, or returns nil.
func (e *Engine) Inspect(string, int) display.Bundle { return nil }

// Export returns cells as one Go program.
func Export([]string) (string, error) { return "", errors.ErrUnsupported }

func who(*execution, string) error       { return errors.ErrUnsupported }
func printType(*execution, string) error { return errors.ErrUnsupported }
func printDoc(*execution, string) error  { return errors.ErrUnsupported }
