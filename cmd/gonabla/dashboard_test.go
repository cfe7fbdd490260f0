//go:build unix

package main

import (
	"bufio"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz"
)

func TestDashboardFollowsRunsOnDisk(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the folder to be read again")
	}
	folder := t.TempDir()
	train := func(name string, steps int) {
		layer := nn.Linear(1, 1)
		opt := optim.SGD(nn.Params(layer), 0.1)
		run := viz.Watch(opt, viz.LogDir(filepath.Join(folder, name)))
		for range steps {
			opt.Minimize(func() *tensor.Tensor { return layer.Weight.Square().Sum() })
		}
		if err := run.Close(); err != nil {
			t.Fatal(err)
		}
	}
	if output, err := exec.CommandContext(t.Context(), "gonabla", "dashboard", filepath.Join(folder, "absent")).CombinedOutput(); err == nil || !strings.Contains(string(output), "absent") {
		t.Errorf("a missing folder gave %v: %s", err, output)
	}

	var warnings strings.Builder
	cmd := exec.CommandContext(t.Context(), "gonabla", "dashboard", folder)
	cmd.Stderr = &warnings
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	link, err := url.Parse(strings.TrimPrefix(strings.TrimSpace(line), "Dashboard: "))
	if err != nil || link.Hostname() != "127.0.0.1" {
		t.Fatalf("the command printed %q", line)
	}
	feed, reply, err := new(websocket.Dialer).Dial("ws://"+link.Host+link.Path+"feed", http.Header{"Origin": {"http://" + link.Host}})
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	defer feed.Close()
	_ = feed.SetReadDeadline(time.Now().Add(time.Minute))
	await := func(title string, step int) {
		t.Helper()
		for {
			var message struct {
				Run struct {
					Title string
					Step  int
				}
			}
			if err := feed.ReadJSON(&message); err != nil {
				t.Fatalf("no run %q at step %d: %v", title, step, err)
			}
			if strings.Contains(message.Run.Title, title) && message.Run.Step == step {
				return
			}
		}
	}
	train("first", 3)
	await("first", 3)
	train("second", 5)
	await("second", 5)

	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Errorf("after Ctrl-C: %v", err)
	}
	if warnings.Len() > 0 {
		t.Errorf("the warnings are %q", warnings.String())
	}
}
