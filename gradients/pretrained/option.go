package pretrained

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// An Option adjusts [Load] or [Model.Generate]. One that does not apply is an error.
type Option option.Setter[settings]

type settings struct {
	dtype tensor.DType
	// task, if it is not nil, replaces the configuration's.
	task   *task
	labels []string

	maxTokens, topK, beams     int
	temperature, topP, penalty float64
	samples                    bool
	stops                      []int
}

// As sets the dtype of the weights, which is Float32 by default. With BFloat16 or Float16, they take half the
// memory, and the activations are still Float32. With Int8, the matrices are quantized as by [nn.As].
func As(dtype tensor.DType) Option {
	return option.New("As", func(s *settings) {
		if s.dtype = dtype; dtype != tensor.Int8 && !dtype.Is(backend.Floats) {
			raw.Failf("As", "the weights must be of a float dtype or Int8, not %v", dtype)
		}
	})
}

// Classifier gives the model a new head, with random weights, that sorts each text or image
// into the named classes. With one name, it gives one number, for regression.
func Classifier(labels ...string) Option {
	return newHead("Classifier", sequenceClassification, labels)
}

// TokenClassifier is [Classifier] with logits for each token.
func TokenClassifier(labels ...string) Option {
	return newHead("TokenClassifier", tokenClassification, labels)
}

func newHead(name string, t task, labels []string) Option {
	labels = slices.Clone(labels)
	return option.New(name, func(s *settings) {
		if s.task, s.labels = &t, labels; len(labels) == 0 {
			raw.Failf(name, "a classifier needs the names of its classes")
		}
	})
}

// NoHead leaves out the model's head, so that it gives its last hidden state.
func NoHead() Option {
	return option.New("NoHead", func(s *settings) { s.task, s.labels = new(task), nil })
}

// MaxTokens stops [Model.Generate] after so many new tokens.
func MaxTokens(n int) Option {
	if n < 0 {
		raw.Failf("MaxTokens", "the number of tokens cannot be %d", n)
	}
	return option.New("MaxTokens", func(s *settings) { s.maxTokens = n })
}

// StopAt replaces the tokens that end a text, which are by default those that the model's configuration names.
// With none, only [MaxTokens] or a full context ends it.
func StopAt(ids ...int) Option {
	ids = slices.Clone(ids)
	return option.New("StopAt", func(s *settings) { s.stops = ids })
}

// Temperature samples each token, from the logits divided by t. Below 1 that is more
// predictable, and 0 is greedy. [tensor.Seed] makes the samples repeatable.
func Temperature(t float64) Option {
	if !(t >= 0) || math.IsInf(t, 0) {
		raw.Failf("Temperature", "the temperature must be finite and at least 0, not %v", t)
	}
	return option.New("Temperature", func(s *settings) { s.temperature, s.samples = t, true })
}

// TopK samples each token from among the k likeliest.
func TopK(k int) Option {
	if k < 1 {
		raw.Failf("TopK", "k must be positive, not %d", k)
	}
	return option.New("TopK", func(s *settings) { s.topK, s.samples = k, true })
}

// TopP samples each token from among the likeliest whose probabilities add up to p.
func TopP(p float64) Option {
	if !(p >= 0 && p <= 1) {
		raw.Failf("TopP", "p must be from 0 to 1, not %v", p)
	}
	return option.New("TopP", func(s *settings) { s.topP, s.samples = p, true })
}

// RepetitionPenalty makes the tokens that the text has already less likely: it divides their positive logits
// by a factor, and multiplies their negative ones. The default is that in the model's generation_config.json, or 1.
func RepetitionPenalty(factor float64) Option {
	if !(factor > 0) || math.IsInf(factor, 0) {
		raw.Failf("RepetitionPenalty", "the factor must be positive and finite, not %v", factor)
	}
	return option.New("RepetitionPenalty", func(s *settings) { s.penalty = factor })
}
