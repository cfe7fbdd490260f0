package pretrained

import (
	"iter"
	"math"
	"slices"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

const (
	// A prompt goes through the model in pieces of promptPiece tokens, which bounds the memory of its activations.
	promptPiece = 256
	// Attention reads the whole of a cache, so a cache grows by only cacheStep positions at a time.
	cacheStep = 32
)

// A decoder is a body that can generate.
type decoder interface {
	textBody
	decoding() decoding
}

// decoding is what Generate needs to know of a decoder.
type decoding struct {
	embedding *nn.EmbeddingLayer
	// Each block has so many heads of keys, of a width. The model was made for a context of so many tokens.
	blocks, heads, width, context int
}

// Generate continues a text, and yields each new token as it is chosen. It ends after a token that ends a
// text, which it yields too, after [MaxTokens], or when the model's context is full. No tape records it.
//
// It takes the likeliest token each time, unless [Temperature], [TopK] or [TopP] has it sample.
// It also takes [StopAt] and [RepetitionPenalty].
func (m *Model) Generate(ids []int, options ...Option) iter.Seq[int] {
	const op = "Generate"
	o := m.need(op)
	body, ok := m.Body.(decoder)
	if !ok || o.task != causalLM || m.Head == nil {
		raw.Failf(op, "the model is a %s, not a language model that continues a text; use Forward", o.architecture.classFor(o.task))
	}
	s := o.generationDefaults()
	option.Apply(op, &s, options, "MaxTokens", "StopAt", "Temperature", "TopK", "TopP", "RepetitionPenalty")
	if s.beams > 1 && !s.samples {
		panic(status.Errorf(status.Unimplemented, op, "the model's configuration sets num_beams to %d, and beam search is not implemented; "+
			"choose another way: Temperature(0) is greedy, and a higher one samples", s.beams))
	}
	d := body.decoding()
	if len(ids) == 0 || len(ids) >= d.context {
		raw.Failf(op, "the prompt has %d tokens, but must have from 1 to %d, to leave room in the model's context", len(ids), d.context-1)
	}
	count := d.embedding.Weight.Dim(0)
	if i := slices.IndexFunc(ids, func(id int) bool { return id < 0 || id >= count }); i >= 0 {
		raw.Failf(op, "%d, at position %d, is not an id from 0 to %d; use the model's own tokenizer", ids[i], i, count-1)
	}
	prompt := slices.Clone(ids)
	return func(yield func(int) bool) {
		g := generation{settings: s, body: body, head: m.Head, text: slices.Clone(prompt)}
		for range min(s.maxTokens, d.context-len(prompt)) {
			unrecorded(raw.Inner(d.embedding.Weight).Device(), g.extend)
			if id := g.text[len(g.text)-1]; !yield(id) || slices.Contains(s.stops, id) {
				return
			}
		}
	}
}

// generationDefaults returns what the model's files say of greedy decoding. Their choice to sample,
// and how, is left to the options. Any other setting that would change the text is refused.
func (o *origin) generationDefaults() settings {
	c := o.generation
	if c == nil {
		c = o.config
	}
	for _, key := range []string{"bad_words_ids", "suppress_tokens", "begin_suppress_tokens", "sequence_bias", "forced_bos_token_id", "forced_eos_token_id", "stop_strings", "exponential_decay_length_penalty"} {
		c.only(key)
	}
	for _, key := range []string{"no_repeat_ngram_size", "min_length", "min_new_tokens"} {
		c.only(key, 0)
	}
	s := settings{maxTokens: math.MaxInt, temperature: 1, topP: 1, penalty: c.positive("repetition_penalty", 1), stops: c.tokens("eos_token_id")}
	if s.beams = c.size("num_beams", 1); s.stops == nil {
		s.stops = o.config.tokens("eos_token_id")
	}
	return s
}

// A generation is one text that is being continued.
type generation struct {
	settings
	body decoder
	head nn.Layer
	text []int
	// The caches have the keys and values of so many tokens of the text.
	caches []*nn.KVCache
	cached int
}

// extend adds a token to the text.
func (g *generation) extend() {
	g.makeRoom()
	var last *tensor.Tensor
	for piece := range slices.Chunk(g.text[g.cached:], promptPiece) {
		last = raw.Scratch(func() *tensor.Tensor {
			// With no batch axis, each layer is spared two reshapes.
			return g.body.run(tensor.Of(piece), pass{positions: g.caches[0].Positions(len(piece)), caches: g.caches}).At(-1)
		})
	}
	g.cached = len(g.text)
	logits := g.head.Forward(last)
	g.text = append(g.text, raw.Scratch(func() *tensor.Tensor { return g.choose(logits) }).Ints()[0])
}

// makeRoom gives the caches the capacity for the whole text.
func (g *generation) makeRoom() {
	capacity := (len(g.text) + cacheStep - 1) / cacheStep * cacheStep
	if g.caches == nil {
		d := g.body.decoding()
		for range d.blocks {
			cache := nn.NewKVCache(1, d.heads, capacity, d.width)
			if d.embedding.Weight.DType() == tensor.Float64 {
				nn.As(cache, tensor.Float64)
			}
			g.caches = append(g.caches, cache)
		}
	}
	if more := capacity - g.caches[0].Keys.Dim(2); more > 0 {
		for _, cache := range g.caches {
			cache.Grow(more)
		}
	}
}

func (g *generation) choose(logits *tensor.Tensor) *tensor.Tensor {
	if g.penalty != 1 {
		seen := tensor.Of(g.text).BinCount(logits.Dim(0)).Greater(0)
		logits = tensor.Where(seen, tensor.Where(logits.Less(0), logits.Mul(g.penalty), logits.Div(g.penalty)), logits)
	}
	if greatest := logits.Max().Item(); math.IsNaN(greatest) || math.IsInf(greatest, 0) {
		raw.Failf("Generate", "the logits after %d tokens hold %v; find its cause by running Forward under gradients.FindNaN", len(g.text), greatest)
	}
	if !g.samples || g.temperature == 0 {
		return logits.ArgMax(0)
	}
	// The likeliest tokens are picked out first, so that no more than those are sorted.
	var ids *tensor.Tensor
	if g.topK > 0 && g.topK < logits.Dim(0) {
		logits, ids = logits.TopK(0, g.topK)
	}
	if logits = logits.Sub(logits.Max()).As(tensor.Float64).Div(g.temperature); g.topP < 1 {
		logits = nn.TopP(logits, g.topP)
	}
	if ids == nil {
		return tensor.Categorical(logits)
	}
	return ids.Take(0, tensor.Categorical(logits))
}
