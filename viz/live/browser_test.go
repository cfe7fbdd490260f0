package live_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz"
	"github.com/gonabla/gonabla/viz/internal/history"
	"github.com/gonabla/gonabla/viz/live"
)

// A tab is a page in Chromium.
type tab struct {
	testing.TB
	ctx context.Context
}

func openDashboard(t testing.TB) (tab, *live.Server) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(peer.Program(t, "chromium")),
		chromedp.WindowSize(1280, 800), chromedp.DisableGPU, chromedp.StartTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	server, err := viz.Dashboard("")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	page := tab{t, ctx}
	page.do(chromedp.Navigate(server.URL()))
	page.await("#status", "live")
	return page, server
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.Fatal(err)
	}
}

func (p tab) evaluate(script string) string {
	p.Helper()
	text, err := chromedp.Run(p.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	if err != nil {
		p.Fatal(err)
	}
	return text
}

// until waits for a script's result to contain some text.
func (p tab) until(script, want string) {
	p.Helper()
	for start := time.Now(); ; time.Sleep(30 * time.Millisecond) {
		if got := p.evaluate(script); strings.Contains(got, want) {
			return
		} else if time.Since(start) > time.Minute {
			p.Fatalf("%s gave %q, want %q", script, got, want)
		}
	}
}

// await waits for some text in elements, or in the label that a screen reader would get.
func (p tab) await(selector, want string) {
	p.Helper()
	p.until(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.ariaLabel ?? e.innerText).join("\n")`, selector), want)
}

func (p tab) click(selector string) {
	p.Helper()
	p.evaluate(fmt.Sprintf(`document.querySelector(%q).click(), ""`, selector))
}

func (p tab) enter(selector, value string) {
	p.Helper()
	p.evaluate(fmt.Sprintf(`(e => { e.value = %q; e.dispatchEvent(new Event("input")); return "" })(document.querySelector(%q))`, value, selector))
}

// place returns the position that is a share of the way across the first chart.
func (p tab) place(share float64) (x, y float64) {
	p.Helper()
	script := `(r => (r.x + r.width * %v) + " " + (r.y + r.height / 2))(document.querySelector("#curves canvas").getBoundingClientRect())`
	if _, err := fmt.Sscan(p.evaluate(fmt.Sprintf(script, share)), &x, &y); err != nil {
		p.Fatal(err)
	}
	return x, y
}

func (p tab) pointAt(share float64) {
	p.Helper()
	x, y := p.place(share)
	p.do(chromedp.MouseEvent("mouseMoved", x, y))
	p.await("#tooltip", "step")
}

// drag zooms the charts, and waits until they are drawn.
func (p tab) drag(from, to float64) {
	p.Helper()
	left, y := p.place(from)
	right, _ := p.place(to)
	p.do(chromedp.DragAndDropXY(left, y, right, y))
	p.evaluate(`new Promise(done => requestAnimationFrame(() => setTimeout(() => done(""))))`)
}

// watch returns a run, and a function that trains it for some steps.
func watch(title, param string) (*viz.Run, func(steps int)) {
	model := map[string]*tensor.Tensor{param: tensor.Variable(tensor.Ones(3, 3))}
	opt := optim.Adam(nn.Params(model), 0.01)
	return viz.Watch(opt, viz.Title(title)), func(steps int) {
		for range steps {
			opt.Minimize(func() *tensor.Tensor { return model[param].Square().Sum() })
		}
	}
}

// The parts share one browser, which is slow to start.
func TestInChromium(t *testing.T) {
	page, server := openDashboard(t)
	part := func(name string, f func(p tab)) {
		t.Run(name, func(t *testing.T) {
			p := tab{t, page.ctx}
			p.do(chromedp.Navigate(server.URL()))
			p.evaluate(`import("./choices.js").then(({choices}) => (choices.link = ""))`) // so that a reload forgets them
			p.do(chromedp.Reload())
			f(p)
		})
	}

	part("a curve grows, and a reload keeps it", func(p tab) {
		_, train := watch("growing", "w")
		train(1)
		p.await("#curves .legend", "growing\n9")
		train(29)
		p.await("#curves canvas", "growing has 30 points")
		train(40)
		p.await("#curves canvas", "growing has 70 points")
		p.do(chromedp.Reload())
		p.await("#curves canvas", "growing has 70 points")
		p.await(".flow", "w")
		p.until(`(c => String(c.getContext("2d").getImageData(0, 0, c.width, c.height).data.some((v, i, all) =>
			i % 4 == 0 && all[i + 3] == 255 && Math.abs(v - all[i + 2]) > 50)))(document.querySelector("#curves canvas"))`, "true")
		p.click(`a[href="#histograms"]`)
		p.await("#histograms canvas", "The gradients of w over time")
	})

	part("runs are compared and zoomed", func(p tab) {
		_, first := watch("first", "w")
		run, second := watch("second", "w")
		first(50)
		second(20)
		p.await("#curves canvas", "first has 50 points, second has 20 points")
		p.do(chromedp.DragAndDropXY(600, 220, 800, 220))
		p.await("#curves canvas", "zoomed from")
		p.click(`[aria-label="Compare second"]`)
		p.await("#curves canvas", "first has 50 points; zoomed")
		p.click(`[aria-label="Compare second"]`)
		run.Log("loss", 5)
		p.await("#curves h3", "logged loss")
		opt := optim.SGD([]*tensor.Tensor{tensor.Variable(tensor.Of(math.NaN()))}, 1)
		viz.Watch(opt)
		opt.Minimize(func() *tensor.Tensor { return opt.Params()[0].Square() })
		p.await("#warnings", "step 1")
	})

	part("a broken connection is mended", func(p tab) {
		_, train := watch("resumed", "w")
		train(5)
		p.await("#curves canvas", "resumed has 5 points")
		p.evaluate(`(async () => {
			const send = WebSocket.prototype.send;
			WebSocket.prototype.send = function () { WebSocket.prototype.send = send; this.close(); };
			(await import("./connection.js")).ask({open: true, name: "", slice: ""});
			return "";
		})()`)
		train(5)
		p.await("#curves canvas", "resumed has 10 points")
		p.await("#status", "live")
	})

	part("tensors are sliced, and follow their variables", func(p tab) {
		x := tensor.Variable(tensor.Of([]float32{1, 2, 3, 4, 5, 6}).Reshape(2, 3))
		board.SetVariables(func() []board.Variable { return []board.Variable{{Name: "x", Tensor: x}} })
		defer board.SetVariables(func() []board.Variable { return nil })
		p.click(`a[href="#tensors"]`)
		p.await("#viewer canvas", "Heatmap of")
		p.enter("#slice", "1, 1:")
		p.await("#viewer-summary", "[5 6]")
		x.Assign(x.Mul(10))
		board.Changed(board.Tensors)
		p.await("#viewer-summary", "[50 60]")
		p.enter("#slice", "7")
		p.await("#viewer-summary", "index 7 is outside")
	})

	part("a hostile name stays text", func(p tab) {
		const name = `"><img id=injected src=x onerror="document['title']='ran'"></script>`
		run, train := watch(name, name)
		train(3)
		run.Log(name, 1)
		display.Render(viz.Line(nil, tensor.Ones(3), viz.Title(name)))
		board.Add("tape", 1, board.Fixed(board.Message{Tape: &board.Picture{Title: name, SVG: `<svg xmlns="http://www.w3.org/2000/svg"
			width="7" height="7" id="injected" onload="top.document.title='ran'"/>`}}))
		for _, place := range [][2]string{
			{"training", "#runs"}, {"training", "#curves h3"}, {"training", ".flow"}, {"histograms", "#histograms h3"},
			{"figures", "#figures h3"}, {"tape", "#tape-picture h3"}, {"tensors", "#tensor-list"},
		} {
			p.click(`a[href="#` + place[0] + `"]`)
			p.await(place[1], name)
		}
		p.until(`[...document.querySelectorAll(".picture img")].map(e => e.naturalWidth).join()`, "600,7")
		if got := p.evaluate(`document.title + " " + document.getElementById("injected")`); got != "gonabla null" {
			p.Errorf("the title and the injected element are %q", got)
		}
		train(1) // keeps the parameter alive until here
	})

	part("a wrong token or origin is refused", func(p tab) {
		feed := fmt.Sprintf(`new Promise(done => {
			const socket = new WebSocket(%q);
			socket.onopen = () => done("opened");
			socket.onerror = () => done("refused");
		})`, "ws"+strings.TrimPrefix(server.URL(), "http")+"feed")
		p.until(feed, "opened")
		if got := p.evaluate(strings.Replace(feed, "/feed", "A/feed", 1)); got != "refused" {
			p.Errorf("the feed with a wrong token was %s", got)
		}
		p.do(chromedp.Navigate(strings.TrimSuffix(server.URL(), "/") + "A/"))
		p.await("body", "the token is wrong")

		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<p>another site") }))
		defer other.Close()
		p.do(chromedp.Navigate(other.URL))
		if got := p.evaluate(feed); got != "refused" {
			p.Errorf("the feed from another origin was %s", got)
		}
	})

	part("a run is reopened, and started afresh", func(p tab) {
		folder := p.TempDir()
		train := func(steps int) {
			w := tensor.Variable(tensor.Ones(3))
			opt := optim.SGD([]*tensor.Tensor{w}, 0.01)
			run := viz.Watch(opt, viz.LogDir(folder+"/stored"))
			for range steps {
				opt.Minimize(func() *tensor.Tensor { return w.Square().Sum() })
			}
			if err := run.Close(); err != nil {
				p.Fatal(err)
			}
			if _, err := viz.OpenRuns(folder); err != nil {
				p.Fatal(err)
			}
		}
		const counts = `document.querySelector("#curves canvas")?.ariaLabel.match(/stored\S* has \d+/g)?.join() ?? ""`
		train(20)
		p.until(counts, "stored has 20")
		train(7)
		p.until(counts, "stored has 20,stored/run-2 has 7")
	})

	part("the tooltip gives a step's own value, and zooming reaches each step", func(p tab) {
		w := tensor.Variable(tensor.Of(3.0))
		opt := optim.SGD([]*tensor.Tensor{w}, 0.0002)
		run := viz.Watch(opt, viz.Title("long"), viz.LogDir(p.TempDir()))
		var losses []float64
		for i := range 20_000 {
			losses = append(losses, opt.Minimize(func() *tensor.Tensor { return w.Sub(math.Sin(float64(i * i))).Square() }).Item())
		}
		if err := run.Close(); err != nil {
			p.Fatal(err)
		}
		p.await("#runs", "long\n20,000")
		p.evaluate(`document.querySelectorAll("#runs input").forEach((e, i) => i > 0 && e.click()), ""`)
		p.await("#curves canvas", "loss: long has")
		for range 3 {
			p.pointAt(0.4)
			var step int
			var value float64
			text := strings.ReplaceAll(p.evaluate(`document.getElementById("tooltip").innerText`), ",", "")
			if _, err := fmt.Sscanf(strings.Join(strings.Fields(text), " "), "long step %d %g", &step, &value); err != nil || math.Abs(value/losses[step-1]-1) > 1e-6 {
				p.Fatalf("the tooltip says %q (%v)", text, err)
			}
			p.drag(0.3, 0.45)
			// The pointer has not moved, but it is over the middle of the new range, and no longer its end.
			p.until(`(() => {
				const [from, to] = document.querySelector("#curves canvas").ariaLabel.match(/zoomed from (\d+) to (\d+)/)?.slice(1).map(Number) ?? [];
				const step = Number(document.getElementById("tooltip").innerText.match(/step ([\d,]+)/)[1].replaceAll(",", ""));
				return String(from < step && step < from + 0.6 * (to - from));
			})()`, "true")
		}
		p.until(`import("./store.js").then(({store}) => {
			const [from, to] = document.querySelector("#curves canvas").ariaLabel.match(/zoomed from (\d+) to (\d+)/).slice(1).map(Number);
			const steps = [...store.runs.values()].at(-1).series.get("loss").steps.filter(step => from <= step && step <= to);
			return to - from > 20 && steps.length == to - from + 1 ? "each step" : steps.length + " from " + from + " to " + to;
		})`, "each step")
	})

	part("a hundred runs are sorted and compared", compareAHundredRuns)
	part("a run of a million steps is zoomed", zoomIntoAMillionSteps)
	part("narrow histograms and large integers are shown", showNarrowHistogramsAndExactIntegers)
	part("controls are set, within their ranges", setControls)
	part("each page fits a phone", fitAPhone)
	part("the page says why it is disconnected", sayWhyThePageIsDisconnected)

	part("the page smooths as the inline plots do", func(p tab) {
		var series history.Series
		for step := range 5000 {
			series.Add(history.Value{Step: step, Number: math.Sin(float64(step * step))})
		}
		var columns board.Series
		for _, point := range series.Points {
			columns.Centers, columns.Means, columns.Counts = append(columns.Centers, point.Center), append(columns.Means, point.Mean), append(columns.Counts, point.Finite)
		}
		encoded, err := json.Marshal(columns)
		if err != nil {
			p.Fatal(err)
		}
		var got []float64
		text := p.evaluate(fmt.Sprintf(`import("./smooth.js").then(({smooth}) => JSON.stringify(smooth(%s, 0.05)))`, encoded))
		if err := json.Unmarshal([]byte(text), &got); err != nil {
			p.Fatal(err)
		}
		if !slices.EqualFunc(got, history.Smooth(series.Points, 0.05), func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }) {
			p.Error("the curves differ")
		}
	})
}

// notebook is a front end for which inline plots are drawn, and then dropped.
type notebook struct{}

func (notebook) Show(string, display.Bundle)   {}
func (notebook) Update(string, display.Bundle) {}

// BenchmarkWatchInBrowser trains two copies of the MLP by turns. One is watched, both
// inline and in Chromium on this machine, whose drawing counts against it too. It
// reports the median ratio of their times, for which the target is under 1.05.
func BenchmarkWatchInBrowser(b *testing.B) {
	const steps = 400
	page, _ := openDashboard(b)
	defer display.SetSink(display.SetSink(notebook{}))
	defer display.EndCell()
	x, y := tensor.Rand(128, 784), tensor.RandInt(10, 128)
	newMLP := func() (*optim.Optimizer, func() float64) {
		tensor.Seed(1)
		model := nn.Sequential(nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10))
		opt := optim.Adam(nn.Params(model), 1e-5)
		return opt, func() float64 {
			start := time.Now()
			for range steps {
				opt.Minimize(func() *tensor.Tensor { return nn.CrossEntropy(model.Forward(x), y) })
			}
			tensor.Sync()
			return time.Since(start).Seconds()
		}
	}
	_, plain := newMLP()
	opt, watched := newMLP()
	viz.Watch(opt, viz.Title("MLP"))
	var ratios, times []float64
	for b.Loop() {
		alone := plain()
		ratios, times = append(ratios, watched()/alone), append(times, alone)
		// The browser has kept up, and is idle before the plain copy's next turn.
		page.until(`document.querySelector("#runs .hint")?.innerText.replaceAll(",", "") ?? ""`, fmt.Sprint(steps*len(ratios)))
		time.Sleep(300 * time.Millisecond)
	}
	slices.Sort(ratios)
	slices.Sort(times)
	b.ReportMetric(ratios[len(ratios)/2], "watched/plain")
	b.ReportMetric(1000*times[len(times)/2]/steps, "plain-ms/step")
	b.ReportMetric(0, "ns/op")
}
