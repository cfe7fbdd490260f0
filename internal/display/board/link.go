package board

import (
	"html"

	"github.com/gonabla/gonabla/internal/display"
)

// Link returns the display that tells the user where a dashboard is.
func Link(url string) display.Bundle {
	escaped := html.EscapeString(url)
	return display.Bundle{
		display.Text: "Dashboard: " + url,
		display.HTML: `Dashboard: <a href="` + escaped + `" target="_blank" rel="noopener noreferrer">` + escaped + "</a>",
	}
}
