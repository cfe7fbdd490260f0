package debugger

import (
	"encoding/binary"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A front end finds the cell that a path stands for by hashing each cell's text. No such file exists.
// JupyterLab shows "Cell [3]" in place of a path only if that has "ipykernel_" in it.
const cellPrefix, cellSuffix, hashSeed = "like_ipykernel_", ".go", 0xc70f6907

// pathOf returns the path by which the front end knows a source, and remembers the source under it.
func (d *Debugger) pathOf(source *syntax.Source) string {
	source = source.Whole()
	path := source.Name
	if !filepath.IsAbs(path) {
		path = cellPrefix + strconv.FormatUint(uint64(murmur2(source.Text)), 10) + cellSuffix
	}
	d.sources[path] = source
	return path
}

// murmur2 is Austin Appleby's 32-bit MurmurHash2, the only hash that JupyterLab has.
func murmur2(text string) uint32 {
	const multiplier = 0x5bd1e995
	hash, data := hashSeed^uint32(len(text)), []byte(text)
	for ; len(data) >= 4; data = data[4:] {
		word := binary.LittleEndian.Uint32(data) * multiplier
		hash = hash*multiplier ^ (word^word>>24)*multiplier
	}
	if len(data) > 0 {
		hash = (hash ^ binary.LittleEndian.Uint32(append(data, 0, 0, 0))) * multiplier
	}
	hash = (hash ^ hash>>13) * multiplier
	return hash ^ hash>>15
}

func (d *Debugger) hasBreakpoint(site *machine.Site) bool {
	for path, lines := range d.breakpoints {
		if slices.Contains(lines, site.Line) && d.pathOf(site.Source) == path {
			return true
		}
	}
	return false
}

// setBreakpoints moves each to the first line, from its own on, at which a statement starts.
func (d *Debugger) setBreakpoints(path string, wanted []int) []Object {
	var stops []int
	if source := d.sourceAt(path); source != nil {
		stops = statementLines(source, !strings.HasPrefix(path, cellPrefix))
	}
	placed, lines := []Object{}, []int{}
	for _, line := range wanted {
		i, _ := slices.BinarySearch(stops, line)
		if i < len(stops) {
			line = stops[i]
		}
		lines = append(lines, line)
		placed = append(placed, Object{"verified": i < len(stops), "line": line, "source": Object{"path": path}})
	}
	if d.breakpoints[path] = slices.Compact(slices.Sorted(slices.Values(lines))); len(lines) == 0 {
		delete(d.breakpoints, path)
	}
	d.generation.Add(1)
	return placed
}

func statementLines(source *syntax.Source, isFile bool) (lines []int) {
	add := func(file *ast.File, lineOf func(token.Pos) int) {
		ast.PreorderStack(file, nil, func(node ast.Node, _ []ast.Node) bool {
			switch node.(type) {
			case *ast.BlockStmt, *ast.CaseClause, *ast.CommClause:
			case ast.Stmt:
				lines = append(lines, lineOf(node.Pos()))
			}
			return true
		})
	}
	files := syntax.NewFiles()
	if isFile {
		file, _ := parser.ParseFile(files.FileSet, "", source.Text, parser.SkipObjectResolution) // it has what could be read
		add(file, func(at token.Pos) int { return files.PositionFor(at, false).Line })
	} else if cell, _ := files.Parse(source); cell != nil {
		for _, file := range []*ast.File{cell.Declarations, cell.Statements} {
			add(file, func(at token.Pos) int { _, line := files.Line(at); return line })
		}
	}
	slices.Sort(lines)
	return lines
}
