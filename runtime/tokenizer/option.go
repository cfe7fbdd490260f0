package tokenizer

import (
	"slices"

	"github.com/gonabla/gonabla/internal/option"
)

// An Option changes what [Tokenizer.Batch], [Tokenizer.ChatText] or [Tokenizer.Stream] does. Each
// of them panics at an option that it would ignore.
type Option option.Setter[settings]

type settings struct {
	maxLength, padTo int
	padLeft, paired  bool
	seconds          []string
	prompt           []int
	variables        map[string]any
}

func newOption(name string, set func(*settings)) Option { return Option(option.New(name, set)) }

func configure(op string, s settings, options []Option, accepted ...string) settings {
	option.Apply(op, &s, options, accepted...)
	return s
}

// MaxLength has Batch truncate each row to n tokens, its special tokens included. Of a pair, the
// longer text is cut first. 0 is no limit.
func MaxLength(n int) Option { return newOption("MaxLength", func(s *settings) { s.maxLength = n }) }

// PadTo has Batch make every row n tokens long, so that all batches have one shape. A longer row
// is an error, unless [MaxLength] cuts it.
func PadTo(n int) Option { return newOption("PadTo", func(s *settings) { s.padTo = n }) }

// PadLeft has Batch put the padding before the text, as a batch of prompts needs.
func PadLeft() Option { return newOption("PadLeft", func(s *settings) { s.padLeft = true }) }

// Pairs has Batch encode each text with the second text at the same index.
func Pairs(seconds []string) Option {
	return newOption("Pairs", func(s *settings) { s.paired, s.seconds = true, seconds })
}

// After tells Stream the ids of the prompt that its tokens continue, so that the space between the two is kept.
func After(prompt []int) Option {
	return newOption("After", func(s *settings) { s.prompt = slices.Clone(prompt) })
}

// NoReply has ChatText end with the last message, as training needs, and not with the start of the assistant's reply.
func NoReply() Option {
	return newOption("NoReply", func(s *settings) { s.variables["add_generation_prompt"] = false })
}

// Var has ChatText give the template a variable, such as "tools" or "enable_thinking". The
// template sees the value as encoding/json writes it.
func Var(name string, value any) Option {
	return newOption("Var", func(s *settings) { s.variables[name] = value })
}
