package notebook

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// These are the tags and attributes that a Markdown cell may use. None can run a script, or restyle the page.
var (
	voidTags = []string{"br", "hr", "img", "wbr"}
	pairTags = []string{
		"a", "abbr", "b", "blockquote", "caption", "center", "code", "dd", "del", "details", "div", "dl", "dt", "em", "figcaption", "figure",
		"h1", "h2", "h3", "h4", "h5", "h6", "i", "ins", "kbd", "li", "mark", "ol", "p", "pre", "s", "small", "span", "strong", "sub",
		"summary", "sup", "table", "tbody", "td", "tfoot", "th", "thead", "tr", "u", "ul",
	}
	plainAttributes = []string{"align", "alt", "colspan", "height", "id", "open", "rowspan", "start", "title", "width"}
)

// sanitize returns a piece of a Markdown cell's HTML with only the harmless tags and attributes. Other tags are shown as text.
func (r *nodeRenderer) sanitize(raw string) string {
	var out strings.Builder
	tokens := html.NewTokenizer(strings.NewReader(raw))
	for {
		kind := tokens.Next()
		written := html.EscapeString(string(tokens.Raw()))
		switch token := tokens.Token(); {
		case kind == html.ErrorToken:
			return out.String() + written // which is an unfinished tag, if anything
		case kind == html.CommentToken:
		case kind == html.TextToken:
			out.WriteString(html.EscapeString(token.Data))
		case !slices.Contains(voidTags, token.Data) && !slices.Contains(pairTags, token.Data), kind == html.DoctypeToken:
			out.WriteString(written)
		case kind == html.EndTagToken:
			for i, open := range slices.Backward(r.open) {
				if open == token.Data {
					out.WriteString(r.closeFrom(i))
					break
				}
			}
		default:
			token.Type, token.Attr = html.StartTagToken, r.harmless(token)
			if out.WriteString(token.String()); !slices.Contains(voidTags, token.Data) {
				r.open = append(r.open, token.Data)
			}
		}
	}
}

func (r *nodeRenderer) harmless(tag html.Token) (kept []html.Attribute) {
	for _, attribute := range tag.Attr {
		switch {
		case tag.Data == "img" && attribute.Key == "src":
			attribute.Val = r.embed(attribute.Val)
		case tag.Data == "a" && attribute.Key == "href":
			if address, err := url.Parse(attribute.Val); err != nil || !slices.Contains([]string{"", "http", "https", "mailto"}, address.Scheme) {
				continue
			}
		case !slices.Contains(plainAttributes, attribute.Key):
			continue
		}
		kept = append(kept, attribute)
	}
	return kept
}

// closeFrom returns the end tags of the open elements from the one at index i on.
func (r *nodeRenderer) closeFrom(i int) string {
	var out strings.Builder
	for _, name := range slices.Backward(r.open[i:]) {
		out.WriteString("</" + name + ">")
	}
	r.open = r.open[:i]
	return out.String()
}
