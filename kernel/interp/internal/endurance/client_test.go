package endurance

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"
)

const (
	key       = "endurance"
	delimiter = "<IDS|MSG>"
	// patience is how long anything may take before the kernel counts as hung.
	patience = 90 * time.Second
	// keptOutput is how much of a cell's output the client keeps.
	keptOutput = 1 << 16
)

// The channels, by their ports.
const (
	shell = iota + 1
	control
	stdin
	iopub
	heartbeat
)

type object = map[string]any

// A message is one from the kernel.
type message struct {
	kind, parent string
	content      struct {
		Status, Ename, Evalue, Text string
		State                       string `json:"execution_state"`
		Data                        map[string]any
	}
}

// A link is a connection, and the messages that have come on it.
type link struct {
	*zmq4.Conn
	raw      net.Conn
	messages chan message
}

// A client has started a kernel in the working folder, and talks to it over ipc.
type client struct {
	*testing.T
	kernel *exec.Cmd
	exited chan struct{}
	links  map[int]*link
	sent   int
	last   string // what the kernel was last asked, for a failure's report
}

func startKernel(t *testing.T) *client {
	program, err := os.Executable()
	c := &client{T: t, exited: make(chan struct{}), links: map[int]*link{}}
	c.check(err)
	folder := t.TempDir()
	t.Chdir(folder) // a socket's path must be short
	c.check(os.WriteFile("kernel.json", c.marshal(object{
		"transport": "ipc", "ip": "k", "key": key,
		"shell_port": shell, "control_port": control, "stdin_port": stdin, "iopub_port": iopub, "hb_port": heartbeat,
	}), 0o600))
	logs, err := os.Create("kernel.log")
	c.check(err)
	defer logs.Close()

	c.kernel = exec.Command(program)
	c.kernel.Env = append(os.Environ(), kernelVariable+"=kernel.json", "PATH=", "HOME="+folder, "TMPDIR="+folder, "JPY_PARENT_PID="+strconv.Itoa(os.Getpid()))
	c.kernel.Stdout, c.kernel.Stderr = logs, logs
	c.check(c.kernel.Start())
	go func() {
		defer close(c.exited)
		_ = c.kernel.Wait() // the log says why
	}()
	t.Cleanup(func() {
		_ = c.kernel.Process.Kill() // fails if it has ended
		<-c.exited
		for _, l := range c.links {
			l.close()
		}
	})
	c.reconnect(shell, control, stdin, iopub)
	return c
}

func (c *client) check(err error) {
	c.Helper()
	if err != nil {
		c.fail(err.Error())
	}
}

func (c *client) fail(what string) {
	c.Helper()
	logs, _ := os.ReadFile("kernel.log")
	text := string(logs)
	if crash := max(strings.Index(text, "fatal error:"), strings.Index(text, "panic:"), strings.Index(text, "SIGQUIT")); crash >= 0 {
		text = text[crash:]
	} else {
		text = text[max(len(text)-1000, 0):]
	}
	c.Fatalf("%s, after:\n%.500s\nThe kernel's log:\n%.5000s", what, c.last, text)
}

func (c *client) marshal(value any) []byte {
	data, err := json.Marshal(value)
	c.check(err)
	return data
}

func (c *client) dial(port int) net.Conn {
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		conn, err := net.Dial("unix", fmt.Sprint("k-", port))
		if err == nil {
			return conn
		}
		if time.Since(start) > patience {
			c.check(err)
		}
	}
}

func (c *client) open(port int, identity string) *link {
	kind := zmq4.Dealer
	if port == iopub {
		kind = zmq4.Sub
	}
	l := &link{raw: c.dial(port), messages: make(chan message, 64)}
	var err error
	l.Conn, err = zmq4.Open(l.raw, null.Security(), kind, zmq4.SocketIdentity(identity), false, nil)
	c.check(err)
	go l.read()
	return l
}

func (l *link) read() {
	defer close(l.messages)
	for {
		raw, err := l.RecvMsg()
		if err != nil {
			return
		}
		parts := raw.Frames[len(raw.Frames)-4:]
		var m message
		var header, parent struct {
			ID   string `json:"msg_id"`
			Kind string `json:"msg_type"`
		}
		if json.Unmarshal(parts[0], &header) != nil || json.Unmarshal(parts[1], &parent) != nil || json.Unmarshal(parts[3], &m.content) != nil {
			return
		}
		m.kind, m.parent = header.Kind, parent.ID
		l.messages <- m
	}
}

func (l *link) close() {
	l.raw.Close()
	for open := true; open; { // lets the reader end
		_, open = <-l.messages
	}
}

// reconnect replaces connections under the same identity, and returns once iopub
// is heard again.
func (c *client) reconnect(ports ...int) {
	for _, port := range ports {
		if old := c.links[port]; old != nil {
			old.close()
		}
		c.links[port] = c.open(port, "client")
	}
	for start := time.Now(); time.Since(start) < patience; {
		id := c.send(control, "kernel_info_request", object{})
		c.await(control, id)
		for silence := time.After(50 * time.Millisecond); silence != nil; {
			select {
			case m := <-c.links[iopub].messages:
				if m.parent == id {
					return
				}
			case <-silence:
				silence = nil
			}
		}
	}
	c.fail("iopub is silent")
}

func signed(parts ...[]byte) [][]byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(slices.Concat(parts...))
	return append([][]byte{[]byte(delimiter), hex.AppendEncode(nil, mac.Sum(nil))}, parts...)
}

func (c *client) encode(kind string, content []byte) (frames [][]byte, id string) {
	c.sent++
	id = strconv.Itoa(c.sent)
	return signed(c.marshal(object{"msg_id": id, "msg_type": kind}), []byte("{}"), []byte("{}"), content), id
}

func (c *client) sendFrames(port int, frames [][]byte) {
	c.check(c.links[port].SendMsg(zmq4.NewMsgFrom(frames...)))
}

func (c *client) send(port int, kind string, content object) (id string) {
	frames, id := c.encode(kind, c.marshal(content))
	c.sendFrames(port, frames)
	return id
}

// await returns the next message on a channel that follows from a request.
func (c *client) await(port int, id string) message {
	for {
		select {
		case m, open := <-c.links[port].messages:
			if !open {
				c.fail("the kernel closed a connection")
			}
			if m.parent == id {
				return m
			}
		case <-time.After(patience):
			c.fail("no reply came")
		}
	}
}

// An outcome is a request's reply, and the start of what it printed and showed.
type outcome struct {
	message
	output string
}

func (o outcome) String() string {
	return fmt.Sprintf("%s %s: %s\n%s", o.content.Status, o.content.Ename, o.content.Evalue, o.output)
}

// finish follows a shell request until its reply and its idle have come. If the
// kernel is busy with it for longer than limit, it calls stop.
func (c *client) finish(id string, limit time.Duration, stop func()) (o outcome) {
	var overdue <-chan time.Time
	hung := time.After(patience)
	for idle := false; !idle || o.parent != id; {
		var m message
		open := true
		select {
		case m, open = <-c.links[shell].messages:
			if m.parent == id {
				o.message = m
			}
		case m, open = <-c.links[iopub].messages:
			switch {
			case m.parent != id:
			case m.content.State == "busy" && stop != nil:
				overdue = time.After(limit)
			case m.content.State == "idle":
				idle = true
			case len(o.output) < keptOutput:
				text, _ := m.content.Data["text/plain"].(string)
				o.output += m.content.Text + text
			}
		case _, open = <-c.links[stdin].messages:
			c.send(stdin, "input_reply", object{"value": "typed"})
		case <-overdue:
			stop()
		case <-hung:
			if c.kernel.Process.Signal(syscall.SIGQUIT) == nil { // for its stacks
				<-c.exited
			}
			c.fail("the kernel hangs")
		}
		if !open {
			c.fail("the kernel closed a connection")
		}
	}
	return o
}

func (c *client) interrupt() { c.await(control, c.send(control, "interrupt_request", object{})) }

func (c *client) submit(code string) (id string) {
	c.last = code
	return c.send(shell, "execute_request", object{"code": code, "allow_stdin": true, "stop_on_error": false})
}

// run runs a cell that must succeed, and returns its output.
func (c *client) run(code string) string {
	c.Helper()
	o := c.finish(c.submit(code), 0, nil)
	if o.content.Status != "ok" {
		c.fail(o.String())
	}
	return o.output
}
