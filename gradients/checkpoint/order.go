package checkpoint

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// PyTorch flattens an image of two RGB pixels as R R G G B B, and gonabla as R G B R G B. So a
// Linear after a Flatten needs its columns permuted, and no shape shows if that is forgotten.
// This file follows the data through each Sequential to find such layers. Where the user's own
// Forward hides what a layer is given, it refuses to guess.

// Flattened tells [LoadPyTorch] that the layer at a path takes an image or a sequence
// with so many channels, flattened. The layer is a Linear or a norm.
func Flattened(path string, channels int) Option {
	return Option(option.New("Flattened", func(s *settings) { s.flattened[path] = channels }))
}

// Unflattened tells [LoadPyTorch] that the output of the layer at a path is reshaped
// into an image or a sequence with so many channels, as in a generator.
func Unflattened(path string, channels int) Option {
	return Option(option.New("Unflattened", func(s *settings) { s.unflattened[path] = channels }))
}

// SameOrder tells [LoadPyTorch] that the layers at and below some paths have their
// features in PyTorch's order, unless [Flattened] or [Unflattened] names them. That
// holds after another Linear, after global pooling, and for images of one channel.
// With no path, it says so of every layer that is ambiguous.
func SameOrder(paths ...string) Option {
	paths = slices.Clone(paths)
	return Option(option.New("SameOrder", func(s *settings) {
		if s.sameOrder = append(s.sameOrder, paths...); len(paths) == 0 {
			s.assumeSameOrder = true
		}
	}))
}

// An order has, for a variable's first and last axis, the channels of the image that it runs over, or 0.
type order struct{ first, last int }

// columns reorders the last axis of some rows of a variable.
func (o order) columns(x *tensor.Tensor) *tensor.Tensor {
	if o.last <= 1 {
		return x
	}
	return x.Reshape(-1, o.last, x.Dim(-1)/o.last).Transpose(1, 2).Reshape(x.Shape()...)
}

// rows returns where some of PyTorch's rows belong, in a variable that has so many.
func (o order) rows(from, count, all int) *tensor.Tensor {
	positions, channels := make([]int, count), max(o.first, 1)
	for i := range positions {
		channel, pixel := (from+i)/(all/channels), (from+i)%(all/channels)
		positions[i] = pixel*channels + channel
	}
	return tensor.Of(positions)
}

// A flow is what is known of the layout of a tensor between two layers.
type flow struct {
	kind     flowKind
	channels int
}

type flowKind int

const (
	unknown   flowKind = iota // it comes from code that cannot be seen
	given                     // it is the model's input
	features                  // its last axis is as in PyTorch
	image                     // it has channels on its last axis
	reshaped                  // it was such an image before a function of the user's
	flat                      // it is such an image, flattened
	flatInput                 // it is flattened, from channels that are not known
)

// A site is a Linear or a norm, and what the sequence around it shows.
type site struct {
	path string
	// vectors run over the outputs, as do the rows of matrix, which a norm lacks.
	matrix  *tensor.Tensor
	vectors []*tensor.Tensor
	in, out int

	input flow
	// outputSeen is set if the output stays a vector of features.
	outputSeen bool
}

// A survey is the result of following the data through a model.
type survey struct {
	sites map[any]*site
	// imageChannels has the input channels of each convolution.
	imageChannels []int
	// linears are in the order of the model's fields.
	linears []*site
	// The model has layers for images, for tokens, or for sequences. The last two make a language model.
	spatial, tokens, sequences bool
	followed                   map[*nn.SequentialLayer]bool
	// inside has the Sequentials that follow is in.
	inside []*nn.SequentialLayer
	// open is the last Linear, until a layer shows what becomes of its output.
	open *site
}

func surveyOf(variables named.Variables, structs []named.Struct) *survey {
	s := &survey{sites: map[any]*site{}, followed: map[*nn.SequentialLayer]bool{}}
	for _, found := range structs {
		add := func(matrix *tensor.Tensor, vectors ...*tensor.Tensor) {
			if first := vectors[0]; first != nil {
				s.sites[found.Pointer] = &site{path: found.Path, matrix: matrix, vectors: vectors, in: first.Dim(-1), out: first.Dim(0)}
			}
		}
		switch l := found.Pointer.(type) {
		case *nn.LinearLayer:
			if add(l.Weight, l.Weight, l.Bias); s.sites[l] != nil {
				s.linears = append(s.linears, s.sites[l])
			}
		case *nn.NormLayer:
			s.sequences = true
			add(nil, l.Weight, l.Bias)
		case *nn.AttentionLayer, *nn.LSTMLayer, *nn.GRULayer:
			s.sequences = true
		case *nn.EmbeddingLayer:
			s.tokens = true
		case *nn.BatchNormLayer:
			add(nil, l.Weight, l.Bias, l.RunningMean, l.RunningVar)
		case *nn.ConvLayer:
			in, _ := private.Of(l).Channels(l.Weight)
			s.spatial, s.imageChannels = true, append(s.imageChannels, in)
		case *nn.MaxPoolLayer, *nn.AvgPoolLayer:
			s.spatial = true
		}
	}
	for _, variable := range variables {
		s.spatial = s.spatial || variable.Rank() == 4
	}
	for _, found := range structs {
		switch l := found.Pointer.(type) {
		case *nn.SequentialLayer:
			if s.open = nil; found.Path == "" {
				s.follow(l, flow{kind: given})
				s.close()
			} else if !s.followed[l] {
				s.follow(l, flow{})
			}
		case *nn.LinearLayer:
			if found.Path == "" {
				s.follow(l, flow{kind: given})
				s.close()
			}
		case *nn.AttentionLayer:
			s.markUnaffected(l.In, l.Out)
		case *nn.LSTMLayer:
			s.markGatesUnaffected(l.Input, l.Hidden)
		case *nn.GRULayer:
			s.markGatesUnaffected(l.Input, l.Hidden)
		}
	}
	return s
}

// markUnaffected marks the Linears inside a built-in layer, which see no image.
func (s *survey) markUnaffected(layers ...*nn.LinearLayer) {
	for _, l := range layers {
		if at := s.sites[l]; at != nil {
			at.input, at.outputSeen = flow{kind: features}, true
		}
	}
}

func (s *survey) markGatesUnaffected(input, hidden *nn.LinearLayer) {
	if s.markUnaffected(hidden); s.sites[input] != nil {
		s.sites[input].outputSeen = true
	}
}

// close notes that the last Linear's output stays a vector of features.
func (s *survey) close() {
	if s.open != nil {
		s.open.outputSeen = true
	}
	s.open = nil
}

// follow notes what a layer is given, and returns what it gives.
func (s *survey) follow(layer nn.Layer, in flow) flow {
	switch l := layer.(type) {
	case *nn.SequentialLayer:
		if slices.Contains(s.inside, l) {
			failf("a Sequential holds itself")
		}
		s.followed[l], s.inside = true, append(s.inside, l)
		for _, inner := range l.Layers {
			in = s.follow(inner, in)
		}
		s.inside = s.inside[:len(s.inside)-1]
		return in
	case *nn.LinearLayer:
		if s.close(); s.sites[l] != nil {
			s.open, s.sites[l].input = s.sites[l], in
		}
		return flow{kind: features}
	case *nn.NormLayer, *nn.BatchNormLayer:
		if at := s.sites[l]; at != nil {
			at.input = in
		}
		return in
	case *nn.LSTMLayer:
		s.follow(l.Input, in)
		return flow{kind: features}
	case *nn.GRULayer:
		s.follow(l.Input, in)
		return flow{kind: features}
	case *nn.EmbeddingLayer, *nn.AttentionLayer:
		s.close()
		return flow{kind: features}
	case *nn.ConvLayer:
		s.close()
		_, out := private.Of(l).Channels(l.Weight)
		return flow{image, out}
	case *nn.MaxPoolLayer, *nn.AvgPoolLayer:
		if in.kind != image {
			return flow{} // channels first in PyTorch, whatever came before
		}
		return in
	case *nn.DropoutLayer, *nn.GroupNormLayer:
		return in
	case *nn.FuncLayer:
		switch traits := private.Of(l); {
		case traits.Flattens && in.kind == image:
			return flow{flat, in.channels}
		case traits.Flattens && (in.kind == unknown || in.kind == given):
			return flow{kind: flatInput}
		case traits.KeepsLayout, traits.Flattens:
			return in
		case in.kind == image:
			return flow{reshaped, in.channels}
		}
	}
	s.open = nil
	return flow{}
}

// mayBePicture reports whether so many features could be a whole colour image that no layer of the
// model shows: a square of 28 pixels or more, outside a language model.
func (s *survey) mayBePicture(width int) bool {
	const colours, smallestSide = 3, 28
	side := int(math.Round(math.Sqrt(float64(width) / colours)))
	return (!s.tokens || !s.sequences) && side >= smallestSide && colours*side*side == width
}

// mayTakePicture reports whether a Linear is like the first of an image classifier: it narrows
// a width that no layer before it gives. The second of a block of 768, 3072 and 768 is not.
func (s *survey) mayTakePicture(at *site) bool {
	earlier := s.linears[:slices.Index(s.linears, at)]
	return s.mayBePicture(at.in) && at.out < at.in && !slices.ContainsFunc(earlier, func(other *site) bool { return other.out == at.in })
}

// mayGivePicture reports whether a Linear is like the last of an image generator.
func (s *survey) mayGivePicture(at *site) bool {
	takes := func(other *site) bool { return other.in == at.out && !s.mayTakePicture(other) }
	return s.mayBePicture(at.out) && at.in < at.out && !slices.ContainsFunc(s.linears, takes)
}

// isAmbiguous reports whether a Linear may take a flattened image, or give one, where that cannot be seen.
func (s *survey) isAmbiguous(at *site) bool {
	switch at.input.kind {
	case flatInput:
		return true
	case reshaped:
		if at.in != at.input.channels {
			return true
		}
	case unknown:
		if s.spatial || s.mayTakePicture(at) {
			return true
		}
	}
	feeds := func(channels int) bool { return channels > 1 && at.out > channels && at.out%channels == 0 }
	return !at.outputSeen && (slices.ContainsFunc(s.imageChannels, feeds) || s.mayGivePicture(at))
}

func within(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(fold(path)+".", fold(folder)+".") })
}

// declared returns the channels that options give to sites.
func (s *survey) declared(option string, channels map[string]int, width func(*site) int) map[*site]int {
	found := map[*site]int{}
	sites := slices.Collect(maps.Values(s.sites))
	for path, n := range channels {
		i := slices.IndexFunc(sites, func(at *site) bool { return fold(at.path) == fold(path) })
		if i < 0 {
			failf("%s(%q, %d): the model has no Linear or norm at that path", option, path, n)
		}
		if n < 1 || width(sites[i])%n != 0 {
			failf("%s(%q, %d): %d features cannot be split into %d channels", option, path, n, width(sites[i]), n)
		}
		found[sites[i]] = n
	}
	return found
}

// ordersOf returns how each variable is reordered. It panics if that is ambiguous.
func ordersOf(variables named.Variables, structs []named.Struct, settings *settings) map[*tensor.Tensor]order {
	s := surveyOf(variables, structs)
	inputs := s.declared("Flattened", settings.flattened, func(at *site) int { return at.in })
	outputs := s.declared("Unflattened", settings.unflattened, func(at *site) int { return at.out })
	orders, imageWidths := map[*tensor.Tensor]order{}, map[int]bool{}
	var undeclared []*site
	for _, at := range s.sites {
		in, out, same := inputs[at], outputs[at], within(at.path, settings.sameOrder)
		if in == 0 && out == 0 && !same {
			undeclared = append(undeclared, at)
		}
		if in == 0 && !same && at.input.kind == flat {
			if in = at.input.channels; at.in%in != 0 {
				failf("%q takes %d features, which cannot be a flattened image of %d channels", at.path, at.in, in)
			}
		}
		if at.matrix == nil {
			in, out = 0, max(in, out)
		}
		for _, vector := range at.vectors {
			orders[vector] = order{first: out}
		}
		if at.matrix != nil {
			orders[at.matrix] = order{out, in}
		}
		imageWidths[at.in] = imageWidths[at.in] || 1 < in && in < at.in
		imageWidths[at.out] = imageWidths[at.out] || 1 < out && out < at.out
	}
	var ambiguous []string
	for _, at := range undeclared {
		kind := at.input.kind
		if at.matrix != nil && s.isAmbiguous(at) || at.matrix == nil && imageWidths[at.in] && kind != flat && kind != image {
			ambiguous = append(ambiguous, at.path)
		}
	}
	ambiguous = append(ambiguous, s.ambiguousVariables(variables, structs, settings.sameOrder)...)
	if len(ambiguous) > 0 && !settings.assumeSameOrder {
		failf("PyTorch orders an image's values channel by channel, and gonabla pixel by pixel, and the model does not show whether that affects %s. "+
			"For each, give checkpoint.Flattened(path, channels) if it takes a flattened image, Unflattened(path, channels) "+
			"if its output is reshaped into one, or else SameOrder(path)", quoteFew(ambiguous))
	}
	return orders
}

// ambiguousVariables returns those outside convolutions whose shape would fit with the channels first or last.
// In a model with no layer for images, only one as short as a kernel counts, and not a stack of square matrices.
func (s *survey) ambiguousVariables(variables named.Variables, structs []named.Struct, sameOrder []string) (paths []string) {
	const longestKernel = 15
	filters := filtersOf(structs)
	for path, v := range variables {
		if shape := v.Shape(); len(shape) >= 3 && shape[1] > 1 && (s.spatial || shape[1] <= longestKernel) &&
			!filters[v] && !within(path, sameOrder) && slices.Min(shape[1:]) == slices.Max(shape[1:]) {
			paths = append(paths, path)
		}
	}
	return paths
}

func filtersOf(structs []named.Struct) map[*tensor.Tensor]bool {
	return weightsOf(structs, func(l *nn.ConvLayer) *tensor.Tensor { return l.Weight })
}
