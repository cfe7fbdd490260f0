// Package pipeline runs the stages that a tokenizer.json describes, as Hugging Face's tokenizers library does.
//
// Encoding takes the added tokens out of a text. The normalizer tidies the rest, the pre-tokenizer
// cuts that into words, and the model (BPE, WordPiece, Unigram or WordLevel) turns each word into
// ids. A [Template] puts special tokens around those. The decoder turns tokens back into text.
package pipeline

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/status"
)

// File is a tokenizer.json.
type File struct {
	Version       string       `json:"version"`
	Truncation    *Truncation  `json:"truncation"`
	Padding       *Padding     `json:"padding"`
	AddedTokens   []AddedToken `json:"added_tokens"`
	Normalizer    Stage        `json:"normalizer"`
	PreTokenizer  Stage        `json:"pre_tokenizer"`
	PostProcessor Stage        `json:"post_processor"`
	Decoder       Stage        `json:"decoder"`
	Model         ModelFile    `json:"model"`
}

// Truncation and Padding are the settings that were on when a file was saved.
type (
	Truncation struct {
		Direction string
	}
	Padding struct {
		Direction string
		PadToken  string `json:"pad_token"`
		PadTypeID int    `json:"pad_type_id"`
	}
)

// A Stage is the JSON object of a normalizer, pre-tokenizer, post-processor or decoder, or nil for none.
type Stage map[string]any

// Type returns the kind of the stage.
func (s Stage) Type() string {
	kind, _ := s["type"].(string)
	return kind
}

// read fills a struct with a stage's settings. It refuses one that the struct lacks, unless it is among those that change no token.
func (s Stage) read(into any, harmless ...string) error {
	settings := maps.Clone(s)
	for _, name := range append(harmless, "type") {
		delete(settings, name)
	}
	data, err := json.Marshal(settings)
	if err == nil {
		err = decodeStrictly(data, into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.Type(), err)
	}
	return nil
}

func decodeStrictly(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err != nil {
		if _, name, found := strings.Cut(err.Error(), "unknown field "); found {
			return unknown("the setting " + name)
		}
	}
	return err
}

func unknown(what string) error {
	return status.Errorf(status.Unimplemented, "", "%s is not implemented", what)
}

// sequence builds each stage of a Sequence, which lists them under a key.
func sequence[T any](s Stage, key string, build func(Stage) ([]T, error)) (all []T, err error) {
	var lists map[string][]Stage
	if err := s.read(&lists); err != nil {
		return nil, err
	}
	if _, ok := lists[key]; !ok || len(lists) > 1 {
		return nil, fmt.Errorf("a Sequence must have %q and nothing else", key)
	}
	for _, stage := range lists[key] {
		built, err := build(stage)
		if err != nil {
			return nil, err
		}
		all = append(all, built...)
	}
	return all, nil
}

// A Pipeline is ready to run, for many goroutines at once.
type Pipeline struct {
	Vocabulary
	// Kind is the type of the model, such as "BPE".
	Kind string
	// Single and Pair say what goes around one text, and around two.
	Single, Pair Template

	raw, normalized matcher
	normalizers     []normalizer
	splitters       []splitter
	model           model
	decoders        []decoder
}

// New builds the stages of a file. With splitSpecial, special tokens in a text count as ordinary text.
func New(file *File, splitSpecial bool) (*Pipeline, error) {
	if file.Version != "" && file.Version != "1.0" {
		return nil, unknown("version " + file.Version + " of the format")
	}
	p := &Pipeline{}
	in := func(stage string, err error) error {
		if err != nil {
			return fmt.Errorf("in the %s, %w", stage, err)
		}
		return nil
	}
	var errs [4]error
	p.normalizers, errs[0] = newNormalizers(file.Normalizer)
	p.splitters, errs[1] = newSplitters(file.PreTokenizer)
	p.Single, p.Pair, errs[2] = newTemplates(file.PostProcessor)
	p.decoders, errs[3] = newDecoders(file.Decoder)
	if err := errors.Join(in("normalizer", errs[0]), in("pre-tokenizer", errs[1]), in("post-processor", errs[2]), in("decoder", errs[3])); err != nil {
		return nil, err
	}
	if err := p.setModel(&file.Model); err != nil {
		return nil, in("model", err)
	}
	p.addTokens(file.AddedTokens, splitSpecial)
	return p, nil
}

// A piece is part of a text.
type piece struct {
	text string
	// first is set for a piece that starts where the whole text does.
	first bool
}

func (p piece) slice(start, end int) piece { return piece{p.text[start:end], p.first && start == 0} }

// Encode returns the ids of a text, which is valid UTF-8, with nothing around them.
func (p *Pipeline) Encode(text string) []int {
	ids := make([]int, 0, len(text)/4+4)
	token := func(id int) { ids = append(ids, id) }
	var words, spare []piece
	var scratch scratch
	p.raw.split(piece{text, true}, token, func(between piece) {
		p.normalized.split(p.normalize(between), token, func(rest piece) {
			words = append(words[:0], rest)
			for _, split := range p.splitters {
				spare = spare[:0]
				for _, word := range words {
					spare = split(spare, word)
				}
				words, spare = spare, words
			}
			for _, word := range words {
				scope.ExitIfCancelled()
				ids = p.model.encode(ids, word.text, &scratch)
			}
		})
	})
	return ids
}

// Join turns tokens into text. That ends in part of a character if the tokens do.
func (p *Pipeline) Join(tokens []string) string {
	for _, decode := range p.decoders {
		tokens = decode(tokens)
	}
	return strings.Join(tokens, "")
}
