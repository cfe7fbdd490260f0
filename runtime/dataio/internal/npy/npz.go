package npy

import (
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

const (
	// ArchiveMagic begins an npz file, as it does any zip file.
	ArchiveMagic = "PK"

	extension = ".npy"
)

// ReadArchive returns the tensors of an npz file. limit is as in a [stream.Stream], for all of them together.
func ReadArchive(r io.ReaderAt, size, limit int64) (map[string]*tensor.Tensor, error) {
	archive, err := zip.NewReader(r, size)
	if errors.Is(err, zip.ErrFormat) {
		return nil, stream.Corrupt("not an npz file, or one that is cut short: it has no list of contents at its end")
	}
	if err != nil {
		return nil, stream.Truncated(err, "its list of contents")
	}
	if err := checkClaims(archive.File, size, limit); err != nil {
		return nil, err
	}
	tensors := map[string]*tensor.Tensor{}
	for _, file := range archive.File {
		name := strings.TrimSuffix(file.Name, extension)
		if tensors[name] != nil {
			return nil, stream.Corrupt("the array %.200q comes twice", name)
		}
		if tensors[name], err = readMember(file); err != nil {
			return nil, fmt.Errorf("array %.200q: %w", name, err)
		}
	}
	return tensors, nil
}

// checkClaims adds up the sizes, since members that overlap can claim the same bytes many times.
func checkClaims(files []*zip.File, size, limit int64) error {
	var stored, expanded uint64
	compressed := false
	for _, file := range files {
		if !strings.HasSuffix(file.Name, extension) {
			return status.Errorf(status.InvalidArgument, "", "not an npz file: it holds %.200q; save PyTorch's weights with safetensors.torch.save_file", file.Name)
		}
		most := file.CompressedSize64
		if file.Method != zip.Store {
			compressed, most = true, most*stream.MaxInflation
		}
		if file.CompressedSize64 > uint64(size)-stored || file.UncompressedSize64 > most {
			return stream.Corrupt("%.200q claims more bytes than the file can hold", file.Name)
		}
		stored, expanded = stored+file.CompressedSize64, expanded+file.UncompressedSize64
	}
	return stream.CheckLimit("the content", int64(expanded), limit, compressed)
}

func readMember(file *zip.File) (*tensor.Tensor, error) {
	r, err := file.Open()
	if err != nil {
		return nil, stream.Truncated(err, "its zip header")
	}
	defer r.Close()
	return Read(&stream.Stream{Reader: bufio.NewReader(r), Most: int64(file.UncompressedSize64)}, 0)
}

// WriteArchive writes an npz file, without compression, as numpy.savez does.
func WriteArchive(w io.Writer, tensors map[string]*tensor.Tensor) error {
	archive := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		if tensors[name] == nil {
			return status.Errorf(status.InvalidArgument, "", "tensor %q is nil", name)
		}
		if !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
			return status.Errorf(status.InvalidArgument, "", "npz cannot name a tensor %q", name)
		}
		member, err := archive.CreateHeader(&zip.FileHeader{Name: name + extension, Method: zip.Store})
		if err == nil {
			err = Write(member, tensors[name])
		}
		if err != nil {
			return fmt.Errorf("tensor %q: %w", name, err)
		}
	}
	return archive.Close()
}
