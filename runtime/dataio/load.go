// Package dataio reads tensors from files, and cuts them into batches.
package dataio

import (
	"bufio"
	"compress/gzip"
	"errors"
	"io/fs"
	"math"
	"os"
	"strings"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// An Option adjusts how a file is read.
type Option func(*settings)

type settings struct {
	maxBytes int64
}

// MaxBytes sets the size of the largest tensor that a file may declare. The default is 8 GiB.
func MaxBytes(n int64) Option { return func(s *settings) { s.maxBytes = n } }

// maxInflation is the most that gzip can expand its input.
const maxInflation = 1032

// Load reads a tensor from an IDX file, the format of MNIST, which may be
// compressed with gzip. The tensor has the file's dtype. The URI is a path, with
// or without file:// before it.
func Load(uri string, options ...Option) (*tensor.Tensor, error) {
	s := settings{maxBytes: 8 << 30}
	for _, option := range options {
		option(&s)
	}
	x, err := load(strings.TrimPrefix(uri, "file://"), s)
	if err == nil {
		return x, nil
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err // without the path, which is given below
	}
	code := status.CodeOf(err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		code = status.NotFound
	case errors.Is(err, fs.ErrPermission):
		code = status.PermissionDenied
	case code == status.Unknown:
		code = status.DataLoss
	}
	return nil, status.Errorf(code, "Load", "%s: %w", uri, err)
}

func load(path string, s settings) (*tensor.Tensor, error) {
	if scheme, _, ok := strings.Cut(path, "://"); ok {
		return nil, status.Errorf(status.Unimplemented, "", "there is no filesystem for the scheme %q; download the file first", scheme)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, status.Errorf(status.FailedPrecondition, "", "is a directory")
	}
	size := info.Size()
	if !info.Mode().IsRegular() {
		size = math.MaxInt64 / maxInflation // a pipe's is unknown
	}
	reader := bufio.NewReader(file)
	if magic, _ := reader.Peek(2); string(magic) != "\x1f\x8b" {
		return readIDX(reader, size, s)
	}
	inflated, err := gzip.NewReader(reader)
	if err != nil {
		return nil, err
	}
	return readIDX(inflated, size*maxInflation, s)
}
