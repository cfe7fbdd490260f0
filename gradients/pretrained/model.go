// Package pretrained loads published models from their config.json and safetensors files, as
// Hugging Face's transformers writes them.
//
//	model, err := pretrained.Load("hf://openai-community/gpt2")
//	for id := range model.Generate(tok.Encode("Gophers are"), pretrained.MaxTokens(20)) {
//		fmt.Print(tok.Decode([]int{id}))
//	}
//
// It has GPT-2, the Llama family (Llama, Mistral, Qwen2 and SmolLM2), BERT, DistilBERT, ResNet and ViT.
// Each is a file of ordinary layers, so all that package nn does for a model works on these:
// gradients, freezing, LoRA, capturing activations, and checkpoints.
package pretrained

import (
	"slices"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Model is a pretrained network.
type Model struct {
	// Body maps the input to the last hidden state.
	Body nn.Layer
	// Head maps that to the logits. In a classifier of texts or images, it gets one vector
	// for each example. It is nil if the model has none, and may be replaced.
	Head nn.Layer

	// origin is a function so that displays and walks of the model pass over it.
	origin func() *origin
}

// An origin is what a Model knows apart from its layers.
type origin struct {
	architecture *architecture
	task         task
	config       *config
	// generation and preprocessor are the configurations of those, or nil.
	generation, preprocessor *config
	labels                   []string
	// padding is the token that fills out a batch, or -1.
	padding int
	stored  []stored
}

func (m *Model) need(op string) *origin {
	if m == nil || m.origin == nil || m.Body == nil {
		raw.Failf(op, "the model is nil or incomplete; make one with pretrained.Load")
	}
	return m.origin()
}

// Forward takes ids of shape [batch, time], or normalised images of shape [batch, height, width, 3]
// from [Model.Preprocess]. It gives the logits of the head, or else the last hidden state.
// For texts of different lengths, use [Model.Run].
func (m *Model) Forward(x *tensor.Tensor) *tensor.Tensor { return m.run("Forward", x, nil, nil) }

// Run is Forward for a padded batch, as a tokenizer's Batch gives it. The mask is true or 1 at the real
// tokens, and the padding may be at either end. The types tell BERT the two texts of a pair apart.
// Both have the shape of the ids, and either may be nil.
func (m *Model) Run(ids, mask, types *tensor.Tensor) *tensor.Tensor {
	return m.run("Run", ids, mask, types)
}

func (m *Model) run(op string, x, mask, types *tensor.Tensor) *tensor.Tensor {
	o := m.need(op)
	raw.Need(op, x)
	var hidden *tensor.Tensor
	if mask == nil && types == nil {
		hidden = m.Body.Forward(x)
	} else if body, ok := m.Body.(textBody); ok {
		hidden = runText(op, body, x, pass{mask: mask, types: types})
	} else {
		raw.Failf(op, "only a model of text takes a mask or types; use Forward")
	}
	if m.Head != nil {
		hidden = m.Head.Forward(o.pool(hidden, x, mask))
	}
	return nn.Observe(m, x, hidden)
}

// pool gives the head of a classifier one vector for each example, and any other head all of them.
func (o *origin) pool(hidden, x, mask *tensor.Tensor) *tensor.Tensor {
	if o.task != sequenceClassification && o.task != imageClassification {
		return hidden
	}
	return raw.Scratch(func() *tensor.Tensor {
		decoder := o.architecture.decoder
		if mask == nil && decoder && o.padding >= 0 {
			mask = x.NotEqual(o.padding)
		}
		switch {
		case hidden.Rank() == 4:
			return hidden.Mean(1, 2)
		case mask == nil && decoder:
			return hidden.Take(1, tensor.Full(-1))
		case mask == nil:
			return hidden.Take(1, tensor.Full(0))
		}
		// An encoder sums a text up in its first token. In a decoder, only the last has seen it all.
		scores, positions := mask.As(tensor.Bool).As(tensor.Int64), positionsOf(x)
		if decoder {
			scores = scores.Mul(positions)
		}
		chosen := positions.Equal(scores.ArgMax(1).Unsqueeze(1))
		return tensor.Where(chosen.Unsqueeze(2), hidden, 0).Sum(1)
	})
}

// Labels returns the names of a classifier's classes, in the order of its logits, or nil for another model.
func (m *Model) Labels() []string { return slices.Clone(m.need("Labels").labels) }
