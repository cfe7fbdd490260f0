package tokenizer

import (
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Batch is texts as a model takes them. Each tensor has the shape [batch, time].
type Batch struct {
	// IDs and Types, the token type ids, are Int64. Mask is Bool, and false for padding.
	IDs, Mask, Types *tensor.Tensor
}

// Batch encodes texts, and pads them to the longest. It takes the options [MaxLength], [PadTo],
// [PadLeft] and [Pairs]. A tokenizer with no padding token, such as GPT-2's, pads with its end-of-text token.
func (t *Tokenizer) Batch(texts []string, options ...Option) Batch {
	const op = "Batch"
	template := t.loaded().Single
	s := configure(op, settings{padLeft: t.config.padLeft}, options, "MaxLength", "PadTo", "PadLeft", "Pairs")
	if s.paired {
		template = t.stages.Pair
	}
	switch {
	case s.paired && len(s.seconds) != len(texts):
		misuse(op, "there are %d texts, and %d in Pairs", len(texts), len(s.seconds))
	case s.maxLength != 0 && s.maxLength <= template.Extra():
		misuse(op, "MaxLength(%d) leaves no room for text beside %d special tokens", s.maxLength, template.Extra())
	case s.padTo < 0:
		misuse(op, "PadTo(%d) is negative", s.padTo)
	}
	rows, width := make([]Encoding, len(texts)), s.padTo
	for i, text := range texts {
		first, second := t.EncodePlain(text), []int(nil)
		if s.paired {
			second = t.EncodePlain(s.seconds[i])
		}
		if s.maxLength > 0 {
			keepFirst, keepSecond := share(len(first), len(second), s.maxLength-template.Extra())
			first, second = t.truncate(first, keepFirst), t.truncate(second, keepSecond)
		}
		rows[i].IDs, rows[i].Types = template.Apply(first, second)
		if width = max(width, len(rows[i].IDs)); 0 < s.padTo && s.padTo < width {
			misuse(op, "text %d has %d tokens, more than PadTo(%d); add MaxLength(%[3]d) to truncate it", i, width, s.padTo)
		}
	}
	return t.pad(rows, width, s.padLeft)
}

// share divides the room between two texts. The shorter is cut only if it would take over half.
func share(first, second, room int) (int, int) {
	if first > second {
		second, first = share(second, first, room)
		return first, second
	}
	first = min(first, max(room/2, room-second))
	return first, min(second, room-first)
}

func (t *Tokenizer) truncate(ids []int, n int) []int {
	if t.config.truncateLeft {
		return ids[len(ids)-n:]
	}
	return ids[:n]
}

func (t *Tokenizer) pad(rows []Encoding, width int, left bool) Batch {
	padding, ok := t.Special("pad")
	if !ok {
		padding, _ = t.Special("eos") // the mask hides it, so any id will do
	}
	ids, types, mask := make([]int, len(rows)*width), make([]int, len(rows)*width), make([]bool, len(rows)*width)
	for i := range ids {
		row, at := rows[i/width], i%width
		if left {
			at -= width - len(row.IDs)
		}
		if ids[i], types[i] = padding, t.config.padType; 0 <= at && at < len(row.IDs) {
			ids[i], types[i], mask[i] = row.IDs[at], row.Types[at], true
		}
	}
	matrix := func(values any) *tensor.Tensor { return tensor.Of(values).Reshape(len(rows), width) }
	return Batch{matrix(ids), matrix(mask), matrix(types)}
}
