package onnxpb

import (
	"io"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// MostInline is how many bytes of tensors a file is given itself. A protocol buffer may have 2 GiB in all. Tests lower it.
var MostInline = 2000 << 20

// A Store returns the message for a tensor, with its present value or the place where that has been written.
type Store = func(name string, x *tensor.Tensor) (*Tensor, error)

// Save writes the model that build returns, whose tensors take so many bytes. If those are too many,
// store puts them in a second file, whose name has ".data" added.
func Save(uri string, bytes int, build func(store Store) *Model) error {
	if bytes <= MostInline {
		return vfs.WriteFile(uri, build(NewTensor).Encode())
	}
	var model *Model
	err := vfs.Replace(uri+".data", func(w io.Writer) error {
		offset := int64(0)
		return raw.Try(func() {
			model = build(func(name string, x *tensor.Tensor) (*Tensor, error) {
				if x.Size() <= 256 { // ONNX's shape inference must be able to read the small ones
					return NewTensor(name, x)
				}
				where := &External{Location: vfs.Base(uri) + ".data", Offset: offset, Length: int64(x.Size() * x.DType().Size())}
				offset += where.Length
				return &Tensor{Name: name, Type: TypeOf(x.DType()), Shape: x.Shape(), External: where}, tensorbytes.Write(w, x)
			})
		})
	})
	if err != nil {
		return err
	}
	return vfs.WriteFile(uri, model.Encode())
}
