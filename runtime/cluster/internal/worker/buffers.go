package worker

import (
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cluster/internal/wire"
	"github.com/gonabla/gonabla/runtime/status"
)

// What a buffer costs besides its elements, and what the record of a failed one may.
const bufferOverhead, faultOverhead = 192, 1024

// A buffer is device memory. If the op that should have filled it failed, it is poisoned: it holds that
// fault instead, and passes it on to whatever is computed from it.
type buffer struct {
	memory backend.Buffer
	fault  *wire.Fault
	dtype  backend.DType
	// No element can be read until all are filled, so no client sees what another left behind.
	length, filled int
	longest        int // of its strings
	charged        int // to the worker's budget
	refs           int // a reference count, of the IDs that name it
}

func (b *buffer) span(offset, n int) backend.View {
	return backend.View{Spec: backend.Spec{DType: b.dtype, Shape: backend.Shape{n}}, Buffer: b.memory, Offset: offset}
}

func (q *queue) table(id uint64) map[uint64]*buffer {
	if id&1 == 1 {
		return q.slots
	}
	return q.buffers
}

// allocate returns a buffer that has no number yet.
func (q *queue) allocate(dtype backend.DType, n int) *buffer {
	if n < 0 || n > 1<<56 {
		fail(status.InvalidArgument, "a buffer cannot have %d elements", n)
	}
	b := &buffer{dtype: dtype, length: n, charged: n*dtype.Size() + bufferOverhead, refs: 1}
	q.worker.memory.charge(b.charged, 0)
	var err error
	if b.memory, err = q.device.Alloc(dtype, n); err != nil {
		q.worker.memory.refund(b.charged)
		must(err)
	}
	return b
}

// create makes an output's buffer, and returns its view.
func (q *queue) create(id uint64, spec backend.Spec) backend.View {
	if q.table(id)[id] != nil {
		fail(status.InvalidArgument, "two outputs are the same buffer")
	}
	b := q.allocate(spec.DType, spec.Shape.Size())
	q.table(id)[id] = b
	return backend.View{Spec: spec, Buffer: b.memory}
}

func (q *queue) release(b *buffer) {
	if b.refs--; b.refs == 0 {
		if b.fault == nil {
			q.device.Backend.Free(b.memory)
		}
		q.worker.memory.refund(b.charged)
	}
}

func (q *queue) free(id uint64) {
	table := q.table(id)
	if b := table[id]; b != nil {
		delete(table, id)
		q.release(b)
	}
}

func (q *queue) poisoned(fault *wire.Fault) *buffer {
	q.worker.memory.charge(faultOverhead, reserve)
	return &buffer{fault: fault, charged: faultOverhead, refs: 1}
}

func (q *queue) poison(id uint64, fault *wire.Fault) {
	q.free(id)
	q.table(id)[id] = q.poisoned(fault)
}

// checkSpec refuses a shape that no tensor has, and one that would not fit the
// worker if it were dense and no axis were empty: kernels size their work by it.
func (q *queue) checkSpec(spec backend.Spec) {
	q.check.Op, q.check.In = identityOp, append(q.check.In[:0], spec)
	q.check.Infer()
	bytes := spec.DType.Size()
	for _, n := range spec.Shape {
		bytes *= max(n, 1)
	}
	if bytes > q.worker.memory.limit {
		fail(status.ResourceExhausted, "%v is larger than the worker's memory limit of %d MiB", spec, q.worker.memory.limit>>20)
	}
}

// resolve returns an operand as a view that lies within its buffer. A literal has no buffer.
func (q *queue) resolve(o wire.Operand) (backend.View, *buffer) {
	q.checkSpec(o.Spec)
	if o.ID == 0 {
		if o.DType == backend.String {
			fail(status.InvalidArgument, "a string cannot be a literal")
		}
		if literal := o.Buffer.(*backend.Literal); o.DType == backend.Bool {
			literal[0] = min(literal[0]&0xff, 1)
		}
		return within(o.View, 1), nil
	}
	b := q.table(o.ID)[o.ID]
	switch {
	case b == nil:
		fail(status.NotFound, "there is no buffer %d", o.ID)
	case b.fault != nil:
		panic(inherited{b.fault})
	case b.dtype != o.DType:
		fail(status.InvalidArgument, "a buffer of %v cannot be viewed as %v", b.dtype, o.DType)
	case b.filled < b.length:
		fail(status.FailedPrecondition, "only %d of a buffer's %d elements have been written", b.filled, b.length)
	}
	o.Buffer = b.memory
	return within(o.View, b.length), b
}

// within refuses a view of a valid shape that reaches outside a buffer of a
// length, and returns any other in the form that kernels count on.
func within(v backend.View, length int) backend.View {
	if v.Shape.Size() == 0 {
		return v.Restride(v.Shape, nil)
	}
	ok := v.Offset >= 0 && v.Offset < length && (v.Strides == nil || len(v.Strides) == len(v.Shape))
	before, after := v.Offset, length-1-v.Offset // the room on each side
	if v.Strides == nil {
		after -= v.Shape.Size() - 1
	}
	for i := 0; ok && i < len(v.Strides); i++ {
		switch steps, stride := v.Shape[i]-1, v.Strides[i]; {
		case steps == 0:
		case stride >= 0:
			ok, after = stride <= after/steps, after-stride*steps
		default:
			ok, before = stride >= -(before/steps), before+stride*steps
		}
	}
	if !ok || after < 0 {
		fail(status.InvalidArgument, "a view of shape %v, strides %v and offset %d does not lie within its buffer of %d elements", v.Shape, v.Strides, v.Offset, length)
	}
	if v.Strides == nil {
		return v
	}
	return v.Restride(v.Shape, v.Strides)
}

func (q *queue) write(r *wire.Reader) {
	id, dtype, length, offset := r.Uint(), r.DType(), r.Int(), r.Int()
	data, n := r.Elements(dtype)
	wire.Require(id != 0 && id&1 == 0, "only a buffer can be written")
	b := q.buffers[id]
	if b != nil && b.fault != nil {
		return
	}
	fault := q.attempt("To", func() {
		if b == nil {
			b = q.allocate(dtype, length)
			q.buffers[id] = b
		}
		q.fill(b, dtype, offset, data, n)
	})
	if fault != nil {
		q.poison(id, fault)
		q.notifyFault(fault)
	}
}

// fill writes n elements, which must leave no gap before them.
func (q *queue) fill(b *buffer, dtype backend.DType, offset int, data any, n int) {
	if dtype != b.dtype || offset < 0 || offset > b.filled || n > b.length-offset {
		fail(status.InvalidArgument, "cannot write %d elements of %v at %d into a buffer of %d of %v, of which %d are filled",
			n, dtype, offset, b.length, b.dtype, b.filled)
	}
	if texts, ok := data.([]string); ok {
		q.chargeText(b, texts)
	}
	must(q.device.Write(b.span(offset, n), data))
	b.filled = max(b.filled, offset+n)
}

// chargeText counts the bytes of strings, which lie outside their buffer.
func (q *queue) chargeText(b *buffer, texts []string) {
	bytes := 0
	for _, text := range texts {
		bytes, b.longest = bytes+len(text), max(b.longest, len(text))
	}
	q.worker.memory.charge(bytes, 0)
	b.charged += bytes
}

// recountText charges a buffer afresh for the strings that an op has put in it.
func (q *queue) recountText(b *buffer) {
	if b.dtype != backend.String {
		return
	}
	texts, bare := make([]string, b.length), b.length*b.dtype.Size()+bufferOverhead
	must(q.device.Backend.Read(texts, b.span(0, b.length), untilDisconnect{q}))
	q.worker.memory.refund(b.charged - bare)
	b.charged, b.longest = bare, 0
	q.chargeText(b, texts)
}

var castDef, identityOp = backend.Lookup("Cast"), backend.NewOp("Identity")

// clone returns a dense copy of a view, in a buffer that has no number yet.
func (q *queue) clone(view backend.View) (copied *buffer) {
	b := q.allocate(view.DType, view.Shape.Size())
	defer func() {
		if copied == nil {
			q.release(b)
		}
	}()
	out := backend.View{Spec: view.Spec, Buffer: b.memory}
	must(q.device.Backend.Run(&backend.Launch{Op: castDef.In(view.DType), In: []backend.View{view}, Out: []backend.View{out}, Cancel: untilDisconnect{q}}))
	b.filled = b.length
	q.recountText(b)
	return b
}

func (q *queue) read(call uint64, source wire.Operand) {
	view, b := q.resolve(source)
	if view.Strides != nil || b == nil {
		b = q.clone(view)
		defer q.release(b)
		view.Offset = 0
	}
	q.streamElements(b, view.Offset, view.Shape.Size(), call, &q.replies, q.flush)
}

// streamElements appends n elements of a buffer to a frame, as replies to a call, and has the frame sent whenever it is full.
func (q *queue) streamElements(b *buffer, offset, n int, call uint64, frame *wire.Writer, send func()) {
	for end := offset + n; offset < end; {
		part := b.span(offset, min(end-offset, wire.Chunk/b.dtype.Size()))
		if b.dtype == backend.String { // as many as are sure to fit
			part.Shape[0] = min(end-offset, max(1, wire.Chunk/(b.longest+b.dtype.Size())))
		}
		q.appendElements(frame, call, part)
		if offset += part.Shape[0]; offset < end {
			send()
		}
	}
}

// appendElements appends a whole reply, or nothing.
func (q *queue) appendElements(frame *wire.Writer, call uint64, part backend.View) {
	reply := *frame
	reply.Uint(wire.Elements, call, uint64(part.DType))
	if part.DType != backend.String {
		must(q.device.Backend.Read(reply.Room(part.DType, part.Shape[0]), part, untilDisconnect{q}))
	} else {
		texts := make([]string, part.Shape[0])
		must(q.device.Backend.Read(texts, part, untilDisconnect{q}))
		if len(texts[0]) > wire.MaxCommand {
			fail(status.ResourceExhausted, "a string of %d bytes is longer than the %d MiB that can be sent", len(texts[0]), wire.MaxCommand>>20)
		}
		reply.Elements(texts, 0)
	}
	*frame = reply
}
