package kernel

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/kernel/interp"
)

// cells is an engine whose cells are Go functions, by name. Any other source is
// its own value, except "fail". With it, tests control a cell's timing exactly.
type cells map[string]func(ctx context.Context)

func (c cells) Execute(ctx context.Context, _ int, source string) interp.Result {
	if f := c[source]; f != nil {
		if f(ctx); ctx.Err() != nil {
			return interp.Result{Err: &interp.Error{Name: "Interrupted", Interrupted: true}}
		}
		return interp.Result{}
	}
	if source == "fail" {
		return interp.Result{Err: &interp.Error{Name: "Panic", Message: "failed"}}
	}
	return interp.Result{Value: display.Bundle{display.Text: source}}
}

func (c cells) ExecuteBeside(ctx context.Context, number int, source string, area display.Area) interp.Result {
	redirect := display.NewRedirect(area)
	scope.Push(redirect)
	defer redirect.Close()
	return c.Execute(ctx, number, source)
}

// Complete offers the text after the last dot, in upper case.
func (cells) Complete(source string, offset int) interp.Completion {
	start := strings.LastIndexByte(source[:offset], '.') + 1
	return interp.Completion{Start: start, End: offset, Matches: []interp.Match{{Text: strings.ToUpper(source[start:offset])}}}
}

func (cells) Inspect(string, int) display.Bundle { panic("broken") }

func (cells) Debug(request []byte, emit func(object)) object {
	emit(object{"event": "stopped"})
	return object{"request": string(request)}
}

// A client talks to a kernel in the test's own process.
type client struct {
	t                                       *testing.T
	codec                                   *codec
	shell, control, stdin, iopub, heartbeat *zmq4.Conn
	served                                  chan struct{}

	mu   sync.Mutex
	logs strings.Builder
}

func (c *client) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.logs.Write(data)
}

func startKernel(t *testing.T, e engine) *client {
	t.Chdir(t.TempDir()) // a socket's path must be short
	file := connection{Transport: "ipc", IP: "k", Shell: 1, Control: 2, Stdin: 3, IOPub: 4, Heartbeat: 5, Key: "key", Scheme: "hmac-sha256"}
	c := &client{t: t, codec: newCodec(file), served: make(chan struct{})}
	go func() {
		defer close(c.served)
		if err := serve(t.Context(), file, func() engine { return e }, c); err != nil {
			t.Error(err)
		}
	}()
	connect := func(kind zmq4.SocketType, port int) *zmq4.Conn {
		deadline := time.Now().Add(time.Minute)
		network, address := file.address(port)
		conn, err := net.Dial(network, address)
		for ; err != nil && time.Now().Before(deadline); conn, err = net.Dial(network, address) {
			time.Sleep(time.Millisecond)
		}
		c.check(err)
		t.Cleanup(func() { conn.Close() })
		c.check(conn.SetDeadline(deadline))
		opened, err := zmq4.Open(conn, null.Security(), kind, zmq4.SocketIdentity("client"), false, nil)
		c.check(err)
		return opened
	}
	c.shell, c.control, c.stdin = connect(zmq4.Dealer, file.Shell), connect(zmq4.Dealer, file.Control), connect(zmq4.Dealer, file.Stdin)
	c.iopub, c.heartbeat = connect(zmq4.Sub, file.IOPub), connect(zmq4.Req, file.Heartbeat)
	t.Cleanup(func() { <-c.served })
	return c
}

func (c *client) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *client) send(conn *zmq4.Conn, kind string, content object) (id string) {
	c.t.Helper()
	frames, id := c.codec.encode(nil, kind, nil, content)
	c.check(conn.SendMsg(zmq4.NewMsgFrom(frames...)))
	return id
}

func (c *client) receive(conn *zmq4.Conn) (*message, object) {
	c.t.Helper()
	raw, err := conn.RecvMsg()
	c.check(err)
	m, err := c.codec.decode(raw.Frames)
	c.check(err)
	var content object
	c.check(json.Unmarshal(m.content, &content))
	return m, content
}

// finish returns a shell request's reply, and a line for each of its outputs.
func (c *client) finish(id string) (reply object, outputs []string) {
	c.t.Helper()
	m, reply := c.receive(c.shell)
	if m.parentID != id {
		c.t.Fatalf("the reply is to %s, not %s", m.parentID, id)
	}
	for busy := false; ; {
		m, content := c.receive(c.iopub)
		switch {
		case m.parentID != id, m.kind == "execute_input":
		case content["execution_state"] == "busy":
			busy = true
		case !busy:
			c.t.Fatalf("%s came before busy", m.kind)
		case content["execution_state"] == "idle":
			return reply, outputs
		case m.kind == "stream":
			outputs = append(outputs, fmt.Sprint(content["name"], " ", content["text"]))
		case content["data"] != nil:
			outputs = append(outputs, fmt.Sprint(m.kind, " ", content["data"].(object)[display.Text]))
		default:
			outputs = append(outputs, m.kind)
		}
	}
}

func (c *client) request(kind string, content object) (reply object, outputs []string) {
	c.t.Helper()
	return c.finish(c.send(c.shell, kind+"_request", content))
}

// want checks a value by how it prints.
func want(t *testing.T, got any, printed string) {
	t.Helper()
	if fmt.Sprint(got) != printed {
		t.Errorf("got %.300v, want %s", got, printed)
	}
}
