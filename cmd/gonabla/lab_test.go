package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/gonabla/gonabla/internal/testkit/peer"
)

var (
	screenshots = flag.String("screenshots", "", "the `folder` for pictures of JupyterLab, light and dark")
	labPatience = flag.Duration("patience", 3*time.Minute, "how long JupyterLab may take over one step")
)

// TestJupyterLab drives JupyterLab in Chromium. Both are slow to start, so its subtests share one page.
func TestJupyterLab(t *testing.T) {
	t.Parallel()
	shared := startLab(t)
	for _, test := range []struct {
		name string
		run  func(lab)
	}{
		{"Debugger", testDebugger},
		{"RunningLoop", testRunningLoop},
		{"Slider", testSlider},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(lab{t, shared.ctx, shared.folder}) })
	}
}

// A lab is a page of JupyterLab. Its scripts can use app, the application, and panel, the open notebook.
type lab struct {
	*testing.T
	ctx    context.Context
	folder string
}

// labSettings keep the page from asking questions, and from looking for news.
var labSettings = map[string]string{
	"labconfig/page_config.json": `{"buildCheck": false}`,
	"lab/user-settings/@jupyterlab/apputils-extension/notification.jupyterlab-settings": `{"fetchNews": "false", "checkForUpdates": false}`,
	"lab/user-settings/@jupyterlab/notebook-extension/tracker.jupyterlab-settings":      `{"windowingMode": "none"}`,
}

func startLab(t *testing.T) lab {
	chromium := peer.Program(t, "chromium")
	j, home, folder := newJupyter(t, "jupyterlab", "jupyterlab_widgets"), t.TempDir(), t.TempDir()
	for name, content := range labSettings {
		path := filepath.Join(home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	token := rand.Text()
	server := exec.CommandContext(t.Context(), j.python, "-m", "jupyterlab", "--no-browser", "--allow-root", "--expose-app-in-browser",
		"--ip=127.0.0.1", "--port=0", "--IdentityProvider.token="+token, "--LabApp.extension_manager=readonly", "--LabApp.news_url=None",
		"--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate", "--LanguageServerManager.autodetect=False")
	server.Dir = folder
	server.Env = append(server.Environ(), "JUPYTER_PATH="+filepath.Join(j.prefix, "share", "jupyter"),
		"JUPYTER_CONFIG_DIR="+home, "JUPYTER_DATA_DIR="+home, "JUPYTER_RUNTIME_DIR="+home)
	server.Cancel, server.WaitDelay = func() error { return server.Process.Signal(syscall.SIGTERM) }, time.Minute
	logs, err := server.StderrPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var logged strings.Builder
	address, ended := make(chan string, 1), make(chan struct{})
	go func() {
		defer close(ended)
		link := regexp.MustCompile(`http://(127\.0\.0\.1:[1-9]\d*)/lab`)
		for lines := bufio.NewScanner(logs); lines.Scan(); {
			fmt.Fprintln(&logged, lines.Text())
			if found := link.FindStringSubmatch(lines.Text()); found != nil && len(address) == 0 {
				address <- found[1]
			}
		}
	}()
	t.Cleanup(func() {
		_ = server.Wait() // for the signal
		if <-ended; t.Failed() {
			t.Log(&logged)
		}
	})

	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium),
		chromedp.WindowSize(1200, 1000), chromedp.DisableGPU, chromedp.StartTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	l := lab{t, ctx, folder}
	// JupyterLab finds its current notebook by focus events, which a headless page does not get by itself.
	if _, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}); err != nil {
		t.Fatal(err)
	}
	select {
	case host := <-address:
		l.awaitListener(host)
		l.load("http://" + host + "/lab?token=" + token)
	case <-ended:
		t.Fatal("JupyterLab did not start")
	}
	return l
}

// awaitListener waits until the server takes connections. It prints its address before it listens there.
func (l lab) awaitListener(host string) {
	l.Helper()
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		conn, err := net.Dial("tcp", host)
		if err == nil {
			_ = conn.Close() // nothing was sent
			return
		}
		if time.Since(start) > *labPatience {
			l.Fatal(err)
		}
	}
}

func (l lab) load(address string) {
	l.Helper()
	l.evaluate(`addEventListener("beforeunload", e => e.stopImmediatePropagation(), true)`) // which would ask whether to leave
	l.do(chromedp.Navigate(address))
	l.until(`app && await app.restored.then(() => !document.querySelector("#jupyterlab-splash"))`)
}

func (l lab) do(steps ...chromedp.Action[chromedp.Void]) {
	l.Helper()
	ctx, cancel := context.WithTimeout(l.ctx, *labPatience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		l.Fatal(err)
	}
}

// evaluate returns the value of a JavaScript expression, which may await, as a string.
func (l lab) evaluate(format string, args ...any) string {
	l.Helper()
	expression := fmt.Sprintf(format, args...)
	ctx, cancel := context.WithTimeout(l.ctx, *labPatience)
	defer cancel()
	script := `(async (app, panel = app?.shell.currentWidget) => String(await (` + expression + `)))(window.jupyterapp)`
	text, err := chromedp.Run(ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	if err != nil {
		l.Fatalf("%s: %v", expression, err)
	}
	return text
}

// until waits for an expression to be truthy.
func (l lab) until(format string, args ...any) {
	l.Helper()
	for start := time.Now(); l.evaluate("!!("+format+")", args...) != "true"; time.Sleep(100 * time.Millisecond) {
		if time.Since(start) > *labPatience {
			l.screenshot("failure")
			l.Fatalf("never true: %s\nThe page says:\n%s", fmt.Sprintf(format, args...), l.evaluate("document.body.innerText"))
		}
	}
}

// await waits until an element that the selector matches has the text.
func (l lab) await(selector, text string) {
	l.Helper()
	l.until(`[...document.querySelectorAll(%q)].some(e => e.innerText?.includes(%q))`, selector, text)
}

// open opens a new notebook of code cells, and waits for its kernel. Both end with the test.
func (l lab) open(sources ...string) {
	l.Helper()
	var cells []map[string]any
	for i, source := range sources {
		cells = append(cells, map[string]any{
			"cell_type": "code", "id": fmt.Sprint("cell", i), "source": source, "metadata": struct{}{}, "outputs": []any{}, "execution_count": nil,
		})
	}
	spec := map[string]any{"kernelspec": map[string]string{"name": "gonabla", "display_name": "Go (gonabla)", "language": "go"}}
	content, err := json.Marshal(map[string]any{"nbformat": 4, "nbformat_minor": 5, "metadata": spec, "cells": cells})
	name := filepath.Base(l.Name()) + ".ipynb"
	if err := errors.Join(err, os.WriteFile(filepath.Join(l.folder, name), content, 0o600)); err != nil {
		l.Fatal(err)
	}
	l.evaluate(`app.commands.execute("docmanager:open", {path: %q})`, name)
	l.click(".jp-InputPrompt")
	l.until(`panel?.context?.path == %q && await panel.sessionContext.session?.kernel?.info`, name)
	l.Cleanup(func() {
		l.evaluate(`[...app.shell.widgets("main")].forEach(w => w.dispose()), app.serviceManager.sessions.shutdownAll()`)
	})
}

// start runs the cell with an index, and does not wait for it.
func (l lab) start(cell int) {
	l.Helper()
	l.evaluate(`panel.content.activeCellIndex = %d, void app.commands.execute("notebook:run-cell")`, cell)
}

// place waits for an element, and returns the point that is a share of the way across it.
func (l lab) place(selector string, share float64) (x, y float64) {
	l.Helper()
	l.until(`document.querySelector(%q)?.getBoundingClientRect().width`, selector)
	const script = `(e => (e.scrollIntoView({block: "nearest"}), e.getBoundingClientRect()))(document.querySelector(%q))`
	if _, err := fmt.Sscan(l.evaluate(`(r => (r.x + r.width * %v) + " " + (r.y + r.height / 2))(`+script+`)`, share, selector), &x, &y); err != nil {
		l.Fatal(err)
	}
	return x, y
}

// click clicks an element with the mouse.
func (l lab) click(selector string) {
	l.Helper()
	l.do(chromedp.MouseClickXY(l.place(selector, 0.5)))
}

// screenshot saves the page in both themes, if the flag asks for that.
func (l lab) screenshot(name string) {
	l.Helper()
	if *screenshots == "" {
		return
	}
	for _, theme := range []string{"Dark", "Light"} {
		l.evaluate(`app.commands.execute("apputils:change-theme", {theme: "JupyterLab %s"})`, theme)
		l.evaluate(`new Promise(done => setInterval(() => document.body.dataset.jpThemeName == "JupyterLab %s" &&
			!document.querySelector("#jupyterlab-splash") && done(), 200))`, theme)
		picture, err := chromedp.Run(l.ctx, chromedp.CaptureScreenshot())
		if err == nil {
			err = os.WriteFile(filepath.Join(*screenshots, name+"-"+strings.ToLower(theme)+".png"), picture, 0o600)
		}
		if err != nil {
			l.Fatal(err)
		}
	}
}
