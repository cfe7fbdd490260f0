package interp

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/control"
	"github.com/gonabla/gonabla/internal/system/stdio"
)

// A textArea passes on the text of all that it gets.
type textArea chan string

func (a textArea) Show(_ string, bundle display.Bundle)   { a <- bundle[display.Text] }
func (a textArea) Update(_ string, bundle display.Bundle) { a <- bundle[display.Text] }

func (a textArea) Write(text []byte) (int, error) {
	a <- string(text)
	return len(text), nil
}

func (a textArea) await(t *testing.T, want string) {
	t.Helper()
	select {
	case got := <-a:
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	case <-time.After(time.Minute):
		t.Fatalf("%q never came", want)
	}
}

func TestASubshellRunsBesideACell(t *testing.T) {
	n, area := newNotebook(t), make(textArea, 10)
	n.run("began, words := make(chan bool), make(chan string)")
	ended := make(chan Result)
	go func() {
		ended <- n.Execute(t.Context(), 2, "early := 1\nbegan <- true\nlate := <-words\nfmt.Sprint(late, early)")
	}()
	beside := func(text string) Result { return n.ExecuteBeside(t.Context(), 1, text, area) }
	for _, text := range []string{"<-began", "early++\nfmt.Println(\"printed\", early)", "func twice(s string) string { return s + s }\nmine := twice(\"a\")", "%who"} {
		if err := beside(text).Err; err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	area.await(t, "printed 2\n")
	area.await(t, "mine")
	for text, cause := range map[string]string{"panic(7)": "7", "%reset": "cannot run beside"} {
		if err := beside(text).Err; err == nil || !strings.Contains(err.Message, cause) {
			t.Errorf("%s gave %v", text, err)
		}
	}
	beside("words <- mine")
	if result := <-ended; result.Err != nil || result.Value[display.Text] != "aa2" {
		t.Errorf("the cell gave %v", result)
	}
	n.expect("twice(late) + mine", "aaaaaa")
}

func TestInteractInACell(t *testing.T) {
	n, area := newNotebook(t), make(textArea, 10)
	defer display.SetSink(display.SetSink(area))
	n.run(`type square struct{ Side int }
side := viz.IntSlider("side", 0, 4)
viz.Interact(func(n int) any {
	fmt.Println("a share:", 12/n)
	for n == 4 {
	}
	return square{n}
}, side)`)
	area.await(t, "side = 2")
	area.await(t, "a share: 6\n{Side:2}")
	n.run("side.Set(0)\ntime.Sleep(50 * time.Millisecond)") // the failure is not this cell's
	area.await(t, "cell 1, line 4")
	n.run("side.Set(4)\nside.Set(3);")
	area.await(t, "a share: 4\n{Side:3}")
	n.run("%reset")
	if panels := control.Panels(); len(panels) > 0 {
		t.Errorf("%v outlived its variables", panels)
	}
}

func TestAScannerOutlivesAnInterruptedPrompt(t *testing.T) {
	input, err := stdio.CaptureInput()
	if err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	n := newNotebook(t)
	n.run("lines := bufio.NewScanner(os.Stdin)")
	read := func(ctx context.Context, ask stdio.Asker) outcome {
		stop, err := input.Serve(ask)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = stop() }()
		return n.tryWith(ctx, "lines.Scan()\nlines.Text()")
	}
	ctx, interrupt := context.WithCancel(t.Context())
	read(ctx, func(asking context.Context) (string, bool) {
		interrupt()
		<-asking.Done()
		return "", false
	})
	if o := read(t.Context(), func(context.Context) (string, bool) { return "typed", true }); o.value != "typed" {
		t.Errorf("got %q %s", o.value, o.report)
	}
}

func TestAQuestionMarkAsksAboutAName(t *testing.T) {
	n, area := newNotebook(t), make(textArea, 10)
	defer display.SetSink(display.SetSink(area))
	n.run("size := 3")
	n.run("size?\n")
	area.await(t, "var size int")
	n.run("?viz.Interact")
	area.await(t, "a float64 for a Slider or")
	if o := n.run("absent??"); o.stderr != "nothing is known about absent\n" {
		t.Errorf("got %q", o.stderr)
	}
}
