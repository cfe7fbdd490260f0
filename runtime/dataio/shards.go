package dataio

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// Shards returns the rows of the files that match a pattern, such as "train-*.npz", as
// a Dataset. Two files are in memory at a time, so together they may be far larger.
// An epoch shuffles the order of the files, and the rows within each.
//
// A batch has the tensors of a .safetensors or .npz file in order of name, or
// those that [Columns] picks. A file that [Load] reads gives one tensor, under its options. The columns of
// tables are matched by name, and are in the order of the first file, or of [Columns].
func Shards(pattern string, options ...Option) (*Dataset, error) {
	uris, err := vfs.Glob(pattern)
	if err == nil && len(uris) == 0 {
		err = status.Errorf(status.NotFound, "", "no file matches")
	}
	if err != nil {
		return nil, describe("Shards", pattern, status.Unknown, err)
	}
	s, err := settingsOf("Shards", options, loadOptions+"Columns")
	if err != nil {
		return nil, err
	}
	reader := &shardReader{settings: s, firstURI: uris[0]}
	parts := make([]part, len(uris))
	for i, uri := range uris {
		parts[i] = func() (*block, error) { return reader.open(uri) }
	}
	return newDataset(-1, nil, parts...), nil
}

type shardReader struct {
	settings
	schemaCheck
	firstURI string
	// names has the columns of the first file, once they are known. It points to nil if that has no header.
	names atomic.Pointer[[]string]
}

// A schemaCheck requires every file to have the dtypes and shapes of the first one that was read.
type schemaCheck struct{ first atomic.Pointer[fileSchema] }

type fileSchema struct{ uri, description string }

// differs returns the first file's URI and description, if that is not this one's.
func (l *schemaCheck) differs(uri, description string) *fileSchema {
	l.first.CompareAndSwap(nil, &fileSchema{uri, description})
	if first := l.first.Load(); first.description != description {
		return first
	}
	return nil
}

func (r *shardReader) open(uri string) (b *block, err error) {
	err = readFile("Shards", uri, r.settings, func(in input) error {
		names, columns, err := r.read(in)
		if err != nil {
			return err
		}
		countRows("", columns)
		var rows []string
		for j, column := range columns {
			rows = append(rows, fmt.Sprintf("%s%v%v", names[j], column.DType(), column.Shape()[1:]))
		}
		if first := r.differs(uri, fmt.Sprint(rows)); first != nil {
			return refuse("a row is %v, but in %s it is %s", rows, first.uri, first.description)
		}
		b = blockOf(columns)
		b.owned = columns
		return nil
	})
	return b, err
}

// read returns a shard's columns, and for each what stands before it in a message.
func (r *shardReader) read(in input) (labels []string, columns []*tensor.Tensor, err error) {
	if in.format().isTable() {
		x, err := r.readTable(in)
		return []string{""}, []*tensor.Tensor{x}, err
	} else if !in.format().holdsMany() {
		x, err := readTensor(in, r.settings)
		return []string{""}, []*tensor.Tensor{x}, err
	}
	tensors, err := readTensors(in)
	if err != nil {
		return nil, nil, err
	}
	defer raw.Release(slices.Collect(maps.Values(tensors))...)
	all := slices.Sorted(maps.Keys(tensors))
	names := r.columns
	if len(names) == 0 {
		names = all
	}
	for _, name := range names {
		if tensors[name] == nil {
			return nil, nil, status.Errorf(status.NotFound, "", "there is no tensor %q; the tensors are %s", name, listed(all))
		}
		raw.Inner(tensors[name]).Retain()
		labels, columns = append(labels, fmt.Sprintf("%.60q ", name)), append(columns, tensors[name])
	}
	return labels, columns, nil
}

// readTable returns a table's columns in the order of the first file's. Files with no header go by position.
func (r *shardReader) readTable(in input) (*tensor.Tensor, error) {
	t, named, err := readNumbers(in, r.settings)
	if err != nil {
		return nil, err
	}
	if in.file.URI() == r.firstURI {
		r.noteNames(t, named)
	} else if r.names.Load() == nil { // an epoch may begin with any file
		err := readFile("", r.firstURI, r.settings, func(first input) error {
			t, named, err := readNumbers(first, r.settings)
			if err == nil {
				r.noteNames(t, named)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	names := *r.names.Load()
	if !named || names == nil {
		return t.matrix(t.columns)
	}
	if len(names) != len(t.columns) || slices.ContainsFunc(names, func(name string) bool { return t.lookUp(name) == nil }) {
		return nil, refuse("the columns are %s, but in %s they are %s; pick those that all files have with dataio.Columns, or name them by position with dataio.Names",
			listed(t.Names()), r.firstURI, listed(names))
	}
	return t.matrix(t.findAll("", names))
}

func (r *shardReader) noteNames(t *Table, named bool) {
	var names []string
	if named {
		names = t.Names()
	}
	r.names.Store(&names)
}
