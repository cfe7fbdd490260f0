package chart

import (
	"fmt"
	"image/color"
	"strconv"
	"strings"
	"unicode/utf8"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/gonabla/gonabla/viz/internal/shade"
)

// Sizes of a layer of Words, in pixels.
const (
	wordText    = 14
	wordRow     = 26
	wordPadding = 2
	wordSpace   = 4
	scaleRow    = 22
	longestWord = 40 // in characters
)

// A wordBox is where a word goes, from the top left.
type wordBox struct {
	text        string
	row         int
	left, width vg.Length
}

// Visible returns a token with a dot for each space if it has nothing else. What would be unseen, or would turn
// the text around, is written as Go's escape: a line end, a control character, or a byte that is not UTF-8.
func Visible(token string) string {
	if strings.Trim(token, " ") == "" {
		return strings.Repeat("·", len(token))
	}
	const joiners = "\u200c\u200d" // parts of emoji, and of words in some scripts
	var visible strings.Builder
	for rest := token; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		character := rest[:size]
		if isJoiner := strings.ContainsRune(joiners, r) && character != token; !isJoiner && (!strconv.IsPrint(r) || size == 1 && r == utf8.RuneError) {
			character = strings.Trim(strconv.Quote(character), `"`)
		}
		visible.WriteString(character)
		rest = rest[size:]
	}
	return visible.String()
}

// flow lays words out in rows of a width. One that begins with a space stands a little apart from the one before.
func flow(words []string, width vg.Length) []wordBox {
	boxes, font := make([]wordBox, len(words)), style(wordText, shade.Ink, text.XCenter)
	var next wordBox
	for i, word := range words {
		next.text, next.width = shorten(strings.TrimSpace(Visible(word)), longestWord), 2*wordPadding
		for _, r := range next.text {
			const firstWide = 0x2e80 // CJK and emoji, which the browser has fonts for, though we do not
			if r >= firstWide {
				next.width += 1.2 * wordText
			} else {
				next.width += font.Width(string(r))
			}
		}
		if strings.HasPrefix(word, " ") && next.left > 0 {
			next.left += wordSpace
		}
		if next.left > 0 && next.left+next.width > width {
			next.row, next.left = next.row+1, 0
		}
		boxes[i] = next
		if next.left += next.width + 1; strings.Contains(word, "\n") {
			next.row, next.left = next.row+1, 0
		}
	}
	return boxes
}

// WordsSize returns the size of a chart that has room for a layer of Words, and is no wider than a limit.
func WordsSize(words []string, widest int) (width, height int) {
	const narrowest = 320 // for a title, and the scale
	rows, right := 1, vg.Length(narrowest)
	for _, box := range flow(words, vg.Length(widest-2*Margin)) {
		rows, right = box.row+1, max(right, box.left+box.width)
	}
	return min(int(right)+1+2*Margin, widest), rows*wordRow + scaleRow + 2*Margin
}

func (p painter) words(c draw.Canvas, layer *Layer) {
	note := func(x vg.Length, align text.XAlignment, text string) {
		c.FillText(style(smallText, shade.Ink, align), vg.Point{X: x, Y: c.Min.Y + 7}, text)
	}
	for i, box := range flow(layer.Texts, c.Size().X) {
		top := c.Max.Y - vg.Length(box.row*wordRow)
		if top-wordRow < c.Min.Y+scaleRow-1 {
			note(c.Min.X, text.XLeft, fmt.Sprint(len(layer.Texts)-i, " more tokens do not fit"))
			break
		}
		area := vg.Rectangle{Min: vg.Point{X: c.Min.X + box.left, Y: top - wordRow + 4}, Max: vg.Point{X: c.Min.X + box.left + box.width, Y: top}}
		fill, ink := layer.Image.At(i, 0), color.Black
		if color.GrayModel.Convert(fill).(color.Gray).Y < 135 {
			ink = color.White
		}
		c.SetColor(fill)
		c.Fill(area.Path())
		c.FillText(style(wordText, ink, text.XCenter), vg.Point{X: area.Min.X + box.width/2, Y: top - wordRow/2 + 3}, box.text)
	}
	const steps, barWidth, labelRoom = 64, 110, 48
	bar, right := layer.Scale.Image(layer.Scale.Ramp(steps), 1, steps), c.Max.X-labelRoom
	p.image(c, vg.Rectangle{Min: vg.Point{X: right - barWidth, Y: c.Min.Y + 2}, Max: vg.Point{X: right, Y: c.Min.Y + 10}}, bar, bar.Rect)
	note(right-barWidth-4, text.XRight, number(layer.Scale.Low, 2))
	note(right+4, text.XLeft, number(layer.Scale.High, 2))
}

// wordsText writes each word above its value.
func (l *Layer) wordsText(width int) (lines []string) {
	var above, below string
	flush := func() {
		lines, above, below = append(lines, strings.TrimRight(above, " "), strings.TrimRight(below, " ")), "", ""
	}
	for i, word := range l.Texts {
		word, value := shorten(strings.TrimSpace(Visible(word)), min(longestWord, width-1)), number(l.Levels[i], 2)
		room := max(utf8.RuneCountInString(word), len(value)) + 1
		if len(below)+room > width {
			flush()
		}
		above, below = above+fmt.Sprintf("%-*s", room, word), below+fmt.Sprintf("%-*s", room, value)
	}
	flush()
	return lines
}
