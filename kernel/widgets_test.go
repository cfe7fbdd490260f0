package kernel

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/viz"
)

// await returns the content of the next message of a kind on iopub.
func (c *client) await(kind string) object {
	c.t.Helper()
	for {
		if m, content := c.receive(c.iopub); m.kind == kind {
			return content
		}
	}
}

// awaitWidget returns the comm of the next widget of a class.
func (c *client) awaitWidget(class string) string {
	c.t.Helper()
	for {
		if opened := c.await("comm_open"); opened["data"].(object)["state"].(object)["_model_name"] == class+"Model" {
			return opened["comm_id"].(string)
		}
	}
}

func (c *client) move(comm string, value any) {
	c.send(c.shell, "comm_msg", object{"comm_id": comm, "data": object{"method": "update", "state": object{"value": value}}})
}

// sendTo sends a shell request with more in its header, and with metadata.
func (c *client) sendTo(subshell, kind string, metadata, content object) (id string) {
	id = fmt.Sprint("request ", c.codec.sent.Add(1))
	head := object{"msg_id": id, "msg_type": kind, "session": c.codec.session, "subshell_id": subshell}
	parts := [][]byte{marshal(head), []byte("{}"), marshal(metadata), marshal(content)}
	c.check(c.shell.SendMsg(zmq4.NewMsgFrom(append([][]byte{[]byte(delimiter), c.codec.sign(parts)}, parts...)...)))
	return id
}

func TestWidgetsFollowTheirControls(t *testing.T) {
	k := viz.Slider("k", 0, 10)
	c := startKernel(t, cells{"cell": func(context.Context) { viz.Interact(func(k float64) any { return k * k }, k) }})
	run := func(code string) {
		c.sendTo("", "execute_request", object{"cellId": "first"}, object{"code": code})
	}
	run("cell")
	slider := c.awaitWidget("FloatSlider")
	want(t, c.await("display_data")["data"].(object)[display.WidgetView].(object)["version_major"], "2")
	want(t, c.await("display_data")["data"], "map[text/plain:25]")

	c.move(slider, 3)
	want(t, c.await("update_display_data")["data"], "map[text/plain:9]")
	c.move(slider, 11)
	for data := c.await("comm_msg")["data"].(object); ; data = c.await("comm_msg")["data"].(object) {
		if data["method"] == "update" {
			want(t, data["state"], "map[step:0.1 value:3]")
			break
		}
	}
	k.Set(0.125)
	want(t, c.await("comm_msg")["data"].(object)["state"], "map[step:<nil> value:0.125]")

	run("the cell again")
	for c.await("comm_close")["comm_id"] != slider {
	}
}

func TestControlsAndHelpAnswerDuringACell(t *testing.T) {
	c := startKernel(t, cells{"train": func(context.Context) {
		for rate := viz.IntSlider("rate", 0, 4); rate.Int() != 4; {
			time.Sleep(time.Millisecond)
		}
	}})
	id := c.send(c.shell, "execute_request", object{"code": "train"})
	slider := c.awaitWidget("IntSlider")
	reply, _ := c.request("complete", object{"code": "x.ab"})
	want(t, reply["matches"], "[AB]")
	want(t, c.await("status"), "map[execution_state:busy]")
	reply, _ = c.request("comm_info", object{})
	want(t, reply["comms"].(object)[slider], "map[target_name:jupyter.widget]")
	c.move(slider, 4)
	m, reply := c.receive(c.shell)
	want(t, []any{m.parentID == id, reply["status"]}, "[true ok]")
}

func TestSubshellsRunBesideACell(t *testing.T) {
	release := make(chan struct{})
	c := startKernel(t, cells{
		"wait": func(context.Context) { <-release },
		"side": func(context.Context) {
			fmt.Fprint(display.Stdout(), "printed")
			display.Show("", text("shown"))
		},
	})
	control := func(kind string, content object) object {
		c.send(c.control, kind+"_subshell_request", content)
		_, reply := c.receive(c.control)
		return reply
	}
	main := c.send(c.shell, "execute_request", object{"code": "wait"})
	subshell := control("create", object{})["subshell_id"].(string)
	want(t, control("list", object{})["subshell_id"], "["+subshell+"]")
	reply, outputs := c.finish(c.sendTo(subshell, "execute_request", nil, object{"code": "side"}))
	want(t, []any{reply["execution_count"], outputs}, "[1 [stdout printed display_data shown]]")

	want(t, control("delete", object{"subshell_id": subshell})["status"], "ok")
	want(t, control("delete", object{"subshell_id": subshell})["status"], "error")
	reply, _ = c.finish(c.sendTo(subshell, "execute_request", nil, object{"code": "side"}))
	want(t, reply["evalue"], fmt.Sprintf("there is no subshell %q", subshell))
	close(release)
	m, _ := c.receive(c.shell)
	want(t, m.parentID, main)
}

func TestManyDisplaysKeepWithinTheRateLimit(t *testing.T) {
	const over = 100
	c := startKernel(t, cells{"cell": func(context.Context) {
		for range burstMessages + over {
			display.Show("", text("x"))
		}
		fmt.Print("last")
	}})
	start := time.Now()
	_, outputs := c.request("execute", object{"code": "cell"})
	want(t, slices.Index(outputs, "stdout last"), fmt.Sprint(burstMessages+over))
	if elapsed := time.Since(start); elapsed < (over-1)*messageInterval {
		t.Errorf("they were all sent in %v", elapsed)
	}
}
