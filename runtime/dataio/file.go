package dataio

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/dataio/internal/idx"
	"github.com/gonabla/gonabla/runtime/dataio/internal/npy"
	"github.com/gonabla/gonabla/runtime/dataio/internal/parquet"
	"github.com/gonabla/gonabla/runtime/dataio/internal/pixels"
	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

type format int

const (
	unknownFormat format = iota
	npyFormat
	idxFormat
	csvFormat
	tsvFormat
	parquetFormat
	jsonFormat
	jsonLinesFormat
	pngFormat
	jpegFormat
	// otherImageFormat is read, but not written.
	otherImageFormat
	npzFormat
	safetensorsFormat
)

const gzipExtension = ".gz"

var formats = map[string]format{
	".npy": npyFormat, ".idx": idxFormat, ".csv": csvFormat, ".tsv": tsvFormat, ".tab": tsvFormat, ".png": pngFormat,
	".jpg": jpegFormat, ".jpeg": jpegFormat, ".npz": npzFormat, ".safetensors": safetensorsFormat,
	".jpe": jpegFormat, ".jfif": jpegFormat, ".jif": jpegFormat, ".pjpeg": jpegFormat, ".pjp": jpegFormat,
	".webp": otherImageFormat, ".gif": otherImageFormat, ".bmp": otherImageFormat, ".tif": otherImageFormat, ".tiff": otherImageFormat,
	".pgm": otherImageFormat, ".ppm": otherImageFormat,
	".parquet": parquetFormat, ".pq": parquetFormat, ".json": jsonFormat, ".jsonl": jsonLinesFormat, ".ndjson": jsonLinesFormat,
}

// plainName returns a file's name in lower case, without any ".gz".
func plainName(uri string) string {
	return strings.TrimSuffix(strings.ToLower(vfs.Base(uri)), gzipExtension)
}

// formatByName returns the format that a URI's extension stands for.
func formatByName(uri string) format {
	name := plainName(uri)
	if strings.HasSuffix(name, "-ubyte") { // as in train-images-idx3-ubyte
		return idxFormat
	}
	return formats[path.Ext(name)]
}

// holdsMany reports whether the format is one of named tensors.
func (f format) holdsMany() bool { return f == npzFormat || f == safetensorsFormat }

// isTable reports whether the format has columns.
func (f format) isTable() bool { return f >= csvFormat && f <= jsonLinesFormat }

func (f format) isImage() bool { return f >= pngFormat && f <= otherImageFormat }

// An input is an open file.
type input struct {
	*stream.Stream
	file *vfs.File
}

// format trusts the name where it has a known extension, so that a damaged file is called so.
func (in input) format() format {
	if f := formatByName(in.file.URI()); f != unknownFormat {
		return f
	}
	const safetensorsBrace = 8
	switch head, _ := in.Peek(pixels.HeadLength); {
	case len(head) > safetensorsBrace && string(head[4:safetensorsBrace+1]) == "\x00\x00\x00\x00{":
		return safetensorsFormat
	case in.Begins(npy.Magic):
		return npyFormat
	case in.Begins(npy.ArchiveMagic + "\x03"):
		return npzFormat
	case in.Begins(parquet.Magic + "\x15"):
		return parquetFormat
	case pixels.IsImage(head):
		return otherImageFormat
	case in.Begins(idx.Magic):
		return idxFormat
	case slices.Contains([]string{".txt", ".dat", ".data"}, path.Ext(plainName(in.file.URI()))):
		return csvFormat
	}
	return unknownFormat
}

// randomAccess returns the content for a format that is not read in order.
func (in input) randomAccess() (content io.ReaderAt, size int64, err error) {
	if !in.Compressed {
		return in.file, in.Most, nil
	}
	data, err := in.ReadAll()
	return bytes.NewReader(data), int64(len(data)), err
}

// readFile opens a file for read, whose ops no tape or trace sees, and names the file in any error.
func readFile(op, uri string, s settings, read func(input) error) error {
	file, err := vfs.Open(uri)
	if err != nil {
		return describe(op, uri, status.Unknown, err)
	}
	defer file.Close()
	content, err := stream.Open(file, file.Size(), s.maxBytes)
	if err == nil {
		err = unhandled(func() error { return read(input{content, file}) })
	}
	return describe(op, uri, status.DataLoss, err)
}

// writeFile replaces a file with what write gives, all or nothing, compressed if the name ends with ".gz".
func writeFile(op, uri string, write func(io.Writer) error) error {
	return describe(op, uri, status.Unknown, vfs.Replace(uri, func(w io.Writer) error {
		file := bufio.NewWriterSize(w, 1<<16)
		content, finish := io.Writer(file), func() error { return nil }
		if strings.HasSuffix(strings.ToLower(uri), gzipExtension) {
			compressor := gzip.NewWriter(file)
			content, finish = compressor, compressor.Close
		}
		if err := unhandled(func() error { return write(content) }); err != nil {
			return err
		}
		if err := finish(); err != nil {
			return err
		}
		return file.Flush()
	}))
}

func unhandled(f func() error) (err error) {
	defer status.Catch(&err)
	raw.Unhandled(func() { err = f() })
	return err
}

// describe puts the op and the URI before an error, and gives it a code if it has none.
func describe(op, uri string, code status.Code, err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*status.Error](err); ok {
		if e == err && strings.HasPrefix(e.Message, uri+": ") { // one of vfs
			renamed := *e
			renamed.Op = op
			return &renamed
		}
		code = e.Code
	}
	return status.Errorf(code, op, "%s: %w", uri, err)
}

func refuse(format string, args ...any) error {
	return status.Errorf(status.InvalidArgument, "", format, args...)
}
