package onnxread

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxops"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// fixedInputs lists, by op, the inputs that are statistics or settings, which training must not change.
var fixedInputs = map[string][]int{
	"BatchNormalization": {3, 4}, "QuantizeLinear": {1}, "DequantizeLinear": {1}, "RotaryEmbedding": {1, 2},
	"QLinearConv": {1, 4, 6}, "QLinearMatMul": {1, 4, 6}, "Clip": {1, 2}, "Pow": {1}, "Pad": {2},
}

// loadTensors gives each of the graph's constants its tensor. The weights, which are the float
// initializers with an axis or more, become variables. The model lets go of the file's bytes.
func loadTensors(model *onnxpb.Model, graph *onnxops.Graph, uri string, device *devices.Device) *source {
	s := &source{model: model, tensors: map[*onnxpb.Tensor]*tensor.Tensor{}, moved: map[*onnxpb.Tensor]int{}}
	files := &externalFiles{model: uri, folder: vfs.Dir(uri), open: map[string]*vfs.File{}}
	defer files.close()
	trainable := map[*onnxpb.Tensor]bool{}
	for _, t := range model.Graph.Initializers {
		trainable[t] = len(t.Shape) > 0 && t.Type.DType().Is(backend.Floats)
	}
	for _, n := range graph.Nodes {
		for i, v := range n.Inputs {
			if v != nil && slices.Contains(fixedInputs[n.Op], i) {
				delete(trainable, v.Stored)
			} else if axis, ok := summedAxis(n, i); ok {
				s.moved[v.Stored] = axis
			}
		}
	}
	for _, v := range graph.AllConstants() {
		v.Tensor = files.read(v.Name, v.Stored)
		if !v.Folded {
			v.Tensor = s.placed(v, device, trainable[v.Stored])
		}
		s.tensors[v.Stored] = v.Tensor
	}
	eachTensor(model.Graph, func(t *onnxpb.Tensor) {
		if s.tensors[t] == nil { // an attribute, or a constant of a formula that was fused
			small, err := onnxpb.NewTensor(t.Name, files.read(t.Name, t))
			if err != nil {
				panic(err)
			}
			*t = *small
		}
	})
	for t := range s.tensors {
		t.Data, t.External = nil, nil
	}
	return s
}

// summedAxis returns the axis that a product sums over, if an input is the product's constant operand and has it
// elsewhere than last. Our kernels are fastest with it last, which is where nn's layers have it.
func summedAxis(n *onnxops.Node, input int) (axis int, ok bool) {
	v := n.Inputs[input]
	if input != 1 || v == nil || v.Stored == nil || v.Folded {
		return 0, false
	}
	switch rank := len(v.Stored.Shape); n.Op {
	case "Conv", "ConvTranspose":
		return 1, rank > 2
	case "MatMul":
		return 0, rank == 2
	case "Gemm":
		return 0, rank == 2 && !n.Flag("transB")
	}
	return 0, false
}

// placed returns a constant's tensor as it is kept on a device.
func (s *source) placed(v *onnxops.Value, device *devices.Device, isWeight bool) (x *tensor.Tensor) {
	devices.On(device, func() {
		x = raw.Scratch(func() *tensor.Tensor {
			x := v.Tensor
			if axis, ok := s.moved[v.Stored]; ok {
				x = raw.Elementwise("Cast", x.MoveAxis(axis, -1)) // which makes it dense
			}
			return x.To(tensor.Device(device.Name()))
		})
	})
	if x != v.Tensor {
		raw.Release(v.Tensor)
	}
	if !isWeight {
		return x
	}
	weight := tensor.Variable(x)
	raw.Release(x)
	weight.SetName(v.Name)
	weight.SetTrainable(false)
	return weight
}

// eachTensor visits the initializers and the attributes that are tensors, in the graphs within g too.
func eachTensor(g *onnxpb.Graph, visit func(*onnxpb.Tensor)) {
	for _, t := range g.Initializers {
		visit(t)
	}
	for _, n := range g.Nodes {
		for _, value := range n.Attrs {
			switch value := value.(type) {
			case *onnxpb.Tensor:
				visit(value)
			case *onnxpb.Graph:
				eachTensor(value, visit)
			}
		}
	}
}

// externalFiles opens each file of external data once.
type externalFiles struct {
	model, folder string
	open          map[string]*vfs.File
}

func (e *externalFiles) close() {
	for _, file := range e.open {
		file.Close()
	}
}

// read returns a tensor on the host. It takes no memory until it knows that the data are there.
func (e *externalFiles) read(name string, t *onnxpb.Tensor) *tensor.Tensor {
	fail := func(err error) {
		if err != nil {
			panic(status.Errorf(status.CodeOf(err), "", "tensor %q: %w", name, err))
		}
	}
	count, err := tensorbytes.Count(t.Shape)
	fail(err)
	dtype := t.Type.DType()
	if dtype == 0 {
		fail(status.Errorf(status.Unimplemented, "", "dtype %v is not supported", t.Type))
	}
	size, have := int64(count*dtype.Size()), int64(len(t.Data))
	fill := func(data []byte) error {
		copy(data, t.Data)
		return nil
	}
	if where := t.External; where != nil {
		file, err := e.file(where.Location)
		fail(err)
		if have = min(size, max(0, file.Size()-where.Offset)); have == size && where.Length >= 0 {
			have = where.Length
		}
		fill = func(data []byte) error {
			return tensorbytes.ReadFull(io.NewSectionReader(file, where.Offset, size), data)
		}
	}
	if have != size {
		fail(status.Errorf(status.DataLoss, "", "a %v%v takes %d bytes, but there are %d: a file is cut short or damaged", dtype, t.Shape, size, have))
	}
	x, err := tensorbytes.Fill(dtype, t.Shape, fill)
	fail(err)
	return x
}

func (e *externalFiles) file(location string) (*vfs.File, error) {
	if file := e.open[location]; file != nil {
		return file, nil
	}
	uri := vfs.Join(e.folder, filepath.ToSlash(filepath.Clean(location)))
	if !filepath.IsLocal(location) || strings.ContainsAny(location, `\:%?#`) || e.linksOut(uri) {
		return nil, status.Errorf(status.PermissionDenied, "", "its external data, %q, must be a file in the model's folder, and not a link to one elsewhere", location)
	}
	file, err := vfs.Open(uri)
	if err == nil {
		e.open[location] = file
	}
	return file, err
}

// linksOut reports whether a local file is reached by a symbolic link that leaves the folder.
func (e *externalFiles) linksOut(uri string) bool {
	resolved := func(uri string) string {
		scheme, name, err := vfs.Resolve(uri)
		if err != nil || scheme != "file" && scheme != "" {
			return ""
		}
		name, _ = filepath.Abs(name)
		name, _ = filepath.EvalSymlinks(name) // a file that is missing is reported when it is opened
		return name
	}
	file := resolved(uri)
	if file == "" {
		return false
	}
	// In a cache such as Hugging Face's, the model and its data are both links into one folder.
	for _, folder := range []string{resolved(e.folder), filepath.Dir(resolved(e.model))} {
		if relative, err := filepath.Rel(folder, file); err == nil && filepath.IsLocal(relative) {
			return false
		}
	}
	return true
}
