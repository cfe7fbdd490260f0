// Package tokenizer turns text into the token ids that a pretrained model takes, and ids back into text.
//
//	tok, err := tokenizer.Load("hf://openai-community/gpt2")
//	ids := tok.Encode("Gophers are")
//	text := tok.Decode(ids)
//
// It reads Hugging Face's tokenizer.json, with BPE, WordPiece, Unigram and WordLevel models, and gives the ids that
// the tokenizers library gives. A file that asks for anything else is an error when it is loaded.
// [Tokenizer.Batch] pads and truncates, [Tokenizer.Chat] applies a chat template, and
// [Tokenizer.Stream] decodes tokens as a model makes them.
//
// Importing the package also gives package vfs the schemes hf://, http:// and https://.
package tokenizer

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tokenizer/internal/pipeline"
)

// A Tokenizer belongs to one model, and comes from [Load]. Many goroutines may use it at once.
type Tokenizer struct {
	stages *pipeline.Pipeline
	config config
	// files has what Save writes, by name.
	files map[string][]byte
}

// String returns the kind of tokenizer and its size.
func (t *Tokenizer) String() string {
	if t == nil || t.stages == nil {
		return "Tokenizer(not loaded)"
	}
	return fmt.Sprintf("Tokenizer(%s, %d tokens)", t.stages.Kind, t.Size())
}

// loaded returns the stages. A nil tokenizer most often comes of an error that was not checked.
func (t *Tokenizer) loaded() *pipeline.Pipeline {
	if t == nil || t.stages == nil {
		misuse("tokenizer", "the tokenizer is not loaded; check the error of tokenizer.Load")
	}
	return t.stages
}

func misuse(op, format string, args ...any) {
	panic(status.Errorf(status.InvalidArgument, op, format, args...))
}

// Encode returns the ids of a text, with the special tokens that the model expects around it, such
// as BERT's [CLS] and [SEP]. It neither pads nor truncates. A special token that is written in the
// text gets its own id, and bytes that are not UTF-8 count as U+FFFD.
func (t *Tokenizer) Encode(text string) []int {
	ids, _ := t.loaded().Single.Apply(t.EncodePlain(text))
	return ids
}

// EncodePlain is [Tokenizer.Encode] with no special tokens added.
func (t *Tokenizer) EncodePlain(text string) []int { return t.loaded().Encode(valid(text)) }

// An Encoding is the tokens of two texts.
type Encoding struct {
	// Types has the token type id of each token, by which BERT tells the texts apart.
	IDs, Types []int
}

// EncodePair encodes two texts as one input, such as a question and a passage.
func (t *Tokenizer) EncodePair(first, second string) Encoding {
	ids, types := t.loaded().Pair.Apply(t.EncodePlain(first), t.EncodePlain(second))
	return Encoding{ids, types}
}

// Decode returns the text of some ids, special tokens included. It skips an id beyond the
// vocabulary, which a model with a padded output layer may give.
//
// A character may take several tokens. Where the ids hold only part of one, the string has just
// those bytes, so the strings of successive tokens can be joined. [Tokenizer.Stream] waits for the rest.
func (t *Tokenizer) Decode(ids []int) string { return t.cleanUp(t.join(ids, true)) }

// DecodePlain is [Tokenizer.Decode] without the special tokens.
func (t *Tokenizer) DecodePlain(ids []int) string { return t.cleanUp(t.join(ids, false)) }

// shown returns the token for an id, or "" if decoding skips it.
func (t *Tokenizer) shown(id int, special bool) string {
	if id < 0 {
		misuse("tokenizer", "cannot decode the id %d, which is negative", id)
	}
	if !special && t.loaded().IsSpecial(id) {
		return ""
	}
	return t.loaded().Token(id)
}

func (t *Tokenizer) join(ids []int, special bool) string {
	tokens := make([]string, 0, len(ids))
	for _, id := range ids {
		if token := t.shown(id, special); token != "" {
			tokens = append(tokens, token)
		}
	}
	return t.loaded().Join(tokens)
}

func (t *Tokenizer) cleanUp(text string) string {
	if t.config.cleanUp {
		return pipeline.CleanUpSpaces(text)
	}
	return text
}

// valid replaces what is not UTF-8 as Python and Rust do.
func valid(text string) string {
	if !utf8.ValidString(text) {
		text, _ = unicode.UTF8.NewDecoder().String(text)
	}
	return text
}

// Tokens returns a label for each id, to print or plot: the text that the token adds, with its
// leading space. A byte that is only part of a character is written as in Go, such as \xf0.
func (t *Tokenizer) Tokens(ids []int) []string {
	const anchor = "a" // stands for the text before, since a decoder treats the first token differently
	lead := t.loaded().Join([]string{anchor})
	labels := make([]string, len(ids))
	for i, id := range ids {
		text := t.join(ids[i:i+1], true)
		if token := t.shown(id, true); i > 0 && token != "" {
			text = strings.TrimPrefix(t.stages.Join([]string{anchor, token}), lead)
		}
		var label strings.Builder
		for text != "" {
			r, size := utf8.DecodeRuneInString(text)
			if r == utf8.RuneError && size == 1 {
				fmt.Fprintf(&label, `\x%02x`, text[0])
			} else {
				label.WriteRune(r)
			}
			text = text[size:]
		}
		labels[i] = label.String()
	}
	return labels
}

// Token returns an id's token as the vocabulary writes it, such as "Ġare" or "##ing", or "" if there is none.
func (t *Tokenizer) Token(id int) string { return t.loaded().Token(id) }

// ID returns the id of a token as the vocabulary writes it.
func (t *Tokenizer) ID(token string) (id int, ok bool) { return t.loaded().ID(token) }

// Special returns the id of the special token that has a role: "bos", "eos", "pad", "unk", "cls", "sep" or "mask".
func (t *Tokenizer) Special(role string) (id int, ok bool) {
	stages := t.loaded()
	if token, ok := t.config.special[role]; ok {
		return stages.ID(token.Content)
	}
	return 0, false
}

// Size returns the number of ids.
func (t *Tokenizer) Size() int { return t.loaded().Size() }

// MaxLength returns the most tokens that the model takes, or 0 if the tokenizer's files do not say.
func (t *Tokenizer) MaxLength() int {
	t.loaded()
	return t.config.maxLength
}
