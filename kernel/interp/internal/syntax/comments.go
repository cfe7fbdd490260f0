package syntax

import (
	"strings"
	"unicode"
)

// CommentStart returns where the comment that stands on the lines just above an
// offset starts. Without one it returns the start of the offset's own line.
func CommentStart(text string, offset int) int {
	lineStart := func(offset int) int { return strings.LastIndexByte(text[:offset], '\n') + 1 }
	start := lineStart(offset)
	for start > 0 {
		above := lineStart(start - 1)
		line := strings.TrimSpace(text[above:start])
		if open := strings.LastIndex(text[:start], "/*"); open >= 0 && strings.HasSuffix(line, "*/") && !strings.HasPrefix(line, "//") {
			if above = lineStart(open); strings.TrimSpace(text[above:open]) != "" {
				break
			}
		} else if !strings.HasPrefix(line, "//") {
			break
		}
		start = above
	}
	return start
}

// LineEnd returns the end of the line that holds an offset, before its newline.
func LineEnd(text string, offset int) int {
	line, _, _ := strings.Cut(text[offset:], "\n")
	return offset + len(line)
}

// WordEnd returns the end of the identifier that goes on at an offset.
func WordEnd(text string, offset int) int {
	return len(text) - len(strings.TrimLeftFunc(text[offset:], inWord))
}

// WordStart returns the start of the identifier that comes up to an offset.
func WordStart(text string, offset int) int { return len(strings.TrimRightFunc(text[:offset], inWord)) }

func inWord(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
