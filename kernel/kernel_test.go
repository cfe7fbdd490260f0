package kernel

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"

	"github.com/gonabla/gonabla/internal/display"
)

func text(s string) display.Bundle { return display.Bundle{display.Text: s} }

func TestStreamsAndDisplaysKeepTheirOrder(t *testing.T) {
	c := startKernel(t, cells{"cell": func(context.Context) {
		fmt.Print("before")
		display.Show("id", text("shown"))
		fmt.Fprint(os.Stderr, "between")
		display.Show("", text("second"))
		fmt.Print("after")
	}})
	_, outputs := c.request("execute", object{"code": "cell"})
	want(t, outputs, "[stdout before display_data shown stderr between display_data second stdout after]")
}

func TestFloodsAreMergedAndNothingIsLost(t *testing.T) {
	const lines = 50_000
	var printed strings.Builder
	c := startKernel(t, cells{"cell": func(context.Context) {
		display.Show("id", text("start"))
		for i := range lines {
			line := fmt.Sprintln("∇😀", i)
			printed.WriteString(line)
			fmt.Print(line)
			fmt.Fprint(os.Stderr, line)
			display.Update("id", text(strconv.Itoa(i)))
		}
	}})
	start := time.Now()
	_, outputs := c.request("execute", object{"code": "cell"})
	if allowed := 100 + int(500*time.Since(start).Seconds()); len(outputs) > allowed {
		t.Errorf("%d messages are over the rate limit", len(outputs))
	}
	got := map[string]string{}
	for _, output := range outputs {
		kind, content, _ := strings.Cut(output, " ")
		if kind == "update_display_data" {
			got[kind] = ""
		}
		got[kind] += content
	}
	if got["stdout"] != printed.String() || got["stderr"] != printed.String() {
		t.Errorf("got %d and %d of %d bytes", len(got["stdout"]), len(got["stderr"]), printed.Len())
	}
	want(t, got["update_display_data"], strconv.Itoa(lines-1))
}

func TestOutputBetweenCellsGoesToTheLast(t *testing.T) {
	proceed := make(chan struct{})
	c := startKernel(t, cells{"cell": func(context.Context) {
		go func() {
			<-proceed
			fmt.Print("late")
		}()
	}})
	id := c.send(c.shell, "execute_request", object{"code": "cell"})
	c.finish(id)
	c.request("execute", object{"code": "1", "silent": true})
	c.request("kernel_info", nil)
	close(proceed)
	m, content := c.receive(c.iopub)
	want(t, []any{m.parentID == id, content["text"]}, "[true late]")
}

func TestSilentHistoryAndUserExpressions(t *testing.T) {
	c := startKernel(t, cells{"noisy": func(context.Context) {
		fmt.Print("text")
		display.Show("", text("display"))
	}})
	run := func(content object) []any {
		reply, outputs := c.request("execute", content)
		return []any{reply["execution_count"], outputs}
	}
	want(t, run(object{"code": "a1"}), "[1 [execute_result a1]]")
	want(t, run(object{"code": "noisy", "silent": true}), "[1 []]")
	want(t, run(object{"code": "b", "store_history": false}), "[1 [execute_result b]]")
	want(t, run(object{"code": "a/2"}), "[2 [execute_result a/2]]")

	reply, outputs := c.request("execute", object{"code": "a1", "user_expressions": object{"x": "7", "y": "fail", "z": "noisy"}})
	values := reply["user_expressions"].(object)
	want(t, []any{values["x"], values["y"].(object)["ename"], outputs},
		"[map[data:map[text/plain:7] metadata:map[] status:ok] Panic [execute_result a1]]")

	for printed, query := range map[string]object{
		"[[1 3 [a1 a1]]]":      {"hist_access_type": "tail", "n": 1, "output": true},
		"[[1 1 a1] [1 2 a/2]]": {"hist_access_type": "range", "start": 1, "stop": 3},
		"[[1 2 a/2] [1 3 a1]]": {"hist_access_type": "search", "pattern": "a*", "unique": true},
		"[]":                   {"hist_access_type": "range", "session": -1},
	} {
		reply, _ := c.request("history", query)
		want(t, reply["history"], printed)
	}
}

func TestFailureAbortsOnlyWaitingCells(t *testing.T) {
	for _, stop := range []bool{true, false} {
		t.Run(fmt.Sprint(stop), func(t *testing.T) {
			queued := make(chan struct{})
			c := startKernel(t, cells{"gate": func(context.Context) { <-queued }})
			ids := []string{
				c.send(c.shell, "execute_request", object{"code": "gate"}),
				c.send(c.shell, "execute_request", object{"code": "fail", "stop_on_error": stop}),
				c.send(c.shell, "history_request", object{"hist_access_type": "tail"}),
				c.send(c.shell, "execute_request", object{"code": "waiting"}),
			}
			close(queued)
			var statuses, counts []any
			for _, id := range ids {
				reply, _ := c.finish(id)
				statuses, counts = append(statuses, reply["status"]), append(counts, reply["execution_count"])
			}
			want(t, counts, map[bool]string{true: "[1 2 <nil> <nil>]", false: "[1 2 <nil> 3]"}[stop])
			reply, _ := c.request("execute", object{"code": "later"})
			want(t, append(statuses, reply["status"]), map[bool]string{true: "[ok error ok aborted ok]", false: "[ok error ok ok ok]"}[stop])
		})
	}
}

func TestControlAndHeartbeatAnswerDuringACell(t *testing.T) {
	running := make(chan bool)
	c := startKernel(t, cells{"wait": func(ctx context.Context) {
		running <- true
		<-ctx.Done()
	}})
	control := func(kind string, content object) object {
		c.send(c.control, kind+"_request", content)
		_, reply := c.receive(c.control)
		return reply
	}
	control("interrupt", nil) // with no cell, which must not hit the next
	id := c.send(c.shell, "execute_request", object{"code": "wait"})
	<-running
	c.check(c.heartbeat.SendMsg(zmq4.NewMsgFromString([]string{"", "ping"})))
	echo, err := c.heartbeat.RecvMsg()
	want(t, fmt.Sprintf("%q %v", echo.Frames, err), `["" "ping"] <nil>`)
	want(t, control("kernel_info", nil)["implementation"], "gonabla")
	want(t, control("interrupt", nil)["status"], "ok")
	reply, outputs := c.finish(id)
	want(t, []any{reply["ename"], outputs}, "[Interrupted [error]]")

	c.send(c.shell, "execute_request", object{"code": "wait"})
	<-running
	want(t, control("shutdown", object{"restart": true}), "map[restart:true status:ok]")
	<-c.served
}

func TestInput(t *testing.T) {
	c := startKernel(t, cells{"read": func(context.Context) {
		var name string
		fmt.Print("name? ")
		_, err := fmt.Scan(&name)
		fmt.Print(name, err)
	}})
	_, outputs := c.request("execute", object{"code": "read", "allow_stdin": false})
	want(t, strings.ReplaceAll(strings.Join(outputs, ""), "stdout ", ""), "name? EOF")

	for answer, printed := range map[string]string{"Ada": "Ada<nil>", endOfInput: "EOF"} {
		id := c.send(c.shell, "execute_request", object{"code": "read", "allow_stdin": true})
		question, _ := c.receive(c.stdin)
		stale, _ := c.codec.encode(nil, "input_reply", &message{header: []byte(`{"msg_id": "earlier"}`)}, object{"value": "stale"})
		c.check(c.stdin.SendMsg(zmq4.NewMsgFrom(stale...)))
		c.send(c.stdin, "input_reply", object{"value": answer})
		_, outputs := c.finish(id)
		want(t, []any{question.kind, question.parentID == id, outputs}, "[input_request true [stdout name?  stdout "+printed+"]]")
	}
}

func TestCursorsCountCodePoints(t *testing.T) {
	c := startKernel(t, cells{})
	for cursor, printed := range map[int]string{5: "[[ÉA] 3 5]", 99: "[[ÉAB] 3 6]", -1: "[[] 0 0]"} {
		reply, _ := c.request("complete", object{"code": "😀∇.éab", "cursor_pos": cursor})
		want(t, []any{reply["matches"], reply["cursor_start"], reply["cursor_end"]}, printed)
	}
}

func TestKernelOutlivesBadMessages(t *testing.T) {
	c := startKernel(t, cells{})
	forger := newCodec(connection{Key: "another", Scheme: "hmac-sha256"})
	forged, _ := forger.encode(nil, "shutdown_request", nil, nil)
	parts := [][]byte{[]byte("{"), []byte("{}"), []byte("{}"), []byte("{}")}
	for _, frames := range [][][]byte{forged, forged[:3], append([][]byte{[]byte(delimiter), c.codec.sign(parts)}, parts...)} {
		c.check(c.shell.SendMsg(zmq4.NewMsgFrom(frames...)))
	}
	c.send(c.shell, "unheard_of_request", nil)
	c.send(c.shell, "comm_open", object{"comm_id": "widget"})
	for m, _ := c.receive(c.iopub); m.kind != "comm_close"; {
		m, _ = c.receive(c.iopub)
	}
	for kind, content := range map[string]object{"execute": {"code": 1}, "inspect": {"code": "x"}, "history": {}} {
		reply, _ := c.request(kind, content)
		want(t, reply["status"], "error")
	}
	_, outputs := c.request("execute", object{"code": "alive"})
	want(t, outputs, "[execute_result alive]")
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, logged := range []string{"signature is wrong", "lacks some of its frames", "header is malformed", "unheard_of_request"} {
		if !strings.Contains(c.logs.String(), logged) {
			t.Errorf("the log lacks %q", logged)
		}
	}
}

func TestBadConnectionFiles(t *testing.T) {
	const ports = `"shell_port": 1, "control_port": 2, "stdin_port": 3, "iopub_port": 4, "hb_port": 5`
	for content, cause := range map[string]string{
		"x":                                   "not a Jupyter connection file",
		"{}":                                  "all five ports",
		`{"transport": "udp", ` + ports + "}": "must be tcp or ipc",
		`{"signature_scheme": "x", ` + ports + "}": "must be hmac-sha256",
		`{"curve_secretkey": "x", ` + ports + "}":  "encryption",
	} {
		path := filepath.Join(t.TempDir(), "connection.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := readConnection(path); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gave %v, want %q", content, err, cause)
		}
	}
}
