package pipeline

import (
	"fmt"
	"strconv"
	"strings"
)

// A decoder rewrites a list of tokens on their way to text. It may overwrite the list.
type decoder func(tokens []string) []string

// eachToken makes a decoder of a function that is told whether its token is the first, and the last.
func eachToken(f func(token string, first, last bool) string) decoder {
	return func(tokens []string) []string {
		for i, token := range tokens {
			tokens[i] = f(token, i == 0, i == len(tokens)-1)
		}
		return tokens
	}
}

func fuse(tokens []string) []string { return []string{strings.Join(tokens, "")} }

func newDecoders(s Stage) ([]decoder, error) {
	each := func(f func(token string, first, last bool) string) []decoder { return []decoder{eachToken(f)} }
	switch s.Type() {
	case "Sequence":
		return sequence(s, "decoders", newDecoders)
	case "Fuse":
		return []decoder{fuse}, s.read(&struct{}{})
	case "ByteFallback":
		return []decoder{joinByteTokens}, s.read(&struct{}{})
	case "ByteLevel":
		bytes := eachToken(func(token string, _, _ bool) string { return fromByteLevel(token) })
		return []decoder{bytes, fuse}, s.read(&struct{}{}, byteLevelSettings...)
	case "Replace":
		p, content, err := readReplace(s)
		return each(func(token string, _, _ bool) string { return p.replace(token, content) }), err
	case "Metaspace":
		m, err := readMetaspace(s)
		return each(func(token string, first, _ bool) string {
			return replaceMark(token, string(m.Replacement), first && m.Prepend != "never")
		}), err
	case "BPEDecoder":
		var c struct{ Suffix string }
		return each(func(token string, _, last bool) string { return replaceMark(token, c.Suffix, last) }), s.read(&c)
	case "WordPiece":
		var c struct {
			Prefix  string
			Cleanup bool
		}
		return each(func(token string, first, _ bool) string {
			if rest, continues := strings.CutPrefix(token, c.Prefix); !first && continues {
				token = rest
			} else if !first {
				token = " " + token
			}
			if c.Cleanup {
				token = CleanUpSpaces(strings.ReplaceAll(token, " do not", " don't"))
			}
			return token
		}), s.read(&c)
	case "Strip":
		var c struct {
			Content     character
			Start, Stop int
		}
		return each(func(token string, _, _ bool) string {
			for n, found := 0, true; found && n < c.Start; n++ {
				token, found = strings.CutPrefix(token, string(c.Content))
			}
			for n, found := 0, true; found && n < c.Stop; n++ {
				token, found = strings.CutSuffix(token, string(c.Content))
			}
			return token
		}), s.read(&c)
	}
	if s == nil {
		return []decoder{func(tokens []string) []string { return []string{strings.Join(tokens, " ")} }}, nil
	}
	return nil, unknown(fmt.Sprintf("the type %q", s.Type()))
}

// replaceMark turns a mark into a space or, at the edge of the text, into nothing.
func replaceMark(token, mark string, atEdge bool) string {
	if atEdge {
		return strings.ReplaceAll(token, mark, "")
	}
	return strings.ReplaceAll(token, mark, " ")
}

// joinByteTokens turns each run of tokens such as <0xE2> into those bytes.
func joinByteTokens(tokens []string) []string {
	out := tokens[:0]
	var run []byte
	flush := func() {
		if len(run) > 0 {
			out, run = append(out, string(run)), run[:0]
		}
	}
	for _, token := range tokens {
		if len(token) == len("<0x00>") && strings.HasPrefix(token, "<0x") && token[5] == '>' {
			if b, err := strconv.ParseUint(token[3:5], 16, 8); err == nil {
				run = append(run, byte(b))
				continue
			}
		}
		flush()
		out = append(out, token)
	}
	flush()
	return out
}

// CleanUpSpaces removes the spaces that splitting English into words puts before punctuation and contractions.
func CleanUpSpaces(text string) string {
	for _, spaced := range []string{" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"} {
		text = strings.ReplaceAll(text, spaced, strings.TrimSpace(spaced))
	}
	return text
}
