// Package termimage shows a display's PNG in terminals that can draw one, by the
// kitty graphics protocol or by iTerm2's.
package termimage

import (
	"fmt"
	"os"
	"strings"

	"github.com/gonabla/gonabla/internal/display"
)

// A Protocol is a way to send an image to a terminal.
type Protocol string

// The protocols, as the variable GONABLA_IMAGES names them.
const (
	None   Protocol = "none"
	Kitty  Protocol = "kitty"
	ITerm2 Protocol = "iterm2"
)

// Detect returns the protocol of the terminal that the environment describes.
func Detect() Protocol {
	term, program := os.Getenv("TERM"), os.Getenv("TERM_PROGRAM")
	switch chosen := Protocol(os.Getenv("GONABLA_IMAGES")); {
	case chosen != "":
		return chosen
	case os.Getenv("TMUX") != "" || strings.HasPrefix(term, "screen") || strings.HasPrefix(term, "tmux"):
		return None // a multiplexer inherits its terminal's variables, but drops its images
	case term == "xterm-kitty" || term == "xterm-ghostty":
		return Kitty
	case program == "iTerm.app" || program == "WezTerm" || program == "" && os.Getenv("LC_TERMINAL") == "iTerm2":
		return ITerm2
	}
	return None
}

// Text returns what to print for a bundle: a line that draws its image, or else
// its text. A protocol that is not known, such as the zero one, draws nothing.
func (p Protocol) Text(bundle display.Bundle) string {
	png := strings.Join(strings.Fields(bundle[display.PNG]), "")
	switch {
	case png == "":
	case p == Kitty:
		const chunk = 4096 // the protocol's limit
		var out strings.Builder
		// q=2 keeps the terminal from answering, which would look like typing.
		for keys := "a=T,f=100,q=2,"; png != ""; keys = "" {
			n := min(len(png), chunk)
			fmt.Fprintf(&out, "\x1b_G%sm=%d;%s\x1b\\", keys, min(len(png)-n, 1), png[:n])
			png = png[n:]
		}
		return out.String() + "\n"
	case p == ITerm2:
		size := len(strings.TrimRight(png, "=")) * 3 / 4
		return fmt.Sprintf("\x1b]1337;File=inline=1;size=%d:%s\a\n", size, png)
	}
	return bundle[display.Text]
}

// Sink returns a sink that passes images to text as the lines that draw them.
// Displays that can be updated stay text, which can be redrawn in place.
func (p Protocol) Sink(text display.Sink) display.Sink { return sink{text, p} }

type sink struct {
	display.Sink
	protocol Protocol
}

func (s sink) Show(id string, bundle display.Bundle) {
	if id == "" {
		bundle = display.Bundle{display.Text: s.protocol.Text(bundle)}
	}
	s.Sink.Show(id, bundle)
}
