package pipeline

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"github.com/gonabla/gonabla/internal/base/lazyregexp"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tokenizer/internal/chars"
)

// A pattern reports the byte offsets of its matches in a text, in order.
type pattern func(text string, match func(start, end int))

// patternFile is how a file writes a pattern.
type patternFile struct{ String, Regex *string }

func (f patternFile) compile() (pattern, error) {
	switch {
	case f.Regex != nil:
		return compileRegex(*f.Regex)
	case f.String == nil:
		return nil, errors.New("a pattern is missing")
	case *f.String == "":
		return compileRegex("")
	}
	return literal(*f.String), nil
}

func literal(s string) pattern {
	return func(text string, match func(start, end int)) {
		for at := 0; ; {
			i := strings.Index(text[at:], s)
			if i < 0 {
				return
			}
			at += i + len(s)
			match(at-len(s), at)
		}
	}
}

// eachOf matches single characters.
func eachOf(is func(rune) bool) pattern {
	return func(text string, match func(start, end int)) {
		for i, r := range text {
			if is(r) {
				match(i, i+utf8.RuneLen(r))
			}
		}
	}
}

func (p pattern) replace(text, with string) string {
	var out strings.Builder
	done, found := 0, false
	p(text, func(start, end int) {
		out.WriteString(text[done:start])
		out.WriteString(with)
		done, found = end, true
	})
	if !found || text == "" {
		return text
	}
	out.WriteString(text[done:])
	return out.String()
}

func compileRegex(expression string) (pattern, error) {
	translated, err := translate(expression)
	if err != nil {
		return nil, err
	}
	re, err := regexp2.Compile(translated, regexp2.Multiline, regexp2.OptionMaxBacktrackingStackSize(-1))
	if err != nil {
		return nil, status.Errorf(status.Unimplemented, "", "the pattern %q cannot be used: %w", expression, err)
	}
	return func(text string, match func(start, end int)) {
		index, offset, lastEnd := 0, 0, -1
		offsetOf := func(target int) int {
			for ; index < target; index++ {
				_, size := utf8.DecodeRuneInString(text[offset:])
				offset += size
			}
			return offset
		}
		err := re.FindRunesMatches(chars.ForPattern(text), 0, func(m regexp2.MatchView) bool {
			scope.ExitIfCancelled()
			if start, length, _ := m.GroupRange(0); length > 0 || start != lastEnd { // Oniguruma skips an empty match after another
				lastEnd = start + length
				match(offsetOf(start), offsetOf(lastEnd))
			}
			return true
		})
		if err != nil {
			panic(status.Errorf(status.Internal, "tokenizer", "matching %q: %w", expression, err))
		}
	}, nil
}

// A file's patterns are for Oniguruma, and regexp2 reads those of .NET. These are the escapes,
// groups and repeats that mean the same to both.
var (
	sharedEscape = lazyregexp.New(`^\\(?:[sSdDrntfvAzZ]|[pP]\{[LMNPSZC][a-z]?\}|u[0-9a-fA-F]{4}|x[0-7][0-9a-fA-F]|[^0-9A-Za-z])`)
	sharedGroup  = lazyregexp.New(`^\(\?(?:i:|[:=!>]|<[=!])`)
	otherRepeat  = lazyregexp.New(`^(?:\{,\d+\}|\{\d+\}\?|\{[\d,]+\}\+)`)
)

// translate refuses what regexp2 would read otherwise than Oniguruma does, and flattens nested classes.
func translate(expression string) (string, error) {
	var out strings.Builder
	depth := 0 // of character classes
	for rest := expression; rest != ""; {
		part, keep, known := rest[:1], true, true
		switch {
		case part == `\`:
			part = sharedEscape().FindString(rest)
			known = part != ""
		case part == "[":
			depth++
			keep = depth == 1
			known = keep || !strings.ContainsAny(rest[1:min(len(rest), 2)], "^:-") && !strings.HasSuffix(out.String(), "-")
		case part == "]" && depth > 0:
			depth--
			keep = depth == 0
			known = keep || !strings.HasPrefix(rest, "]-")
		case depth > 0:
			known = !strings.HasPrefix(rest, "&&")
		case strings.HasPrefix(rest, "(?"):
			known = sharedGroup().MatchString(rest)
		case part == "{":
			known = !otherRepeat().MatchString(rest)
		}
		if !known {
			return "", unknown(fmt.Sprintf("the syntax at %.12q in the pattern %q", rest, expression))
		}
		if keep {
			out.WriteString(part)
		}
		rest = rest[len(part):]
	}
	return out.String(), nil
}
