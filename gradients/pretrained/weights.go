package pretrained

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/gradients/internal/quantize"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A reader is one pass over a model's file. Layers are made straight from the file, with no random
// weights first. A tensor that needs no conversion is read into its variable's own memory, and any
// other goes there in pieces, so loading takes little more memory than the model does.
type reader struct {
	file    *safetensors.File
	entries map[string]safetensors.Entry
	unread  map[string]bool
	dtype   tensor.DType
	// labels are a classifier's. If newHead is set, its last layer is not in the file.
	labels  []string
	newHead bool
	stored  []stored
}

// A stored says how to save one tensor.
type stored struct {
	key string
	// holder is the layer that has the tensor, or the field.
	holder any
	// value returns it in PyTorch's layout.
	value func() *tensor.Tensor
}

// oldNames are those that BERT's first files have for a norm's weights.
var oldNames = strings.NewReplacer("LayerNorm.gamma", "LayerNorm.weight", "LayerNorm.beta", "LayerNorm.bias")

func newReader(file *safetensors.File, dtype tensor.DType) *reader {
	r := &reader{file: file, dtype: dtype, entries: map[string]safetensors.Entry{}, unread: map[string]bool{}}
	for _, e := range file.Entries {
		key := oldNames.Replace(e.Name)
		r.entries[key], r.unread[key] = e, true
	}
	return r
}

// needAllRead refuses a body with weights that its configuration has no use for, such as one more block.
// The weights of other heads are left out, as are the constants that PyTorch once saved.
func (r *reader) needAllRead(bodyPrefix string) {
	for _, key := range slices.Sorted(maps.Keys(r.unread)) {
		name, inBody := strings.CutPrefix(key, bodyPrefix)
		first, _, _ := strings.Cut(name, ".")
		isHead := slices.Contains([]string{"pooler", "lm_head", "cls", "classifier", "score"}, first)
		isConstant := slices.ContainsFunc([]string{".attn.bias", ".masked_bias", ".position_ids", ".token_type_ids", ".inv_freq", ".num_batches_tracked", ".mask_token"},
			func(suffix string) bool { return strings.HasSuffix(key, suffix) })
		if inBody && !isHead && !isConstant {
			raw.Failf("", "the weights have %.200q, for which the model that %s describes has no place", key, configName)
		}
	}
}

// weights are those of a file whose keys begin with from. They will be saved under keys that begin with to.
type weights struct {
	*reader
	from, to string
}

// in returns the weights of a part.
func (w weights) in(path ...any) weights {
	for _, name := range path {
		part := fmt.Sprint(name, ".")
		w.from, w.to = w.from+part, w.to+part
	}
	return w
}

func (w weights) has(key string) bool { _, ok := w.entries[w.from+key]; return ok }

func (w weights) store(key string, holder any, value func() *tensor.Tensor) {
	w.stored = append(w.stored, stored{w.to + key, holder, value})
}

func (w weights) entry(key string, shape ...int) safetensors.Entry {
	key = w.from + key
	e, ok := w.entries[key]
	switch {
	case !ok:
		raw.Failf("", "the weights lack %q, which the model that %s describes needs", key, configName)
	case !e.Shape.Equal(shape):
		raw.Failf("", "the weight %q has shape %v, but by %s it must be %v", key, e.Shape, configName, tensor.Shape(shape))
	case !e.DType.Is(backend.Floats) || e.Packed():
		panic(status.Errorf(status.Unimplemented, "", "the weight %q is quantized, which is not implemented; load the model's float weights, with As(tensor.Int8) if you wish", key))
	}
	delete(w.unread, key)
	return e
}

func (r *reader) read(e safetensors.Entry) *tensor.Tensor {
	x, err := r.file.Read(e)
	if err != nil {
		panic(status.Errorf(status.CodeOf(err), "", "%w", err))
	}
	return x
}

// floatDType is that of the weights that are not quantized.
func (r *reader) floatDType() tensor.DType {
	if r.dtype == tensor.Int8 {
		return tensor.Float32
	}
	return r.dtype
}

// variable reads an entry as a variable of a dtype, with its axes in an order if one is given. For Int8 it also returns the scales.
func (r *reader) variable(e safetensors.Entry, dtype tensor.DType, order ...int) (values, scales *tensor.Tensor) {
	if e.DType == dtype && order == nil && devices.Default() == devices.Host {
		return raw.Public(raw.Inner(r.read(e)).AsVariable()), nil
	}
	shape, axis := slices.Clone(e.Shape), max(0, slices.Index(order, 0))
	for i, from := range order {
		shape[i] = e.Shape[from]
	}
	zeros := func(dtype tensor.DType, shape ...int) *tensor.Tensor {
		return tensor.Variable(tensor.Zeros().As(dtype).BroadcastTo(shape...))
	}
	write := func(v, x *tensor.Tensor, axis, from int) {
		raw.ApplyAll(backend.NewOp("AssignAt", axis), v, x.Len(axis).Arange().Add(from), x)
	}
	if values = zeros(dtype, shape...); dtype != tensor.Int8 {
		r.eachPiece(e, order, func(x *tensor.Tensor, from int) { write(values, x.As(dtype), axis, from) })
		return values, nil
	}
	scales = zeros(tensor.Float32, shape[0])
	if scales.SetTrainable(false); axis == 0 {
		r.eachPiece(e, order, func(x *tensor.Tensor, from int) {
			own := quantize.Scales(x)
			write(scales, own, 0, from)
			write(values, quantize.Values(x, own), 0, from)
		})
		return values, scales
	}
	// The file has the matrix transposed, so each scale depends on every piece.
	r.eachPiece(e, order, func(x *tensor.Tensor, _ int) { scales.Assign(scales.Maximum(quantize.Scales(x))) })
	r.eachPiece(e, order, func(x *tensor.Tensor, from int) { write(values, quantize.Values(x, scales), axis, from) })
	return values, scales
}

// eachPiece calls f with a few positions of an entry's first axis at a time, on the default device, and frees all that f makes.
func (r *reader) eachPiece(e safetensors.Entry, order []int, f func(x *tensor.Tensor, from int)) {
	for from, rows := range e.Pieces() {
		piece := r.read(rows)
		raw.Scratch(func() *tensor.Tensor {
			x := piece.To(tensor.Device(devices.Default().Name()))
			if order != nil {
				x = x.Permute(order...)
			}
			f(x, from)
			return nil
		})
		raw.Release(piece)
	}
}

// field reads a tensor into a field.
func (w weights) field(field **tensor.Tensor, key string, shape ...int) {
	w.fieldAs(w.floatDType(), field, key, shape...)
}

func (w weights) fieldAs(dtype tensor.DType, field **tensor.Tensor, key string, shape ...int) {
	*field, _ = w.variable(w.entry(key, shape...), dtype)
	w.store(key, field, func() *tensor.Tensor { return *field })
}

func (w weights) linear(name string, in, out int, bias bool) *nn.LinearLayer {
	w, l := w.in(name), new(nn.LinearLayer)
	l.Weight, l.Scales = w.variable(w.entry("weight", out, in), w.dtype)
	if w.store("weight", l, l.Matrix); bias {
		w.field(&l.Bias, "bias", out)
	}
	return l
}

// transposedLinear reads a layer of GPT-2, whose files have [in, out].
func (w weights) transposedLinear(name string, in, out int) *nn.LinearLayer {
	w, l := w.in(name), new(nn.LinearLayer)
	l.Weight, l.Scales = w.variable(w.entry("weight", in, out), w.dtype, 1, 0)
	w.store("weight", l, func() *tensor.Tensor { return l.Matrix().T() })
	w.field(&l.Bias, "bias", out)
	return l
}

// headLinear is linear for the inner layer of a head, which is new if the head is and the file has none.
func (w weights) headLinear(name string, in, out int) *nn.LinearLayer {
	if w.newHead && !w.has(name+".weight") {
		return w.newLinear(name, in, out, true)
	}
	return w.linear(name, in, out, true)
}

// classifier returns the last layer of a classifier.
func (w weights) classifier(name string, in int, bias bool) *nn.LinearLayer {
	build := w.linear
	if w.newHead {
		build = w.newLinear
	}
	l := build(name, in, len(w.labels), bias)
	named.SetLabels(l.Weight, w.labels)
	return l
}

// newLinear returns a layer to be trained. It is never of fewer than 32 bits.
func (w weights) newLinear(name string, in, out int, bias bool) *nn.LinearLayer {
	w, l := w.in(name), nn.Linear(in, out)
	if w.store("weight", l, l.Matrix); bias {
		w.store("bias", &l.Bias, func() *tensor.Tensor { return l.Bias })
	} else {
		l.Bias = nil
	}
	nn.As(l, w.floatDType().Widened())
	return l
}

func (w weights) embedding(name string, count, width int) *nn.EmbeddingLayer {
	w, l := w.in(name), new(nn.EmbeddingLayer)
	l.Weight, l.Scales = w.variable(w.entry("weight", count, width), w.dtype)
	w.store("weight", l, func() *tensor.Tensor { return quantize.Restore(l.Weight, l.Scales) })
	return l
}

// The layers that follow have settings that only their constructors give. So each is made at the least size, and then filled.

func (w weights) layerNorm(name string, width int, epsilon float64) *nn.NormLayer {
	w, l := w.in(name), nn.LayerNorm(1, nn.Epsilon(epsilon))
	w.field(&l.Weight, "weight", width)
	w.field(&l.Bias, "bias", width)
	return l
}

func (w weights) rmsNorm(name string, width int, epsilon float64) *nn.NormLayer {
	l := nn.RMSNorm(1, nn.Epsilon(epsilon))
	w.in(name).field(&l.Weight, "weight", width)
	return l
}

func (w weights) batchNorm(name string, channels int) *nn.BatchNormLayer {
	w, l := w.in(name), nn.BatchNorm(1)
	w.field(&l.Weight, "weight", channels)
	w.field(&l.Bias, "bias", channels)
	// As with nn.As, the statistics keep at least 32 bits.
	w.fieldAs(w.floatDType().Widened(), &l.RunningMean, "running_mean", channels)
	w.fieldAs(w.floatDType().Widened(), &l.RunningVar, "running_var", channels)
	l.RunningMean.SetTrainable(false)
	l.RunningVar.SetTrainable(false)
	w.store("num_batches_tracked", nil, func() *tensor.Tensor { return tensor.Full(0) })
	return l
}

// conv reads a convolution. PyTorch has its filters' channels first.
func (w weights) conv(name string, in, out, size, stride, padding int, bias bool) *nn.ConvLayer {
	w, l := w.in(name), nn.Conv2D(1, 1, 1, nn.Stride(stride), nn.Padding(padding), nn.NoBias())
	l.Weight, _ = w.variable(w.entry("weight", out, in, size, size), w.floatDType(), 0, 2, 3, 1)
	if w.store("weight", &l.Weight, func() *tensor.Tensor { return l.Weight.Permute(0, 3, 1, 2) }); bias {
		w.field(&l.Bias, "bias", out)
	}
	return l
}

// outputLayer returns the layer that gives a language model's logits. If the configuration ties it
// to the embedding, it is that, unless the file has a different one, which transformers would use too.
func (w weights) outputLayer(c *config, name string, embedding *nn.EmbeddingLayer, tiedByDefault bool) nn.Layer {
	const key = "tie_word_embeddings"
	tied := c.flag(key, tiedByDefault)
	if tied && !w.has(name+".weight") {
		return &tiedOutput{embedding}
	}
	l := w.linear(name, embedding.Weight.Dim(1), embedding.Weight.Dim(0), false)
	same := func(a, b *tensor.Tensor) bool {
		return cmp.Or(a, b) == nil || raw.Scratch(func() *tensor.Tensor { return a.Equal(b).All() }).Bools()[0]
	}
	if tied && same(l.Weight, embedding.Weight) && same(l.Scales, embedding.Scales) {
		w.stored = w.stored[:len(w.stored)-1]
		return &tiedOutput{embedding}
	}
	c.set(key, false)
	return l
}

// A tiedOutput gives logits by the embedding's own table.
type tiedOutput struct{ Embedding *nn.EmbeddingLayer }

func (t *tiedOutput) Forward(x *tensor.Tensor) *tensor.Tensor {
	return nn.Observe(t, x, t.Embedding.Logits(x))
}
