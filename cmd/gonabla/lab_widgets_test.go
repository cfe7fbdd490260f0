package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"
)

// slide drags the handle of the notebook's first slider to a share of its range.
func (l lab) slide(share float64) {
	l.Helper()
	fromX, y := l.place(".noUi-handle", 0.5)
	toX, _ := l.place(".noUi-base", share)
	l.do(chromedp.DragAndDropXY(fromX, y, toX, y))
}

// awaitPlot waits until the one plot on show has the text.
func (l lab) awaitPlot(text string) {
	l.Helper()
	l.until(`(plots => plots.length == 1 && decodeURIComponent(plots[0].src).includes(%q))(
		[...document.querySelectorAll(".jp-RenderedSVG img")].filter(e => e.offsetParent))`, text)
}

func testSlider(l lab) {
	l.open(`viz.Interact(func(k float64, shape string, mirror bool, title string) any {
	f := func(x *tensor.Tensor) *tensor.Tensor { return x.Mul(k).Tanh() }
	return viz.Derivative(f, -3, 3, viz.Title(fmt.Sprint(title, ": ", k, " ", shape, " ", mirror)))
}, viz.Slider("k", 0.1, 5), viz.Dropdown("shape", "soft", "hard"), viz.Checkbox("mirror", false), viz.TextBox("title of the plot", "tanh"))`)
	l.start(0)
	l.awaitPlot("tanh: 2.55 soft false")
	l.slide(1.02)
	l.awaitPlot("tanh: 5 soft false")
	l.click(".widget-checkbox input")
	l.evaluate(`(e => (e.selectedIndex = 1, e.dispatchEvent(new Event("change", {bubbles: true}))))(document.querySelector(".widget-dropdown select"))`)
	l.evaluate(`(e => (e.value = "steep", e.dispatchEvent(new Event("input", {bubbles: true}))))(document.querySelector(".widget-text input"))`)
	l.awaitPlot("steep: 5 hard true")
	l.screenshot("slider")

	l.evaluate(`panel.context.save()`)
	if saved, err := os.ReadFile(filepath.Join(l.folder, "Slider.ipynb")); err != nil || !strings.Contains(string(saved), "steep: 5 hard true</text>") {
		l.Errorf("the saved notebook lacks the plot: %v", err)
	}
	l.load(l.evaluate(`location.origin + "/lab/tree/Slider.ipynb"`))
	l.slide(-0.02)
	l.awaitPlot("steep: 0.1 hard true")
	l.screenshot("reloaded")
}

func testRunningLoop(l lab) {
	l.open(`w := tensor.Variable(tensor.Ones(3))
opt := optim.SGD([]*tensor.Tensor{w}, 0.1)
rate, stop := viz.LogSlider("rate", 1e-4, 0.1).Set(3e-4), viz.Button("stop")
for !stop.Pressed() {
	if r := rate.Float(); r != opt.Rate() {
		opt.SetRate(r)
		fmt.Printf("the rate is %.6g;\n", opt.Rate())
	}
	opt.Minimize(func() *tensor.Tensor { return w.Square().Sum() })
	time.Sleep(20 * time.Millisecond)
}
fmt.Printf("stopped at %.6g;\n", opt.Rate())`, `strings.NewRepl`)
	l.start(0)
	l.await(".widget-readout", "0.0003")
	if printed := l.evaluate(`document.querySelector(".jp-OutputArea").innerText`); strings.Count(printed, "the rate is") > 1 {
		l.Errorf("drawing the slider moved it: %s", printed)
	}
	l.slide(1.02)
	l.await(".jp-OutputArea", "the rate is 0.1;")

	l.evaluate(`panel.content.activeCellIndex = 1, panel.content.mode = "edit"`)
	l.until(`document.activeElement.closest(".jp-Cell") == panel.content.widgets[1].node && document.activeElement.matches(".cm-content")`)
	l.evaluate(`panel.content.activeCell.editor.setCursorPosition({line: 0, column: 15}), app.commands.execute("completer:invoke-notebook")`)
	l.await(".jp-Completer, .cm-content", "NewReplacer")
	l.until(`panel.sessionContext.session.kernel.status == "busy"`)

	l.evaluate(`app.commands.execute("notebook:create-subshell-console")`)
	l.until(`[...app.shell.widgets("main")].some(w => w.console?.sessionContext.session?.kernel?.subshellId)`)
	l.evaluate(`[...app.shell.widgets("main")].find(w => w.console).console.inject('fmt.Println("seen from a subshell:", opt.Rate())')`)
	l.await(".jp-CodeConsole .jp-OutputArea", "seen from a subshell: 0.1")
	l.screenshot("loop")

	l.click(".widget-button")
	l.await(".jp-OutputArea", "stopped at 0.1;")
}
