package tokenizer

import (
	"iter"
	"strings"

	"github.com/gonabla/gonabla/internal/base/texts"
)

// Stream decodes ids as they arrive, and yields the text in pieces that never split a character.
// It skips special tokens, as [Tokenizer.DecodePlain] does, and takes the option [After].
//
//	for text := range tok.Stream(model.Generate(ids)) {
//		fmt.Print(text)
//	}
func (t *Tokenizer) Stream(ids iter.Seq[int], options ...Option) iter.Seq[string] {
	t.loaded()
	prompt := configure("Stream", settings{}, options, "After").prompt
	return func(yield func(string) bool) {
		s := stream{Tokenizer: t}
		for _, id := range prompt {
			s.add(id)
		}
		s.pending = s.pending[texts.WholeLength(s.pending):]
		for id := range ids {
			s.add(id)
			if text := s.take(s.settled()); text != "" && !yield(text) {
				return
			}
		}
		if text := s.take(len(s.pending)); text != "" {
			yield(text)
		}
	}
}

// A stream finds what a token adds by decoding it after the one before, since its spaces may depend on that.
type stream struct {
	*Tokenizer
	// context is the latest ids, and text is what they decode to.
	context []int
	text    string
	// pending has not been yielded.
	pending string
}

// maxContext bounds the work for each of a run of tokens that decode to nothing by themselves.
const maxContext = 16

func (s *stream) add(id int) {
	if s.shown(id, false) == "" {
		return
	}
	s.context = append(s.context, id)
	text := s.join(s.context, false)
	same := 0
	for same < min(len(text), len(s.text)) && text[same] == s.text[same] {
		same++
	}
	s.pending, s.text = s.pending+text[same:], text
	if alone := s.join([]int{id}, false); alone != "" || len(s.context) > maxContext {
		s.context, s.text = append(s.context[:0], id), alone
	}
}

// settled returns how much of the pending text no later token can change.
func (s *stream) settled() int {
	n := texts.WholeLength(s.pending)
	const longest = len(" n't") // of the phrases that clean-up joins, each of which starts with a space
	for s.config.cleanUp {
		start := max(n-longest+1, 0)
		space := strings.IndexByte(s.pending[start:n], ' ')
		if space < 0 {
			break
		}
		n = start + space
	}
	return n
}

func (s *stream) take(n int) string {
	text := s.pending[:n]
	s.pending = s.pending[n:]
	return s.cleanUp(valid(text))
}
