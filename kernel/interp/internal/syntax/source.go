// Package syntax parses cells, which mix imports, declarations, statements and
// magics where a Go file would keep them apart.
package syntax

import (
	"cmp"
	"go/token"
	"strings"
)

// A Source is the text of one cell or file.
type Source struct {
	// Name is "cell 3" or a path.
	Name string
	Text string
	// IsLoaded is set for a file that %load runs, whose main function is not called.
	IsLoaded bool
	// whole is the source that this is a part of, if any.
	whole *Source
}

// Part returns a source for what is left of s when some items are blanked.
func (s *Source) Part(text string) *Source {
	return &Source{Name: s.Name, Text: text, whole: s.Whole()}
}

// Whole undoes Part.
func (s *Source) Whole() *Source { return cmp.Or(s.whole, s) }

// Position returns the line, from 1, and the byte within it, from 0, of an offset.
func (s *Source) Position(offset int) (line, column int) {
	before := s.Text[:offset]
	return strings.Count(before, "\n") + 1, offset - strings.LastIndexByte(before, '\n') - 1
}

// Line returns line n without its ending.
func (s *Source) Line(n int) string {
	for line := range strings.Lines(s.Text) {
		if n--; n == 0 {
			return strings.TrimRight(line, "\r\n")
		}
	}
	return ""
}

// A Diagnostic is a message about a place in a source, if Source is not nil.
type Diagnostic struct {
	Source  *Source
	Offset  int
	Message string
}

// Files are the files that are parsed for one check, and where their text is from.
type Files struct {
	*token.FileSet
	origins map[*token.File]origin
}

type origin struct {
	source *Source
	// shift and lineShift are added to a file's offsets and lines to give the source's.
	shift, lineShift int
}

// FirstPosition leaves room below a cell's positions for those of imported packages.
const FirstPosition = 1 << 28

// NewFiles returns an empty set.
func NewFiles() *Files {
	files := &Files{token.NewFileSet(), map[*token.File]origin{}}
	files.AddFile("", FirstPosition, 0)
	return files
}

// Offset returns the source and the offset of a position. The source is nil if
// the user did not write what is there.
func (f *Files) Offset(position token.Pos) (*Source, int) {
	file := f.File(position)
	from := f.origins[file]
	if from.source == nil {
		return nil, 0
	}
	return from.source, min(max(file.Offset(position)+from.shift, 0), len(from.source.Text))
}

// Line is Offset for lines.
func (f *Files) Line(position token.Pos) (*Source, int) {
	file := f.File(position)
	from := f.origins[file]
	if from.source == nil {
		return nil, 0
	}
	return from.source, file.PositionFor(position, false).Line + from.lineShift
}

// Diagnostic returns a message about a position.
func (f *Files) Diagnostic(position token.Pos, message string) Diagnostic {
	source, offset := f.Offset(position)
	return Diagnostic{source, offset, message}
}
