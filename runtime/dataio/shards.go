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
// those that [Columns] picks. A file that [Load] reads gives one tensor, under its options.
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
	reader := &shardReader{settings: s}
	parts := make([]part, len(uris))
	for i, uri := range uris {
		parts[i] = func() (*block, error) { return reader.open(uri) }
	}
	return newDataset(-1, nil, parts...), nil
}

type shardReader struct {
	settings
	schemaCheck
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
	if !in.format().holdsMany() {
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
