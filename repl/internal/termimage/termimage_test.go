package termimage

import (
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/display"
)

func TestDetect(t *testing.T) {
	for settings, want := range map[string]Protocol{
		"TERM=xterm-256color":                      None,
		"TERM=xterm-kitty":                         Kitty,
		"TERM_PROGRAM=iTerm.app":                   ITerm2,
		"LC_TERMINAL=iTerm2 TERM=tmux-256color":    None,
		"TERM=xterm-kitty GONABLA_IMAGES=none":     None,
		"TERM=xterm-256color GONABLA_IMAGES=kitty": Kitty,
	} {
		for _, name := range strings.Fields("TERM TERM_PROGRAM LC_TERMINAL TMUX GONABLA_IMAGES") {
			t.Setenv(name, "")
		}
		for setting := range strings.FieldsSeq(settings) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
		}
		if got := Detect(); got != want {
			t.Errorf("%s gives %s, want %s", settings, got, want)
		}
	}
}

func TestText(t *testing.T) {
	chunk := strings.Repeat("A", 4096)
	bundle := display.Bundle{display.Text: "plot", display.PNG: chunk + "QQ=="}
	for protocol, want := range map[Protocol]string{
		None:   "plot",
		Kitty:  "\x1b_Ga=T,f=100,q=2,m=1;" + chunk + "\x1b\\\x1b_Gm=0;QQ==\x1b\\\n",
		ITerm2: "\x1b]1337;File=inline=1;size=3073:" + chunk + "QQ==\a\n",
	} {
		if got := protocol.Text(bundle); got != want {
			t.Errorf("%s gives %q", protocol, strings.ReplaceAll(got, chunk, "…"))
		}
		if got := protocol.Text(display.Bundle{display.Text: "3"}); got != "3" {
			t.Errorf("%s turns text into %q", protocol, got)
		}
	}
}
