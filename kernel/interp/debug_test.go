package interp

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// A client is a front end's debugger.
type client struct {
	*notebook
	events chan map[string]any
	done   chan Result
	stop   context.CancelFunc
}

func attach(n *notebook) *client {
	c := &client{notebook: n, events: make(chan map[string]any, 100)}
	c.ask("initialize", nil)
	n.Cleanup(func() { c.ask("disconnect", nil) })
	return c
}

type object = map[string]any

// request returns the response as a client would decode it.
func (c *client) request(command string, arguments object) (response object) {
	request, _ := json.Marshal(object{"seq": 1, "command": command, "arguments": arguments})
	encoded, err := json.Marshal(c.Debug(request, func(event object) { c.events <- event }))
	if err != nil || json.Unmarshal(encoded, &response) != nil {
		c.Fatal(err)
	}
	return response
}

func (c *client) ask(command string, arguments object) object {
	c.Helper()
	response := c.request(command, arguments)
	if response["success"] != true {
		c.Fatalf("%s: %v", command, response)
	}
	return response["body"].(object)
}

func list(body object, key string) (objects []object) {
	for _, item := range body[key].([]any) {
		objects = append(objects, item.(object))
	}
	return objects
}

// breakAt sets the breakpoints of a cell or a file, and returns the lines that they got.
func (c *client) breakAt(cellOrPath string, lines ...int) (placed []any) {
	var path any = cellOrPath
	if !filepath.IsAbs(cellOrPath) {
		path = c.ask("dumpCell", object{"code": cellOrPath})["sourcePath"]
	}
	breakpoints := []object{}
	for _, line := range lines {
		breakpoints = append(breakpoints, object{"line": line})
	}
	for _, breakpoint := range list(c.ask("setBreakpoints", object{"source": object{"path": path}, "breakpoints": breakpoints}), "breakpoints") {
		placed = append(placed, breakpoint["line"])
	}
	return placed
}

func (c *client) start(text string) {
	ctx, stop := context.WithCancel(c.Context())
	c.count++
	c.stop, c.done = stop, make(chan Result, 1)
	go func(number int, done chan Result) { done <- c.Execute(ctx, number, text) }(c.count, c.done)
}

// stopsAt waits for a stop, and compares its reason, its calls and the innermost one's variables.
func (c *client) stopsAt(want string) {
	c.Helper()
	for {
		select {
		case event := <-c.events:
			if event["event"] != "stopped" {
				continue
			}
			got := event["body"].(object)["reason"].(string)
			for _, frame := range list(c.ask("stackTrace", nil), "stackFrames") {
				got += fmt.Sprintf(" %s:%v", frame["name"], frame["line"])
			}
			if scope := list(c.ask("scopes", object{"frameId": 1}), "scopes")[0]; scope["name"] == "Locals" {
				got += " " + c.variables(scope)
			}
			if prefix, isPrefix := strings.CutSuffix(want, "…"); got != want && (!isPrefix || !strings.HasPrefix(got, prefix)) {
				c.Fatalf("stopped at\n%s\nand not\n%s", got, want)
			}
			return
		case result := <-c.done:
			c.Fatalf("the cell ended with %v, and did not stop at %s", result.Err, want)
		case <-time.After(time.Minute):
			c.Fatalf("no stop at %s", want)
		}
	}
}

func (c *client) variables(parent object) string {
	var texts []string
	for _, v := range list(c.ask("variables", object{"variablesReference": parent["variablesReference"]}), "variables") {
		texts = append(texts, fmt.Sprint(v["name"], "=", v["value"]))
	}
	return "[" + strings.Join(texts, "; ") + "]"
}

func (c *client) step(command, want string) {
	c.Helper()
	c.ask(command, nil)
	c.stopsAt(want)
}

func (c *client) finish() Result {
	c.ask("continue", nil)
	return <-c.done
}

func TestBreakpointsAndSteps(t *testing.T) {
	const functions = `type point struct{ x, y int }
func square(n int) int {
	// a comment
	return n * n
}
func total(points []point) (sum int) {
	for i, p := range points {
		var extra int8
		if p.x < 0 {
			break
		}
		extra--
		sum += square(p.x) + i + int(extra)
	}
	return sum
}`
	inEachTier(t, func(string) {
		n := newNotebook(t)
		n.run(functions) // before the debugger is on
		c := attach(n)
		if got := fmt.Sprint(c.breakAt(functions, 3, 9)); got != "[4 9]" {
			t.Errorf("the breakpoints are at %s", got)
		}
		c.breakAt(functions, 9)
		const points = "points=[]point{{x: 3, y: 1}, {x: -1, y: 2}}"
		c.start("%env A=1\npoints := []point{{3, 1}, {-1, 2}}\nresult := total(points)\nresult")
		c.stopsAt("breakpoint total:9 cell 2:3 [" + points + "; sum=0; i=0; p=point{x: 3, y: 1}; extra=0]")
		c.step("next", "step total:12 …")
		c.step("next", "step total:13 cell 2:3 ["+points+"; sum=0; i=0; p=point{x: 3, y: 1}; extra=-1]")
		c.step("stepIn", "step square:4 total:13 cell 2:3 [n=3]")
		for expression, want := range map[string]any{"n + 1": "4", "square(len(points))": "4", "strconv.Atoi(`5`)": "5, nil"} {
			if got := c.ask("evaluate", object{"expression": expression, "frameId": 1})["result"]; got != want {
				t.Errorf("%s is %v", expression, got)
			}
		}
		if got := c.variables(c.ask("evaluate", object{"expression": "&p", "frameId": 2})); got != "[x=3; y=1]" {
			t.Errorf("p has %s", got)
		}
		for expression, want := range map[string]string{"n = 2": "not an expression", "sum": "undefined", "points[n]": "out of range"} {
			if got := c.request("evaluate", object{"expression": expression, "frameId": 1}); !strings.Contains(fmt.Sprint(got["message"]), want) {
				t.Errorf("%s gives %v", expression, got)
			}
		}
		c.step("stepOut", "step total:8 …")
		c.step("continue", "breakpoint total:9 cell 2:3 ["+points+"; sum=8; i=1; p=point{x: -1, y: 2}; extra=0]")
		c.step("next", "step total:10 …")
		c.step("next", "step total:15 cell 2:3 ["+points+"; sum=8]")
		c.step("next", "step cell 2:4")
		if got := c.variables(list(c.ask("scopes", object{"frameId": 1}), "scopes")[0]); got != "["+points+"; result=8]" {
			t.Errorf("the globals are %s", got)
		}
		if result := c.finish(); result.Value["text/plain"] != "8" {
			t.Errorf("%+v", result)
		}
		c.ask("disconnect", nil)
		n.expect("total(points)", "8")
	})
}

func TestSteppingInLiteralsAndGenerics(t *testing.T) {
	const cell = `func apply[T any](xs []T, f func(T)) {
	for x := range slices.Values(xs) {
		f(x)
	}
}
func() {
	count := 0
	apply([]string{"a", "b"}, func(s string) {
		count += len(s)
		if count := "inner"; s == "b" {
			_ = count
		}
	})
}()`
	inEachTier(t, func(string) {
		c := attach(newNotebook(t))
		c.breakAt(cell, 2, 11)
		c.start(cell)
		c.stopsAt(`breakpoint apply:2 func1:8 cell 1:14 [xs=[]string{"a", "b"}; f=func(string)]`)
		c.step("next", `step apply:3 apply:2 func1:8 cell 1:14 [f=func(string); x="a"]`)
		c.step("stepIn", `step func1.func1:9 apply:3 apply:2 func1:8 cell 1:14 [count=0; s="a"]`)
		c.step("continue", `breakpoint func1.func1:11 apply:3 apply:2 func1:8 cell 1:14 [s="b"; count="inner"]`)
		c.finish()
	})
}

func TestPauseAndInterrupt(t *testing.T) {
	c := attach(newNotebook(t))
	c.start("for {}")
	c.ask("pause", nil)
	c.stopsAt("pause cell 1:1")
	if c.stop(); !(<-c.done).Err.Interrupted {
		t.Error("a stopped cell was not interrupted")
	}
	for len(c.ask("debugInfo", nil)["stoppedThreads"].([]any)) > 0 {
		time.Sleep(time.Millisecond)
	}
	c.expect("1 + 1", "2")
}

func TestStoppingAtAPanicAndAtTheFirstNaN(t *testing.T) {
	c := attach(newNotebook(t))
	c.run("func root(x *tensor.Tensor) *tensor.Tensor {\n\tshifted := x.Sub(2)\n\treturn shifted.Sqrt()\n}")
	c.ask("setExceptionBreakpoints", object{"filters": []string{"panic"}})
	c.run("func() { defer func() { recover() }(); panic(1) }(); root(tensor.Ones(2))")
	c.start("root(nil)")
	c.stopsAt("exception root:2 cell 3:1 [x=nil]")
	if c.finish().Err == nil {
		t.Error("the panic was lost")
	}

	c.ask("setExceptionBreakpoints", object{"filters": []string{"nan"}})
	c.start("root(tensor.Of([]float32{6, 1}))")
	c.stopsAt("exception root:3 cell 4:1 [x=float32[2]…")
	data := c.ask("richInspectVariables", object{"variableName": "shifted", "frameId": 1})["data"].(object)
	if !strings.Contains(fmt.Sprint(data["text/plain"]), "-1") || data["text/html"] == nil {
		t.Errorf("shifted shows as %v", data)
	}
	c.finish()
	c.ask("setExceptionBreakpoints", object{"filters": []string{}})
	c.run("root(tensor.Ones(2))")
}

func TestBreakpointsInImportedSource(t *testing.T) {
	n := withShapes(t)
	n.expect("shapes.Describe(shapes.Square{2})", "4")
	c := attach(n)
	module := list(c.ask("modules", nil), "modules")[0]
	if text := c.ask("source", object{"source": module})["content"]; module["name"] != "app/shapes/shapes.go" || text != shapes {
		t.Fatalf("%v has %v", module, text)
	}
	c.breakAt(module["path"].(string), 11, 19)
	c.start("shapes.Pick(shapes.Describe(shapes.Square{3}), 0)")
	c.stopsAt("breakpoint Square.Area:11 Describe:17 cell 3:1 [s=shapes.Square{Side: 3}]")
	if got := c.ask("evaluate", object{"expression": "s.Side + shapes.Sides", "frameId": 1})["result"]; got != "7" {
		t.Errorf("got %v", got)
	}
	c.step("continue", "breakpoint Pick:19 cell 3:1 [a=9; b=0]")
	c.finish()
}

func TestPostMortem(t *testing.T) {
	inEachTier(t, func(string) {
		n := newNotebook(t)
		n.refuses("%debug", "did not panic")
		n.run("type grid struct{ cells []int }\nfunc (g *grid) at(i int, names ...string) int {\n\tj := 2 * i\n\treturn g.cells[j]\n}")
		const failing = `(&grid{[]int{1, 2}}).at(4, "a")`
		n.refuses(failing, "out of range")
		n.prints("%debug", `Panic: .*\n0  cell 2, line 4, in \(\*grid\).at\n   \| return g.cells\[j\]\n   g = \{cells: \{1, 2\}\}\n   i = 4\n   names = \{"a"\}\n\n1  cell 3.*run %debug on.*`)
		n.expect("%debug 0 len(g.cells) + i", "6")
		n.refuses("%debug 0 j", "undefined: j")
		n.refuses("%debug 2", "from 0 to 1")
		n.run("%debug on")
		n.refuses(failing, "out of range")
		n.expect("%debug 0 j", "8")
		n.run("1")
		n.refuses("%debug", "did not panic")
	})
}

func TestWhoNamesStaleValues(t *testing.T) {
	n := newNotebook(t)
	stale := func(want ...string) {
		t.Helper()
		var got []string
		for line := range strings.Lines(n.run("%who").stdout) {
			if _, why, ok := strings.Cut(line, "stale, since "); ok {
				got = append(got, strings.Fields(line)[0]+": "+strings.TrimSpace(why))
			}
		}
		if n.count--; strings.Join(got, "\n") != strings.Join(want, "\n") {
			t.Errorf("after cell %d, got %q, want %q", n.count, got, want)
		}
	}
	const first = "width := 3\nfunc twice(n int) int { return 2 * n * width }\ntype unit int\nfunc (unit) size() int { return 1 }"
	n.run(first)
	n.run("model := nn.Linear(width, 1)")
	n.run("opt := optim.SGD(nn.Params(model), 0.1)\nlater := func() int { return width }\ntotal := 0\nfor i := range 3 { total += twice(i) }\nsize := unit(0).size()")
	n.run(first)
	stale()
	n.run("model := nn.Linear(width, 1)")
	stale("opt: cell 5 changed model; run cell 3 again")
	n.run("opt := optim.SGD(nn.Params(model), 0.1)\nfunc (unit) size() int { return 2 }")
	stale("size: cell 6 changed unit.size; run cell 3 again")
	n.run("width := 4\nsize = 7")
	stale("model: cell 7 changed width; run cell 5 again", "opt: model is; run cell 6 again", "total: cell 7 changed width; run cell 3 again")

	n = newNotebook(t)
	n.run("head, steps := nn.Linear(4, 2), 0")
	n.run("opt := optim.Adam(nn.Params(head), 0.1)\nbefore := steps")
	n.run("steps++\nsteps = steps + 1\nhead = nn.Linear(4, 3)")
	stale("opt: cell 3 changed head; run cell 2 again")
}
