package dataio

import (
	"fmt"
	"io"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/runtime/dataio/internal/delimited"
	"github.com/gonabla/gonabla/runtime/dataio/internal/idx"
	"github.com/gonabla/gonabla/runtime/dataio/internal/npy"
	"github.com/gonabla/gonabla/runtime/dataio/internal/pixels"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Save writes a tensor in the format of the extension, compressed if ".gz" follows
// that. A save that fails or is interrupted leaves the file as it was.
//
//   - .npy holds any tensor. BFloat16 is float32 to NumPy, and BFloat16 again to [Load].
//   - .idx, or a name that ends with "-ubyte", is IDX.
//   - .csv and .tsv hold a matrix, or a vector as one column.
//   - .png and .jpg hold [height, width] or [height, width, channels], as Uint8 or as floats from 0 to 1.
func Save(uri string, x *tensor.Tensor) error {
	raw.Need("Save", x)
	var write func(io.Writer, *tensor.Tensor) error
	switch f := formatByName(uri); f {
	case npyFormat:
		write = npy.Write
	case idxFormat:
		write = idx.Write
	case pngFormat:
		write = pixels.WritePNG
	case jpegFormat:
		write = pixels.WriteJPEG
	case csvFormat, tsvFormat:
		if x.Rank() == 0 || x.Rank() > 2 || x.Size() == 0 {
			return errWrongExtension("Save", uri, fmt.Sprintf("a table is a vector or a matrix that has elements, not %v; reshape it, or save as .npy", x.Shape()))
		}
		write = func(w io.Writer, x *tensor.Tensor) error { return delimited.WriteMatrix(w, f.separator(), x) }
	default:
		return errWrongExtension("Save", uri, "the name must end with .npy, .idx, .csv, .tsv, .png or .jpg; SaveAll writes .safetensors and .npz")
	}
	return writeFile("Save", uri, func(w io.Writer) error { return write(w, x) })
}

// SaveAll writes named tensors as .safetensors or .npz, as [Save] does one. Only
// .npz holds Complex128 and String.
func SaveAll(uri string, tensors map[string]*tensor.Tensor) error {
	switch formatByName(uri) {
	case safetensorsFormat:
		return writeFile("SaveAll", uri, func(w io.Writer) error { return safetensors.Write(w, tensors, nil) })
	case npzFormat:
		return writeFile("SaveAll", uri, func(w io.Writer) error { return npy.WriteArchive(w, tensors) })
	}
	return errWrongExtension("SaveAll", uri, "the name must end with .safetensors or .npz; Save writes one tensor in other formats")
}

// errWrongExtension returns the error for a name whose format cannot hold what is saved.
func errWrongExtension(op, uri, advice string) error {
	return status.Errorf(status.InvalidArgument, op, "%s: %s", uri, advice)
}

func (f format) separator() byte {
	if f == tsvFormat {
		return '\t'
	}
	return ','
}
