package main

import (
	"fmt"

	"github.com/chromedp/chromedp"
)

// testDebugger stops at a breakpoint, steps over a line, and reads the tensor that the line made.
func testDebugger(l lab) {
	l.open("func double(x *tensor.Tensor) *tensor.Tensor {\n\ttwice := x.Mul(2)\n\treturn twice.Sum()\n}\nfmt.Println(\"total\", double(tensor.Of([]float32{1.25, 20})).Item())")
	l.click(".jp-DebuggerBugButton:not([aria-disabled=true])")
	x, _ := l.place(".jp-Notebook .cm-breakpoint-gutter", 0.5)
	_, y := l.place(".jp-Notebook .cm-line:nth-child(2)", 0)
	l.do(chromedp.MouseClickXY(x, y))
	l.until(`document.querySelector(".jp-DebuggerBreakpoint")`)

	l.start(0)
	stopsAt := func(line int) {
		l.Helper()
		l.await(".jp-DebuggerCallstackFrame-location", fmt.Sprint(":", line))
	}
	stopsAt(2)
	l.await(".jp-DebuggerVariables", "float32[2]")
	l.evaluate(`app.commands.execute("debugger:next")`)
	stopsAt(3)
	l.await(".jp-DebuggerVariables", "twice")
	l.await(".jp-DebuggerVariables", "40")
	l.screenshot("debugger")

	l.evaluate(`app.commands.execute("debugger:continue")`)
	l.await(".jp-OutputArea", "total 42.5")
}
