package kernel

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"sync"
	"time"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/control"
	"github.com/gonabla/gonabla/internal/system/stdio"
	"github.com/gonabla/gonabla/kernel/internal/widgets"
	"github.com/gonabla/gonabla/kernel/internal/zmtp"
	"github.com/gonabla/gonabla/kernel/interp"
)

const (
	// subscriberWait is how long the first request waits for a client to join
	// iopub. Its sockets connect in any order, and it would miss the output.
	subscriberWait = 500 * time.Millisecond
	// shutdownWait is how long a cell has to end when the kernel does.
	shutdownWait = time.Second
)

// An engine is what the kernel needs of an interp.Engine.
type engine interface {
	Execute(ctx context.Context, number int, source string) interp.Result
	ExecuteBeside(ctx context.Context, number int, source string, area display.Area) interp.Result
	Complete(source string, offset int) interp.Completion
	Inspect(source string, offset int) display.Bundle
	Debug(request []byte, emit func(event object)) object
}

type kernel struct {
	sockets
	engine  engine
	codec   *codec
	log     *log.Logger
	capture *stdio.Capture
	input   *stdio.Input

	ctx      context.Context
	shutdown context.CancelFunc
	answers  chan *message // from the stdin channel

	main, help *shell
	widgets    *widgets.Manager
	joined     sync.Once
	debugging  sync.Mutex // held for a debug_request, since each client has a control channel

	mu        sync.Mutex
	subshells map[string]*shell
}

// Serve runs a kernel on the channels that Jupyter's connection file names. It
// returns when a client shuts it down, ctx is done, or the Jupyter that started
// it has gone. Until then it owns the process's standard files and SIGINT.
func Serve(ctx context.Context, connectionFile string) error {
	c, err := readConnection(connectionFile)
	if err != nil {
		return err
	}
	return serve(ctx, c, func() engine { return interp.New() }, os.Stderr)
}

func serve(ctx context.Context, c connection, newEngine func() engine, logs io.Writer) (err error) {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)

	k := &kernel{
		codec:     newCodec(c),
		log:       log.New(logs, "gonabla kernel: ", log.LstdFlags),
		answers:   make(chan *message, 16),
		widgets:   widgets.NewManager(),
		subshells: map[string]*shell{},
	}
	k.ctx, k.shutdown = context.WithCancel(ctx)
	defer k.shutdown()
	if k.sockets, err = c.listen(k.log); err != nil {
		return err
	}
	defer k.close()
	k.main, k.help = k.newShell(), k.newShell()
	if k.capture, err = stdio.CaptureOutput(k.stream); err != nil {
		return err
	}
	defer k.capture.Close()
	if k.input, err = stdio.CaptureInput(); err != nil {
		return err
	}
	defer display.SetSink(display.SetSink(k.main))
	control.SetView(k.viewPanel)
	defer control.SetView(nil)

	k.engine = newEngine()
	k.accept()
	go watchParent(k.ctx, k.shutdown)
	go k.widgets.Follow(k.ctx, k.commSender(nil))
	go k.help.serve()
	idle := make(chan struct{})
	go func() {
		defer close(idle)
		defer k.input.Close()
		k.main.serve()
	}()
	for k.ctx.Err() == nil {
		select {
		case <-interrupts:
			k.interrupt()
		case <-k.ctx.Done():
		}
	}
	select {
	case <-idle:
	case <-time.After(shutdownWait):
	}
	return nil
}

func (k *kernel) accept() {
	go k.iopub.Serve(func(*zmtp.Peer, [][]byte) {})
	go k.heartbeat.Serve((*zmtp.Peer).Send)
	go k.control.Serve(k.verified(func(m *message) { k.handle(m, controlHandlers) }))
	go k.shell.Serve(k.verified(k.route))
	go k.stdin.Serve(k.verified(func(m *message) {
		select {
		case k.answers <- m:
		default: // nothing asked for so many
		}
	}))
}

// verified passes on the messages that are well formed and rightly signed.
func (k *kernel) verified(handle func(*message)) zmtp.Handler {
	return func(from *zmtp.Peer, frames [][]byte) {
		m, err := k.codec.decode(frames)
		if err != nil {
			k.log.Printf("dropped a message: %v", err)
			return
		}
		m.from = from
		handle(m)
	}
}

// awaitSubscriber holds back the first requests until a client has joined iopub.
func (k *kernel) awaitSubscriber() {
	k.joined.Do(func() {
		select {
		case <-k.iopub.Joined():
		case <-time.After(subscriberWait):
		}
	})
}

// A handler returns the content of its request's reply, or nil if none is due.
type handler func(k *kernel, m *message) (object, error)

var controlHandlers = map[string]handler{
	"kernel_info_request":     (*kernel).info,
	"interrupt_request":       (*kernel).interruptRequest,
	"create_subshell_request": (*kernel).createSubshell,
	"delete_subshell_request": (*kernel).deleteSubshell,
	"list_subshell_request":   (*kernel).listSubshells,
	"debug_request":           (*kernel).debug,
	"shutdown_request":        (*kernel).shutdownRequest,
}

var shellHandlers = map[string]handler{
	"kernel_info_request": (*kernel).info,
	"execute_request":     (*kernel).execute,
	"is_complete_request": (*kernel).isComplete,
	"complete_request":    (*kernel).complete,
	"inspect_request":     (*kernel).inspect,
	"history_request":     (*kernel).historyRequest,
	"comm_info_request":   (*kernel).commInfo,
	"comm_open":           (*kernel).commOpen,
	"comm_msg":            (*kernel).commMsg,
	"comm_close":          (*kernel).commClose,
	"shutdown_request":    (*kernel).shutdownRequest, // where older clients send it
}

func (k *kernel) handle(m *message, handlers map[string]handler) {
	if m.kind == "shutdown_request" {
		defer k.shutdown()
	}
	k.busy(m)
	defer k.idle(m)

	content, err := k.call(handlers[m.kind], m)
	if err != nil {
		k.log.Printf("%s: %v", m.kind, err)
		content = object{"status": "error", "ename": "RequestError", "evalue": err.Error(), "traceback": []string{err.Error()}}
	}
	name, isRequest := strings.CutSuffix(m.kind, "_request")
	if content == nil || !isRequest {
		return
	}
	if content["status"] == nil {
		content["status"] = "ok"
	}
	if name == "execute" && m.shell != nil && !m.aborted { // clients would show the count as the skipped cell's own
		content["execution_count"] = m.shell.count
	}
	frames, _ := k.codec.encode(m.route, name+"_reply", m, content)
	m.from.Reply(frames)
}

// call runs a handler. A fault in one must not cost the user their variables.
func (k *kernel) call(h handler, m *message) (content object, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	if h == nil {
		k.log.Printf("ignored a message of the type %q", m.kind)
		return nil, nil
	}
	return h(k, m)
}

// publish sends a message on iopub.
func (k *kernel) publish(kind string, parent *message, content object) {
	frames, _ := k.codec.encode([][]byte{[]byte(kind)}, kind, parent, content)
	k.iopub.Publish(frames)
}
