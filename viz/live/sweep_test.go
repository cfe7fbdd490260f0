package live_test

import (
	"fmt"
	"io"
	"math"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/internal/display/control"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz"
	"github.com/gonabla/gonabla/viz/internal/events"
	"github.com/gonabla/gonabla/viz/internal/history"
	"github.com/gonabla/gonabla/viz/live"
)

func (p tab) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// open adds a folder's runs to the dashboard until the test ends.
func (p tab) open(folder string) {
	p.Helper()
	_, err := viz.OpenRuns(folder)
	p.check(err)
	p.Cleanup(func() {
		os.RemoveAll(folder)
		_, _ = viz.OpenRuns(folder) // which finds none
	})
}

// awaitHeights waits until the first chart's range of values, from low to high, meets a condition.
func (p tab) awaitHeights(condition string) {
	p.Helper()
	p.until(`(text => {
		const [low, high] = text?.match(/from (\S+) to (\S+)/).slice(1).map(Number) ?? [];
		return `+condition+` ? "met" : String(text);
	})(document.querySelector("#curves canvas")?.ariaDescription)`, "met")
}

// Descent on w² from 1 converges the sooner the nearer its rate is to 0.5, and diverges beyond 1.
func compareAHundredRuns(p tab) {
	folder := p.TempDir()
	for i := range 100 {
		w, rate := tensor.Variable(tensor.Of(1.0)), float64(1+i*37%100)/250
		if i == 50 {
			rate = 9
		}
		opt := optim.SGD([]*tensor.Tensor{w}, rate)
		run := viz.Watch(opt, viz.LogDir(filepath.Join(folder, fmt.Sprint("trial-", i))), viz.Setting("seed", i), viz.Setting("odd", i%2 == 1))
		for range 8 {
			opt.Minimize(func() *tensor.Tensor { return w.Square() })
		}
		p.check(run.Close())
	}
	p.open(folder)
	p.enter("#search", "trial")
	p.await("#run-count", "100 of")
	p.await("#run-count", "100 found")
	p.await("#curves .legend", "and 94 more")
	p.await("#curves h3", "learning rate")
	p.await("#curves .note", "1 off the scale")
	p.awaitHeights("high == 1")
	p.click("#curves .robust")
	p.awaitHeights("high > 1e17")
	p.click("#curves .robust")
	p.awaitHeights("high == 1")

	const names = `"^" + [...document.querySelectorAll("#rows .name")].map(e => e.innerText).join() + "$"`
	const colour = `getComputedStyle(document.querySelector('#rows [aria-label="Compare trial-54"]')).accentColor`
	p.click(`a[href="#sweep"]`)
	p.until(names, "^trial-99,trial-98,")
	before := p.evaluate(colour)
	p.click(`[data-column="setting rate"] button`)
	p.until(names, "^trial-0,trial-73,trial-46,")
	p.click(`[data-column="last loss"] button`)
	p.until(names, "^trial-27,trial-54,trial-81,")
	p.until(names, ",trial-0,trial-50$")
	p.click("#tick-all")
	p.await("#run-count", "0 of")
	p.click("#rows tr:nth-child(1) input")
	p.evaluate(`document.querySelector("#rows tr:nth-child(3) input").dispatchEvent(new MouseEvent("click", {shiftKey: true})), ""`)
	p.click(`a[href="#training"]`)
	const best = "loss: trial-81 has 8 points, trial-54 has 8 points, trial-27 has 8 points"
	p.await("#curves canvas", best)

	p.click("#curves .large")
	p.until(`String(document.querySelector("#curves canvas").clientWidth > 800)`, "true")
	x, y := p.place(0.5)
	p.do(chromedp.DragAndDropXY(x, y, x, y+100))
	const zoomedDown = "low > 0.1 && high < 0.6"
	p.awaitHeights(zoomedDown)
	p.click("#theme")
	p.until(`document.documentElement.dataset.theme`, "dark")
	p.do(chromedp.Reload())
	p.await("#curves canvas", best)
	p.awaitHeights(zoomedDown)
	p.until(`document.documentElement.dataset.theme + document.querySelectorAll(".card.large").length`, "dark1")

	p.check(os.RemoveAll(filepath.Join(folder, "trial-27")))
	p.open(folder)
	p.click(`a[href="#sweep"]`)
	p.until(names, "^trial-54,trial-81,")
	p.until(colour, before)
	p.enter("#search", "trial odd=true seed < 20 loss<3e-4")
	p.until(names, "^trial-5,trial-13,trial-7,trial-15$")
}

func lossAt(step int) float64 { return 1/math.Sqrt(float64(step)) + 0.01*math.Sin(float64(step)) }

// openLongRun shows only a run of a million steps.
func (p tab) openLongRun() {
	folder := p.TempDir()
	w, err := events.NewWriter(folder, "million", nil)
	p.check(err)
	for step := 1; step <= 1_000_000; step++ {
		w.Scalar(events.Scalar{Name: history.Loss, Step: step, Value: lossAt(step)})
	}
	w.Flush()
	p.check(w.Err())
	p.open(folder)
	p.enter("#search", "million")
	p.await("#curves canvas", "loss: million has")
}

// A frame's work is in proportion to the points that the page holds, which stay few at every depth.
func zoomIntoAMillionSteps(p tab) {
	p.openLongRun()
	const series = `import("./store.js").then(({store}) => [...store.runs.values()].at(-1).series.get("loss"))`
	for range 4 {
		p.drag(0.4, 0.5)
		if held, _ := strconv.Atoi(p.evaluate(series + `.then(s => String(s.steps.length))`)); held == 0 || held > 8*history.MostPoints {
			p.Errorf("the page holds %d points", held)
		}
	}
	p.until(series+`.then(s => {
		const [from, to] = document.querySelector("#curves canvas").ariaLabel.match(/zoomed from (\d+) to (\d+)/).slice(1).map(Number);
		return String(to - from > 20 && s.steps.filter(step => from <= step && step <= to).length == to - from + 1);
	})`, "true")
	p.pointAt(0.6)
	var step int
	var value float64
	text := strings.Join(strings.Fields(strings.ReplaceAll(p.evaluate(`document.getElementById("tooltip").innerText`), ",", "")), " ")
	if _, err := fmt.Sscanf(text, "million step %d %g", &step, &value); err != nil || value != lossAt(step) {
		p.Errorf("the tooltip says %q (%v), and the loss was %v", text, err, lossAt(step))
	}
}

// BenchmarkZoom reports how long the page takes to draw a zoom into a run of a million steps. A frame lasts 16 ms.
func BenchmarkZoom(b *testing.B) {
	page, _ := openDashboard(b)
	page.openLongRun()
	total, zooms := 0.0, 0
	for b.Loop() {
		ms, err := strconv.ParseFloat(page.evaluate(fmt.Sprintf(`(async () => {
			const [{choices}, {redraw}] = await Promise.all([import("./choices.js"), import("./frame.js")]);
			choices.zoom = [400000, 400000 + %d];
			let start;
			requestAnimationFrame(() => (start = performance.now()));
			redraw();
			await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
			const ms = performance.now() - start;
			await new Promise(done => setTimeout(done, 400)); // for the finer steps to arrive
			return String(ms);
		})()`, 500_000>>(zooms%10))), 64)
		page.check(err)
		total, zooms = total+ms, zooms+1
	}
	b.ReportMetric(total/float64(zooms), "ms/zoom")
	b.ReportMetric(0, "ns/op")
}

func showNarrowHistogramsAndExactIntegers(p tab) {
	w := tensor.Variable(tensor.Ones(5))
	opt := optim.SGD([]*tensor.Tensor{w}, 0)
	for range 2 {
		viz.Watch(opt, viz.Title("constant"))
		opt.Minimize(func() *tensor.Tensor { return w.Sum() })
	}
	p.enter("#search", "constant")
	p.await("#curves canvas", "loss: constant has 2 points")
	p.until(`String(document.querySelectorAll("#runs .item").length)`, "1")
	viz.Watch(optim.SGD([]*tensor.Tensor{w}, 0), viz.Title("constant"))
	p.await("#runs", "constant (2)")
	p.click("#runs .item:last-child .name")
	hover := func(selector string, dx, dy float64) {
		var x, y float64
		_, err := fmt.Sscan(p.evaluate(`(r => r.x + " " + r.y)(document.querySelector("`+selector+`").getBoundingClientRect())`), &x, &y)
		p.check(err)
		p.do(chromedp.MouseEvent("mouseMoved", x+dx, y+dy))
	}
	p.click(`a[href="#histograms"]`)
	p.until(`(c => String(c?.getContext("2d").getImageData(0, 0, c.width, c.height).data.filter((v, i, all) =>
		i % 4 == 0 && all[i + 3] > 200 && Math.max(v, all[i + 1], all[i + 2]) - Math.min(v, all[i + 1], all[i + 2]) > 40).length > 100))(document.querySelector("#histograms canvas"))`, "true")
	hover("#histograms canvas", 60, 185)
	p.await("#tooltip", "step\n2\nall 5\n1")

	x := tensor.Variable(tensor.Of([]int64{1<<53 + 1, 2, 3, 4}).Reshape(2, 2))
	board.SetVariables(func() []board.Variable { return []board.Variable{{Name: "ids", Tensor: x}} })
	defer board.SetVariables(func() []board.Variable { return nil })
	p.click(`a[href="#tensors"]`)
	p.await("#viewer canvas", "Heatmap of")
	hover("#viewer canvas", 60, 30)
	p.await("#tooltip", "9007199254740993")
	x.Assign(x.Add(2))
	board.Changed(board.Tensors)
	p.await("#tooltip", "9007199254740995")
}

func setControls(p tab) {
	declare := func(spec control.Spec, value any) *control.Control {
		c, err := control.New(spec, value)
		p.check(err)
		return c
	}
	rate := declare(control.Spec{Kind: control.LogSlider, Name: "rate", Min: 1e-5, Max: 1}, 0.1)
	stop := declare(control.Spec{Kind: control.Button, Name: "stop"}, nil)
	defer control.Open(rate, stop).Close()
	p.await("#controls", "rate\n0.1")
	p.enter("#controls input", "-3")
	for _, value := range []string{"7", `"0.5"`, "null"} { // as no page of ours would send
		p.evaluate(fmt.Sprintf(`import("./connection.js").then(({setControl}) => (setControl(%q, %s), ""))`, rate.ID, value))
	}
	p.click("#controls button")
	for start := time.Now(); stop.Value() != 1; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			p.Fatal("the button was not pressed")
		}
	}
	if rate.Value() != 0.001 {
		p.Errorf("the rate is %v", rate.Value())
	}
	p.check(rate.Set(0.25))
	p.await("#controls", "rate\n0.25")

	defer display.SetSink(display.SetSink(notebook{}))
	shape := declare(control.Spec{Kind: control.Dropdown, Name: "shape", Choices: []string{"round", "<b>square"}}, "round")
	defer control.Interact([]*control.Control{shape}, func(values []any) {
		display.Show("", display.Render(viz.Line(nil, tensor.Ones(3), viz.Title(fmt.Sprint("is ", values[0])))))
	}).Close()
	const picture = `decodeURIComponent(document.querySelector("#interactive img")?.src)`
	p.click(`a[href="#figures"]`)
	p.until(picture, "is round")
	p.enter("#interactive select", "<b>square")
	p.until(picture, "is &lt;b&gt;square")
}

// A tunnel forwards a port, except while it is locked.
type tunnel struct {
	net.Listener
	sync.RWMutex
}

type gatedWriter struct {
	io.Writer
	gate *sync.RWMutex
}

func (w gatedWriter) Write(data []byte) (int, error) {
	w.gate.RLock()
	defer w.gate.RUnlock()
	return w.Writer.Write(data)
}

func (t *tunnel) forward(address string) {
	for {
		near, err := t.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", address)
		if err != nil {
			near.Close()
			continue
		}
		for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
			go func() {
				_, _ = io.Copy(gatedWriter{ends[0], &t.RWMutex}, ends[1])
				ends[0].Close()
			}()
		}
	}
}

func sayWhyThePageIsDisconnected(p tab) {
	server, err := live.Listen("")
	p.check(err)
	defer server.Close()
	link, err := url.Parse(server.URL())
	p.check(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	p.check(err)
	defer listener.Close()
	t := &tunnel{Listener: listener}
	go t.forward(link.Host)
	p.do(chromedp.Navigate("http://" + listener.Addr().String() + link.Path))
	p.await("#status", "live")
	func() {
		t.Lock()
		defer t.Unlock()
		p.await("#outage", "stopped answering")
		p.await("#status", "disconnected")
	}()
	p.await("#status", "live")
	server.Close()
	p.await("#outage", "was closed")
	successor, err := live.Listen(link.Host)
	p.check(err)
	defer successor.Close()
	p.await("#outage", "Use the new link")
}

func fitAPhone(p tab) {
	p.do(chromedp.EmulateViewport(360, 700))
	defer p.do(chromedp.EmulateViewport(1280, 720))
	for _, page := range []string{"training", "sweep", "histograms", "figures", "tape", "tensors"} {
		p.click(`a[href="#` + page + `"]`)
		p.until(`[document.body.dataset.page, document.documentElement.scrollWidth <= innerWidth, (e => e.scrollWidth <= e.clientWidth)(document.querySelector("nav"))].join()`, page+",true,true")
	}
}
