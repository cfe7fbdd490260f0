package worker

import (
	"bytes"
	"context"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/testkit/opsample"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cluster/internal/link"
	"github.com/gonabla/gonabla/runtime/cluster/internal/wire"
	"github.com/gonabla/gonabla/runtime/status"
)

var security = link.Security{Token: "a token for tests alone"}

// A client speaks the protocol by hand, to say what the real one never would.
type client struct {
	*testing.T
	worker *Worker
	conn   *link.Conn
	id     uint64
	queue  *link.Stream
	leave  context.CancelFunc
}

func (c *client) must(err error) {
	if c.Helper(); err != nil {
		c.Fatal(err)
	}
}

func start(t *testing.T) *client {
	c := &client{T: t}
	var err error
	c.worker, err = Listen("localhost:0", security, 4<<20)
	c.must(err)
	go func() { _ = c.worker.Serve() }() // it ends with Close
	c.conn, err = security.Dial(c.worker.Address())
	c.must(err)
	t.Cleanup(func() {
		c.conn.Close()
		if c.worker.Close(); c.worker.memory.used.Load() != 0 {
			t.Errorf("%d bytes are still counted", c.worker.memory.used.Load())
		}
	})
	c.must(c.open(c.worker.incarnation, "CPU:0"))
	return c
}

// open leaves the queue for a new one.
func (c *client) open(incarnation uint64, device string) (err error) {
	if c.leave != nil {
		c.leave()
	}
	c.id++
	var request wire.Writer
	request.Uint(incarnation, c.id)
	request.Text("sender")
	request.Text(device)
	ctx, leave := context.WithCancel(c.Context())
	if c.queue, err = c.conn.Open(ctx, link.Queue, request); err == nil {
		_, err = c.queue.Receive()
	}
	c.leave = leave
	return err
}

// send sends commands, waits for them, and returns the first fault, or else what ended the queue.
func (c *client) send(commands wire.Writer) (failure error) {
	const call = math.MaxUint64
	var sync wire.Writer
	sync.Uint(wire.Sync, call)
	_, _ = c.queue.Send(commands), c.queue.Send(sync) // Receive has the reason for a failure
	for {
		r, err := c.queue.Receive()
		if err != nil {
			return err
		}
		for len(r) > 0 {
			reply, id := r.Uint(), uint64(0)
			if reply != wire.Failed {
				id = r.Uint()
			}
			switch reply {
			case wire.Elements:
				r.Elements(r.DType())
			case wire.Failed, wire.Finished:
				if fault := r.Fault(); fault != nil && failure == nil {
					failure = &fault.Err
				}
				if id == call {
					return failure
				}
			}
		}
	}
}

func (c *client) expect(err error, code status.Code, words string) {
	if c.Helper(); status.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		c.Errorf("got %v (%v), want %v with %q", status.CodeOf(err), err, code, words)
	}
}

func write(id uint64, dtype backend.DType, length, offset int, data any) (w wire.Writer) {
	w.Uint(wire.Write, id, uint64(dtype))
	w.Int(length)
	w.Int(offset)
	w.Elements(data, 0)
	return w
}

func floats(id uint64, shape ...int) wire.Operand {
	return wire.Operand{ID: id, View: backend.View{Spec: backend.Spec{DType: backend.Float32, Shape: shape}}}
}

func laidOut(o wire.Operand, offset int, strides ...int) wire.Operand {
	o.Offset, o.Strides = offset, strides
	return o
}

func run(op backend.Op, in []wire.Operand, out ...wire.Operand) (w wire.Writer) {
	w.Uint(wire.Run)
	w.Op(op)
	for _, operands := range [][]wire.Operand{in, out} {
		w.Uint(uint64(len(operands)))
		for _, o := range operands {
			w.Operand(o.ID, &o.View)
		}
	}
	return w
}

func TestBadCommandsAreRefused(t *testing.T) {
	c, neg := start(t), backend.NewOp("Neg")
	in := func(operands ...wire.Operand) []wire.Operand { return operands }
	x, y := floats(2, 2, 3), floats(4, 2, 3)
	doubles, literal := x, floats(0)
	doubles.DType, literal.Buffer = backend.Float64, new(backend.Literal)
	for _, test := range []struct {
		commands wire.Writer
		code     status.Code
		words    string
	}{
		{run(neg, in(laidOut(x, 1)), y), status.InvalidArgument, "within its buffer"},
		{run(neg, in(laidOut(x, -1)), y), status.InvalidArgument, "within its buffer"},
		{run(neg, in(laidOut(x, 0, 4, 1)), y), status.InvalidArgument, "within its buffer"},
		{run(neg, in(laidOut(x, 4, -3, -1)), y), status.InvalidArgument, "within its buffer"},
		{run(neg, in(laidOut(x, 0, 1)), y), status.InvalidArgument, "within its buffer"},
		{run(neg, in(laidOut(x, 0, 0, math.MinInt)), y), status.InvalidArgument, "within its buffer"},
		{run(neg, in(laidOut(x, 0, math.MaxInt, math.MaxInt)), y), status.InvalidArgument, "within its buffer"},
		{run(neg, in(floats(2, -2, -3)), y), status.InvalidArgument, "negative"},
		{run(neg, in(floats(2, 1<<32, 1<<32)), y), status.InvalidArgument, "too many elements"},
		{run(neg, in(floats(2, 0, 1<<40)), floats(4, 0, 1<<40)), status.ResourceExhausted, "memory limit"},
		{run(neg, in(doubles), y), status.InvalidArgument, "cannot be viewed as float64"},
		{run(neg, in(floats(6, 2, 3)), y), status.NotFound, "no buffer"},
		{run(neg, in(x, x), y), status.InvalidArgument, "takes 1 inputs"},
		{run(neg, in(x)), status.InvalidArgument, "has 1 outputs"},
		{run(neg, in(x), floats(4, 2)), status.InvalidArgument, "must be a dense float32[2 3]"},
		{run(neg, in(x), laidOut(y, 0, 1, 2)), status.InvalidArgument, "must be a dense"},
		{run(neg, in(x), x), status.InvalidArgument, "not a new buffer"},
		{run(backend.NewOp("MatMul"), in(x, x), y), status.InvalidArgument, "3 columns against 2 rows"},
		{run(backend.NewOp("Sum"), in(literal), floats(4)), status.InvalidArgument, "literals"},
		{run(backend.NewOp("Assign"), in(laidOut(x, 0, 1, 2), x)), status.InvalidArgument, "must be dense"},
		{run(backend.NewOp("Transfer", "CPU:1"), in(x), y), status.Unimplemented, "does not run"},
		{bytes.Replace(run(neg, in(x), y), []byte("Neg"), []byte("Nag"), 1), status.NotFound, "no such op"},
		{append(write(6, backend.Float32, 7, 0, make([]float32, 6)), run(neg, in(floats(6, 2, 3)), y)...), status.FailedPrecondition, "have been written"},
		{write(6, backend.Float32, 7, 1, make([]float32, 6)), status.InvalidArgument, "cannot write"},
		{write(2, backend.Float32, 6, 1, make([]float32, 6)), status.InvalidArgument, "cannot write"},
		{write(6, backend.Float32, 1<<21, 0, []float32{}), status.ResourceExhausted, "limit of 4 MiB"},
		{write(6, backend.Float32, -1, 0, []float32{}), status.InvalidArgument, "-1 elements"},
		{wire.Writer{99}, status.InvalidArgument, "no such command"},
		{wire.Writer{wire.Run, 200}, status.InvalidArgument, "cut short"},
		{make(wire.Writer, wire.MaxFrame+1), status.ResourceExhausted, "larger than max"},
	} {
		c.must(c.open(c.worker.incarnation, "CPU:0"))
		c.must(c.send(write(2, backend.Float32, 6, 0, make([]float32, 6))))
		c.expect(c.send(test.commands), test.code, test.words)
	}
	for _, device := range []string{"TPU:0", "Parallel(CPU:0,CPU:1)", "/job:worker/task:0", "auto"} {
		c.expect(c.open(c.worker.incarnation, device), status.NotFound, "no device")
	}
}

func TestRegisteredOpsAreNotRun(t *testing.T) {
	c := start(t)
	if backend.Lookup("UsersOwn") == nil {
		c.must(backend.Register(backend.Def{Name: "UsersOwn", Rule: func(*backend.Signature) { panic("the rule ran") },
			Kernel: func(*backend.Signature, []any, []any) error { panic("the kernel ran") }}))
	}
	c.expect(c.send(run(backend.NewOp("UsersOwn"), nil)), status.Unimplemented, "does not run")
}

func TestEveryMethodNeedsTheToken(t *testing.T) {
	c := start(t)
	stranger, err := new(link.Security).Dial(c.worker.Address())
	c.must(err)
	defer stranger.Close()
	for _, method := range []string{link.Watch, link.Queue, link.Cancel, link.Reach, link.Fetch} {
		c.expect(stranger.Call(t.Context(), method, nil), status.Unauthenticated, "token")
		c.expect(c.conn.Call(t.Context(), method, nil), status.InvalidArgument, "cut short")
	}
}

func TestReceivesAreMatchedByTheirKeys(t *testing.T) {
	sender, receiver := start(t), start(t)
	x := floats(2, 2)
	commands := write(2, backend.Float32, 2, 0, []float32{1, 2})
	commands.Uint(wire.Send, 1)
	commands.Text("receiver")
	commands.Operand(x.ID, &x.View)
	sender.must(sender.send(commands))
	receive := func(key wire.Key) error {
		receiver.must(receiver.open(receiver.worker.incarnation, "CPU:0"))
		var w wire.Writer
		w.Uint(wire.Receive)
		w.Key(key)
		w.Text(sender.worker.Address())
		w.Int(int(time.Minute))
		w.Operand(x.ID, &x.View)
		return receiver.send(w)
	}
	key := wire.Key{Incarnation: sender.worker.incarnation, Queue: sender.id, Sender: "sender", Receiver: "receiver", Tensor: 1}
	for words, change := range map[string]func(*wire.Key){
		"has restarted":         func(k *wire.Key) { k.Incarnation++ },
		"has left":              func(k *wire.Key) { k.Queue++ },
		"not another":           func(k *wire.Key) { k.Sender = "another" },
		"no tensor 1 for third": func(k *wire.Key) { k.Receiver = "third" },
	} {
		wrong := key
		change(&wrong)
		receiver.expect(receive(wrong), status.Aborted, words)
	}
	receiver.must(receive(key))
	got, q := make([]float32, 2), receiver.worker.queue(receiver.id)
	if receiver.must(q.device.Read(got, q.buffers[x.ID].span(0, 2), q)); !slices.Equal(got, []float32{1, 2}) {
		t.Errorf("%v arrived", got)
	}
	receiver.expect(receive(key), status.Aborted, "no tensor 1")
	sender.expect(sender.open(key.Incarnation+1, "CPU:0"), status.Aborted, "has restarted")
}

// Each op's sample is sent whole, and then with a few bytes of the op or its operands changed.
func TestMangledOpsHarmNothing(t *testing.T) {
	c, random, rounds := start(t), rand.New(rand.NewPCG(1, 2)), 5
	if testing.Short() {
		rounds = 2
	}
	for _, def := range backend.Defs() {
		if def.Kernel != nil || def.Elementwise() != 0 && !slices.Contains([]string{"Cast", "Add", "Where"}, def.Name) { // which stand for the rest
			continue
		}
		for _, sample := range opsample.For(def) {
			call, ok := sample.With(backend.Float32)
			if !ok || !Runs(call.Op, call.In) {
				continue
			}
			s := backend.Signature{Op: call.Op, In: call.In}
			s.Infer()
			var setup wire.Writer
			var operands []wire.Operand
			for i, spec := range slices.Concat(s.In, s.Out) {
				operands = append(operands, wire.Operand{ID: uint64(2 + 2*i), View: backend.View{Spec: spec}})
				if setup.Uint(wire.Free, operands[i].ID); i < len(s.In) {
					setup = append(setup, write(operands[i].ID, spec.DType, reflect.ValueOf(call.Data[i]).Len(), 0, call.Data[i])...)
				}
			}
			whole := run(call.Op, operands[:len(s.In)], operands[len(s.In):]...)
			for round := range rounds {
				mangled := slices.Clone(whole)
				for range min(round, 1+round%3) {
					at := random.IntN(len(mangled))
					mangled[at] = []byte{0, 1, 2, 0x7e, mangled[at] + 2, mangled[at] - 2, byte(random.Uint32())}[random.IntN(7)]
				}
				err := c.send(slices.Concat(setup, mangled))
				if code := status.CodeOf(err); code == status.Internal || round == 0 && err != nil {
					t.Errorf("%v as %q: %v", call.Op, mangled, err)
				}
				if err != nil || round == rounds-1 {
					c.must(c.open(c.worker.incarnation, "CPU:0"))
				}
			}
		}
	}
}
