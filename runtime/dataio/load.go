package dataio

import (
	"fmt"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/runtime/dataio/internal/idx"
	"github.com/gonabla/gonabla/runtime/dataio/internal/npy"
	"github.com/gonabla/gonabla/runtime/dataio/internal/pixels"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Load reads a tensor onto the default device. The format is that of the
// extension, or else of the first bytes, and any may be compressed with gzip:
//
//   - .npy and IDX give the file's shape and dtype.
//   - .csv, .tsv, Parquet and JSON records give Float32 [rows, columns], without any header, and with NaN
//     where a value is missing. [LoadTable] says what forms of them are understood.
//   - PNG, JPEG, WebP, GIF, BMP, TIFF, PGM and PPM give Uint8 [height, width, channels], or Uint16
//     for samples of 16 bits. A photo is turned upright, as its EXIF data says.
func Load(uri string, options ...Option) (x *tensor.Tensor, err error) {
	s, err := settingsOf("Load", options, loadOptions)
	if err != nil {
		return nil, err
	}
	place := placer()
	err = readFile("Load", uri, s, func(in input) (err error) {
		if x, err = readTensor(in, s); err == nil {
			x = place(x)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return x, nil
}

// readTensor returns a tensor on the host.
func readTensor(in input, s settings) (x *tensor.Tensor, err error) {
	switch f := in.format(); f {
	case npyFormat:
		x, err = npy.Read(in.Stream, s.dtype)
	case idxFormat:
		x, err = idx.Read(in.Stream)
	case pngFormat, jpegFormat, otherImageFormat:
		x, err = pixels.Read(in.Stream, s.image)
	case csvFormat, tsvFormat, parquetFormat, jsonFormat, jsonLinesFormat:
		t, _, err := readNumbers(in, s)
		if err != nil {
			return nil, err
		}
		return t.matrix(t.columns)
	case npzFormat, safetensorsFormat:
		return nil, refuse("this format holds named tensors; use LoadAll")
	default:
		head, _ := in.Peek(12)
		what := fmt.Sprintf("begins with %q", head)
		if kind := in.foreignKind(); kind != "" {
			what = "is " + kind
		}
		return nil, refuse("the format is unknown: the file %s; Load reads npy, IDX, tables and images, and LoadTable reads a table of any name", what)
	}
	if err != nil || s.dtype == 0 {
		return x, err
	}
	return converted(x, s.dtype), nil
}

// LoadAll reads the named tensors of a .safetensors or .npz file onto the default device.
func LoadAll(uri string) (tensors map[string]*tensor.Tensor, err error) {
	place := placer()
	err = readFile("LoadAll", uri, settings{}, func(in input) (err error) {
		tensors, err = readTensors(in)
		for name, x := range tensors {
			tensors[name] = place(x)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return tensors, nil
}

// readTensors returns tensors on the host.
func readTensors(in input) (map[string]*tensor.Tensor, error) {
	f := in.format()
	if !f.holdsMany() {
		return nil, refuse("not a .safetensors or .npz file; Load reads a file of one tensor")
	}
	content, size, err := in.randomAccess()
	if err != nil {
		return nil, err
	}
	if f == npzFormat {
		return npy.ReadArchive(content, size, in.Limit)
	}
	file, err := safetensors.Open(content, size)
	if err != nil {
		return nil, err
	}
	return file.ReadAll()
}

// placer returns a function that moves a tensor, which no user code has seen, to what is now the default device.
func placer() func(*tensor.Tensor) *tensor.Tensor {
	device := devices.Default()
	return func(x *tensor.Tensor) (moved *tensor.Tensor) {
		if raw.Inner(x).Device() == device {
			return x
		}
		defer raw.Release(x)
		raw.Unhandled(func() { moved = x.To(tensor.Device(device.Name())) })
		return moved
	}
}
