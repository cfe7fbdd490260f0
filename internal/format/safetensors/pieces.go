package safetensors

// What is here lets a model be loaded in little more memory than its own.

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/status"
)

const (
	pieceElements = 1 << 16
	// A chunk is large enough that the latency of a remote read is small beside it.
	chunkBytes = 4 << 20
)

// Pieces yields an entry a few rows at a time, each piece with the position of its first row on the first axis.
// A scalar, an empty tensor, and one whose elements are not whole bytes in the file are one piece.
func (e Entry) Pieces() iter.Seq2[int, Entry] {
	return func(yield func(int, Entry) bool) {
		if e.Shape.Size() <= pieceElements || storedTypes[e.stored].bits < 8 {
			yield(0, e)
			return
		}
		rows, step := e.Shape[0], max(1, pieceElements/e.Shape[1:].Size())
		rowBytes := (e.to - e.from) / int64(rows)
		for from := 0; from < rows; from += step {
			piece, to := e, min(from+step, rows)
			piece.Shape = slices.Concat([]int{to - from}, e.Shape[1:])
			piece.from, piece.to = e.from+int64(from)*rowBytes, e.from+int64(to)*rowBytes
			if !yield(from, piece) {
				return
			}
		}
	}
}

// eachChunk reads an entry's bytes through a buffer, until f returns an error.
func (e Entry) eachChunk(buffer []byte, f func(chunk []byte) error) error {
	r := e.reader()
	for left := e.to - e.from; left > 0; left -= int64(len(buffer)) {
		chunk := buffer[:min(left, int64(len(buffer)))]
		if err := tensorbytes.ReadFull(r, chunk); err != nil {
			return fmt.Errorf("tensor %.200q: %w", e.Name, err)
		}
		if err := f(chunk); err != nil {
			return err
		}
	}
	return nil
}

// Equal reports whether two entries have the same dtype, shape and bytes.
func (e Entry) Equal(other Entry) (bool, error) {
	if e.stored != other.stored || !e.Shape.Equal(other.Shape) {
		return false, nil
	}
	size := min(e.to-e.from, chunkBytes)
	r, theirs, differs := other.reader(), make([]byte, size), errors.New("they differ")
	err := e.eachChunk(make([]byte, size), func(ours []byte) error {
		err := tensorbytes.ReadFull(r, theirs[:len(ours)])
		if err == nil && !bytes.Equal(ours, theirs[:len(ours)]) {
			return differs
		}
		return err
	})
	if errors.Is(err, differs) {
		return false, nil
	}
	return err == nil, err
}

// isRemote reports whether to read a file twice would fetch it twice. The Hub's files are read from its cache.
func isRemote(uri string) bool {
	scheme, _, ok := strings.Cut(uri, "://")
	return ok && !slices.Contains([]string{"file", "mem", "hf"}, strings.ToLower(scheme))
}

// Prefetch reads the entries through, so that a damaged file or a lost connection shows before anything is
// changed, and then calls f with entries that can be read once more, in order. That read fails
// if the bytes have changed. Those of a remote file are copied to a temporary one.
func Prefetch(entries map[string]Entry, f func(map[string]Entry) error) error {
	var copies *os.File
	var end int64
	fetched, buffer := make(map[string]Entry, len(entries)), make([]byte, chunkBytes)
	noRoom := func(err error) error {
		return status.Errorf(status.ResourceExhausted, "", "cannot keep a copy of the weights while they load: %w; set TMPDIR to a folder with room, or download the file first", err)
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		e := entries[key]
		err := e.checkType()
		if err != nil {
			return err
		}
		if e.remote && copies == nil {
			if copies, err = os.CreateTemp("", "gonabla-weights-"); err != nil {
				return noRoom(err)
			}
			defer os.Remove(copies.Name())
			defer copies.Close()
		}
		var checksum uint32
		err = e.eachChunk(buffer, func(chunk []byte) error {
			if checksum = crc32.Update(checksum, castagnoli, chunk); !e.remote {
				return nil
			}
			if _, err := copies.Write(chunk); err != nil {
				return noRoom(err)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if e.remote {
			e.data, e.from, e.to, e.remote = copies, end, end+e.to-e.from, false
			end = e.to
		}
		e.data = &rereader{ReaderAt: e.data, end: e.to, first: checksum}
		fetched[key] = e
	}
	return f(fetched)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A rereader compares the checksum of an entry's second read, when that comes to the end, with that of its first.
type rereader struct {
	io.ReaderAt
	end           int64
	first, second uint32
}

func (r *rereader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.ReaderAt.ReadAt(p, offset)
	if r.second = crc32.Update(r.second, castagnoli, p[:n]); offset+int64(n) == r.end && r.second != r.first {
		return 0, corrupt("its bytes differ from those that were read a moment ago")
	}
	return n, err
}
