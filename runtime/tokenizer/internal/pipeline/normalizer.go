package pipeline

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/gonabla/gonabla/runtime/tokenizer/internal/chars"
)

// A normalizer rewrites a piece of text.
type normalizer func(piece) piece

func (p *Pipeline) normalize(in piece) piece {
	for _, normalize := range p.normalizers {
		in = normalize(in)
	}
	return in
}

// byCharacter makes a normalizer of a function that changes or removes each character where it stands.
func byCharacter(f func(string) string) normalizer {
	return func(in piece) piece {
		_, size := utf8.DecodeRuneInString(in.text)
		return piece{f(in.text), in.first && f(in.text[:size]) != ""}
	}
}

func inForm(form norm.Form) func(string) string {
	return func(text string) string { return chars.Normalize(form, text) }
}

// plainNormalizers have no settings.
var plainNormalizers = map[string]func(string) string{
	"NFC": inForm(norm.NFC), "NFD": inForm(norm.NFD), "NFKC": inForm(norm.NFKC), "NFKD": inForm(norm.NFKD),
	"Lowercase": chars.Lower, "StripAccents": chars.Combining.Remove, "Nmt": nmt, "ByteLevel": toByteLevel,
}

func newNormalizers(s Stage) ([]normalizer, error) {
	if f := plainNormalizers[s.Type()]; f != nil {
		return []normalizer{byCharacter(f)}, s.read(&struct{}{})
	}
	switch s.Type() {
	case "Sequence":
		return sequence(s, "normalizers", newNormalizers)
	case "BertNormalizer":
		return newBertNormalizer(s)
	case "Precompiled":
		var c struct {
			Data []byte `json:"precompiled_charsmap"`
		}
		if err := s.read(&c); err != nil {
			return nil, err
		}
		m, err := newCharsMap(c.Data)
		return []normalizer{func(in piece) piece { return piece{m.apply(in.text), in.first} }}, err
	case "Prepend":
		var c struct{ Prepend string }
		return []normalizer{func(in piece) piece {
			if in.text != "" {
				in.text = c.Prepend + in.text
			}
			return in
		}}, s.read(&c)
	case "Strip":
		var c struct {
			Left  bool `json:"strip_left"`
			Right bool `json:"strip_right"`
		}
		return []normalizer{func(in piece) piece {
			if c.Left {
				in = in.slice(len(in.text)-len(strings.TrimLeftFunc(in.text, unicode.IsSpace)), len(in.text))
			}
			if c.Right {
				in.text = strings.TrimRightFunc(in.text, unicode.IsSpace)
			}
			return in
		}}, s.read(&c)
	case "Replace":
		p, content, err := readReplace(s)
		return []normalizer{func(in piece) piece {
			if in.first { // a replacement stands where the last character of its match stood
				p(in.text, func(start, end int) {
					in.first = in.first && (start > 0 || end == 0 || content != "" && utf8.RuneCountInString(in.text[:end]) == 1)
				})
			}
			return piece{p.replace(in.text, content), in.first}
		}}, err
	}
	if s == nil {
		return nil, nil
	}
	return nil, unknown(fmt.Sprintf("the type %q", s.Type()))
}

func readReplace(s Stage) (p pattern, content string, err error) {
	var c struct {
		Pattern patternFile
		Content string
	}
	if err = s.read(&c); err == nil {
		p, err = c.Pattern.compile()
	}
	return p, c.Content, err
}

func newBertNormalizer(s Stage) (steps []normalizer, err error) {
	var c struct {
		Clean        bool  `json:"clean_text"`
		Chinese      bool  `json:"handle_chinese_chars"`
		StripAccents *bool `json:"strip_accents"`
		Lowercase    bool
	}
	err = s.read(&c)
	if c.Clean {
		steps = append(steps, byCharacter(cleanForBERT))
	}
	if c.Chinese {
		steps = append(steps, byCharacter(spaceIdeographs))
	}
	if c.StripAccents == nil && c.Lowercase || c.StripAccents != nil && *c.StripAccents {
		steps = append(steps, byCharacter(inForm(norm.NFD)), byCharacter(chars.Nonspacing.Remove))
	}
	if c.Lowercase {
		steps = append(steps, byCharacter(chars.Lower))
	}
	return steps, err
}

func cleanForBERT(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case chars.Control.Has(r):
			return -1
		case unicode.IsSpace(r):
			return ' '
		}
		return r
	}, text)
}

// ideographs are the characters that BERT takes as words by themselves.
var ideographs = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0x3400, Hi: 0x4dbf, Stride: 1}, {Lo: 0x4e00, Hi: 0x9fff, Stride: 1}, {Lo: 0xf900, Hi: 0xfaff, Stride: 1}},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2a6df, Stride: 1}, {Lo: 0x2a700, Hi: 0x2b81f, Stride: 1},
		{Lo: 0x2b920, Hi: 0x2ceaf, Stride: 1}, {Lo: 0x2f800, Hi: 0x2fa1f, Stride: 1},
	},
}

func spaceIdeographs(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		if r > unicode.MaxLatin1 && unicode.Is(ideographs, r) {
			out.WriteString(" " + string(r) + " ")
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// nmt is SentencePiece's tidying of control characters and spaces.
func nmt(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case strings.ContainsRune("\t\n\f\r\u1680\u200b\u200c\u200d\u200e\u200f\u2028\u2029\u2581\ufeff\ufffd", r):
			return ' '
		case 0 < r && r < ' ' || r == 0x7f || r == 0x8f || r == 0x9f:
			return -1
		}
		return r
	}, text)
}
