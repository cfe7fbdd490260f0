package viz_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/control"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz"
)

// A panelScreen is a front end that draws no widgets.
type panelScreen struct {
	mu      sync.Mutex
	shown   []display.Bundle
	updates chan display.Bundle
}

func newPanelScreen(t *testing.T) *panelScreen {
	s := &panelScreen{updates: make(chan display.Bundle, 100)}
	previous := display.SetSink(s)
	t.Cleanup(func() {
		for _, p := range control.Panels() {
			p.Close()
		}
		display.EndCell()
		display.SetSink(previous)
	})
	return s
}

func (s *panelScreen) Show(_ string, bundle display.Bundle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shown = append(s.shown, bundle)
}

func (s *panelScreen) Update(_ string, bundle display.Bundle) { s.updates <- bundle }

func (s *panelScreen) want(t *testing.T, texts ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	var got []string
	for _, bundle := range s.shown {
		got = append(got, bundle[display.Text])
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", texts) {
		t.Errorf("shown are %q, want %q", got, texts)
	}
}

func (s *panelScreen) wantUpdate(t *testing.T, text string) display.Bundle {
	t.Helper()
	select {
	case bundle := <-s.updates:
		if !strings.Contains(bundle[display.Text], text) {
			t.Errorf("the picture is %q, want %q", bundle[display.Text], text)
		}
		return bundle
	case <-time.After(time.Minute):
		t.Fatalf("%q was never drawn", text)
		return nil
	}
}

func TestInteractRunsOnceOnTheDefaults(t *testing.T) {
	s := newPanelScreen(t)
	viz.Interact(func(k, rate float64, n int, kind string, on bool, text string, presses int) any {
		return fmt.Sprintln(k, rate, n, kind, on, text, presses)
	}, viz.Slider("k", 0.1, 5), viz.LogSlider("rate", 1e-4, 1), viz.IntSlider("n", 1, 9).Set(2),
		viz.Dropdown("kind", "a", "b"), viz.Checkbox("on", true), viz.TextBox("text", "hi"), viz.Button("again"))
	display.EndCell()
	s.want(t, "k = 2.55  (0.1 to 5)\nrate = 0.01  (0.0001 to 1)\nn = 2  (1 to 9)\nkind = a  (a, b)\non = true\ntext = \"hi\"\n[again]",
		"2.55 0.01 2 a true hi 0\n")
}

func TestInteractKeepsWhatItsFunctionShowsInThePicture(t *testing.T) {
	s := newPanelScreen(t)
	n := viz.IntSlider("n", 0, 4)
	viz.Interact(func(n int) {
		if viz.Show(fmt.Sprint("<b>", n)); n == 4 {
			panic("too many")
		}
		if n == 3 {
			viz.Line(nil, []float64{1, 2}, viz.Title("left over"))
		}
	}, n)
	n.Set(3)
	if markup := s.wantUpdate(t, "left over")[display.HTML]; !strings.Contains(markup, "&lt;b&gt;3") || !strings.Contains(markup, "<img") {
		t.Errorf("the picture is %.200s", markup)
	}
	n.Set(4)
	s.wantUpdate(t, "<b>4\npanic: too many")
	n.Set(1)
	s.wantUpdate(t, "<b>1")
	display.EndCell()
	s.want(t, "n = 2  (0 to 4)", "<b>2")
}

func TestInteractDropsStaleWork(t *testing.T) {
	s := newPanelScreen(t)
	n, began := viz.IntSlider("n", 0, 100), make(chan int, 100)
	viz.Interact(func(n int) int {
		if began <- n; n == 1 {
			<-scope.Current().Task.Done()
			scope.ExitIfCancelled()
		}
		return n
	}, n)
	<-began
	n.Set(1)
	<-began
	for i := 2; i <= 40; i++ {
		n.Set(i)
	}
	for <-began != 40 {
	}
	for bundle := s.wantUpdate(t, ""); bundle[display.Text] != "40"; bundle = s.wantUpdate(t, "") {
		if text := bundle[display.Text]; text == "1" || strings.Contains(text, "Interrupted") {
			t.Errorf("the stale call drew %q", text)
		}
	}
	n.Set(1)
	<-began
	control.Interrupt()
	s.wantUpdate(t, "Interrupted")
}

func TestControlsShowThemselvesOnce(t *testing.T) {
	s := newPanelScreen(t)
	unread, rate, stop := viz.Checkbox("unread", false), viz.Slider("rate", 0, 1), viz.Button("stop")
	for step := 0; !stop.Pressed(); step++ {
		if rate.Float() == 0.5 && step == 3 {
			stop.Set(true)
		}
	}
	display.EndCell()
	if unread.Bool() || stop.Pressed() || stop.Int() != 1 {
		t.Errorf("got %v and %d presses", unread, stop.Int())
	}
	s.want(t, "[stop]", "rate = 0.5  (0 to 1)", "unread = false")
}

func TestABrowserSetsOnlyOpenControlsWithinTheirRanges(t *testing.T) {
	newPanelScreen(t)
	viz.Interact(func(float64, int, string, bool) {}, viz.Slider("k", 0, 1), viz.IntSlider("n", 0, 4), viz.Dropdown("d", "a"), viz.Checkbox("c", false))
	panels := control.Panels()
	panel := panels[len(panels)-1]
	before := panel.String()
	for i, values := range [][]any{{1.01, -1e-6, "0.5", nil}, {2.5, 5.0, true}, {"b", 0.0}, {1.0, "true", []any{}}} {
		for _, value := range values {
			if control.Set(panel.Controls[i].ID, value) == nil {
				t.Errorf("%v took %#v", panel.Controls[i], value)
			}
		}
	}
	panel.Close()
	if control.Set(panel.Controls[0].ID, 0.25) == nil || panel.String() != before {
		t.Errorf("the values are %v", panel)
	}
}

func TestMisusedControls(t *testing.T) {
	newPanelScreen(t)
	k := viz.Slider("k", 0, 1)
	for cause, misuse := range map[string]func(){
		"must be finite, and rise":   func() { viz.Slider("k", 1, 1) },
		"must be positive":           func() { viz.LogSlider("k", 0, 1) },
		"given twice":                func() { viz.Dropdown("d", "a", "b", "a") },
		"from 0 to 1, not 2":         func() { k.Set(2) },
		"read it with Float":         func() { k.Bool() },
		"the control is zero":        func() { viz.Control{}.Float() },
		"must be a function":         func() { viz.Interact(3, k) },
		"for each of the 1 controls": func() { viz.Interact(func() {}, k) },
		"gives float64 values":       func() { viz.Interact(func(int) {}, k) },
		"make it outside":            func() { viz.Interact(func(float64) { viz.Button("b") }, k) },
	} {
		if err := tensor.Try(misuse); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestACompiledFunctionFollowsAControlAndATraceRefusesIt(t *testing.T) {
	k := viz.Slider("k", 0, 10)
	scaled := func(x *tensor.Tensor) *tensor.Tensor { return x.Mul(k.Float()) }
	compiled := graph.Compile(scaled)
	for _, value := range []float64{2, 3, 4} {
		if k.Set(value); compiled(tensor.Ones()).Item() != value {
			t.Errorf("with the slider at %v, the result is %v", value, compiled(tensor.Ones()))
		}
	}
	if _, err := graph.Trace(scaled, tensor.Ones()); err == nil || !strings.Contains(err.Error(), "pass it in as a tensor") {
		t.Errorf("tracing gives %v", err)
	}
}
