// Package notebook reads and writes Jupyter notebooks (nbformat 4), and renders
// them as HTML.
package notebook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gonabla/gonabla/internal/version"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// The kinds of cell.
const (
	Code     = "code"
	Markdown = "markdown"
	Raw      = "raw"
)

// A Notebook is the content of an .ipynb file. It is written as Jupyter writes
// it, with sorted keys, so that saving makes no needless diff.
type Notebook struct {
	Cells    []*Cell        `json:"cells"`
	Metadata map[string]any `json:"metadata"`
	Major    int            `json:"nbformat"`
	Minor    int            `json:"nbformat_minor"`
}

// A Cell is one cell of a notebook.
type Cell struct {
	Attachments map[string]map[string]any `json:"attachments"`
	Kind        string                    `json:"cell_type"`
	ID          string                    `json:"id"`
	Metadata    map[string]any            `json:"metadata"`
	Source      Text                      `json:"source"`

	// StoredCount and StoredOutputs are as the file has them. Only a cell that is
	// tagged skip-execution keeps them, since any other's would be out of date.
	StoredCount   json.RawMessage `json:"execution_count"`
	StoredOutputs json.RawMessage `json:"outputs"`

	// Count and Outputs are those of this run.
	Count   int       `json:"-"` // 0 if the cell has not run
	Outputs []*Output `json:"-"`
}

// New returns a notebook for the gonabla kernel with one empty cell.
func New() *Notebook {
	n := &Notebook{Major: 4, Minor: 5, Cells: []*Cell{{Kind: Code, ID: "first", Metadata: map[string]any{}}}}
	n.complete()
	return n
}

// Read reads a Go notebook.
func Read(uri string) (*Notebook, error) {
	data, err := vfs.ReadFile(uri)
	if err != nil {
		return nil, err
	}
	n, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", uri, err)
	}
	return n, nil
}

func parse(data []byte) (*Notebook, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("not a notebook: the file is empty")
	}
	if !utf8.Valid(data) {
		return nil, errors.New("not a notebook: the file is not UTF-8 text")
	}
	// Unmarshal checks the whole file; the decoder keeps long numbers exact.
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, explain(err, data)
	}
	var n Notebook
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&n); err != nil {
		return nil, explain(err, data)
	}
	if err := n.check(); err != nil {
		return nil, err
	}
	n.complete()
	return &n, nil
}

// explain rewords a JSON error for someone who has the file before them.
func explain(err error, data []byte) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n"))
		return fmt.Errorf("not a notebook: invalid JSON on line %d: %w", line, err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return fmt.Errorf("not a notebook: the file holds a JSON %s", mismatch.Value)
		}
		return fmt.Errorf("not a notebook: unexpected %s in %q", mismatch.Value, mismatch.Field)
	}
	return err
}

func (n *Notebook) check() error {
	switch {
	case n.Major == 0:
		return errors.New(`not a notebook: it has no "nbformat"`)
	case n.Major != 4:
		return fmt.Errorf("the notebook has format %d, and gonabla reads format 4; convert it with `jupyter nbconvert --to notebook`", n.Major)
	case n.Cells == nil:
		return errors.New(`not a notebook: it has no "cells"`)
	}
	if language := n.language(); language != "" && !strings.EqualFold(language, "go") {
		return fmt.Errorf("the notebook is in %s, not Go; if its cells are Go, change its kernel to gonabla in Jupyter", language)
	}
	for i, cell := range n.Cells {
		if cell == nil || !slices.Contains([]string{Code, Markdown, Raw}, cell.Kind) {
			return fmt.Errorf(`cell %d: "cell_type" must be code, markdown or raw`, i+1)
		}
	}
	return nil
}

func (n *Notebook) language() string {
	spec, _ := n.Metadata["kernelspec"].(map[string]any)
	if language, ok := spec["language"].(string); ok {
		return language
	}
	info, _ := n.Metadata["language_info"].(map[string]any)
	language, _ := info["name"].(string)
	return language
}

// complete adds what the format requires and a file written by hand may lack.
func (n *Notebook) complete() {
	if n.Metadata == nil {
		n.Metadata = map[string]any{}
	}
	if n.Metadata["kernelspec"] == nil {
		n.Metadata["kernelspec"] = map[string]any{"name": "gonabla", "display_name": "Go (gonabla)", "language": "go"}
	}
	n.Metadata["language_info"] = version.LanguageInfo() // of the program that runs it, as in Jupyter
	for i, cell := range n.Cells {
		if cell.Metadata == nil {
			cell.Metadata = map[string]any{}
		}
		if cell.ID == "" && n.Minor >= 5 {
			cell.ID = fmt.Sprintf("gonabla-%d", i+1)
		}
	}
}

// JSON returns the notebook as an .ipynb file.
func (n *Notebook) JSON() ([]byte, error) { return encode(n) }

func encode(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	err := encoder.Encode(value)
	return out.Bytes(), err
}

// HasTag reports whether the cell's metadata lists the tag.
func (c *Cell) HasTag(tag string) bool {
	tags, _ := c.Metadata["tags"].([]any)
	return slices.Contains(tags, any(tag))
}

// Runs reports whether running the notebook runs the cell.
func (c *Cell) Runs() bool {
	return c.Kind == Code && strings.TrimSpace(string(c.Source)) != "" && !c.skipped()
}

func (c *Cell) skipped() bool { return c.HasTag("skip-execution") }

// MarshalJSON writes the fields that the cell's kind has.
func (c *Cell) MarshalJSON() ([]byte, error) {
	fields := map[string]any{"cell_type": c.Kind, "metadata": c.Metadata, "source": c.Source}
	if c.ID != "" {
		fields["id"] = c.ID
	}
	if c.Kind == Code {
		fields["outputs"] = append([]*Output{}, c.Outputs...)
		fields["execution_count"] = nil
		if c.Count > 0 {
			fields["execution_count"] = c.Count
		}
		if c.skipped() && bytes.HasPrefix(c.StoredOutputs, []byte("[")) {
			fields["outputs"], fields["execution_count"] = c.StoredOutputs, c.StoredCount
		}
	} else if c.Attachments != nil {
		fields["attachments"] = c.Attachments
	}
	return encode(fields)
}

// Text is a string that a file holds whole or as a list of lines.
type Text string

// UnmarshalJSON reads either form.
func (t *Text) UnmarshalJSON(data []byte) error {
	lines := []string{""}
	var form any = &lines[0]
	if bytes.HasPrefix(data, []byte("[")) {
		form = &lines
	}
	// From Go 1.27 on, the decoder does not add the field's name to this method's error.
	if json.Unmarshal(data, form) != nil {
		return fmt.Errorf(`not a notebook: unexpected %.20s in "cells.source", which must be text`, data)
	}
	*t = Text(strings.Join(lines, ""))
	return nil
}

// MarshalJSON writes a list of lines, which diffs well.
func (t Text) MarshalJSON() ([]byte, error) {
	return encode(slices.AppendSeq([]string{}, strings.Lines(string(t))))
}
