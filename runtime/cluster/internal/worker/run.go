package worker

import (
	"bytes"
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cluster/internal/wire"
	"github.com/gonabla/gonabla/runtime/status"
)

// maxSteps bounds a fused program, whose plan and tiles grow with it.
const maxSteps = 256

// Runs reports whether a worker runs an op. It runs the built-in kernels, and never a user's code.
func Runs(op backend.Op, in []backend.Spec) bool {
	def := op.Def()
	if def.Elementwise() != 0 {
		return true
	}
	if program, fused := op.Program(); fused {
		isText := func(spec backend.Spec) bool { return spec.DType == backend.String }
		if len(program.Steps)+len(in) > maxSteps || slices.ContainsFunc(in, isText) {
			return false
		}
	}
	return len(in) <= wire.MaxList && def.Kernel == nil && def.View == nil && devices.Host.Supports(op, in)
}

// decodeOp remembers recent ops, since a backend prepares a fused program once for each copy of it.
func (q *queue) decodeOp(encoded []byte) (backend.Op, error) {
	const most = 256 << 10
	if op, ok := q.ops[string(encoded)]; ok {
		return op, nil
	}
	op, err := wire.DecodeOp(encoded)
	if err == nil && len(encoded) < most {
		if q.opBytes += len(encoded); q.opBytes > most {
			clear(q.ops)
			q.opBytes = len(encoded)
		}
		q.ops[string(encoded)] = op
	}
	return op, err
}

func (q *queue) run(r *wire.Reader) {
	op, err := q.decodeOp(r.Bytes())
	q.in, q.out = r.Operands(q.in[:0]), r.Operands(q.out[:0])
	if err != nil {
		q.produce("", false, q.out, func() { must(err) })
		return
	}
	q.produce(op.Name(), op.Def().Writes != nil, q.out, func() { q.launchOp(op) })
}

// launchOp checks an op and its operands against the op table, and runs it.
func (q *queue) launchOp(op backend.Op) {
	def, l, s := op.Def(), &q.launch, &q.signature
	l.Op, l.In, l.Out, l.Cancel = op, l.In[:0], l.Out[:0], q
	defer func() { // or they would keep freed strings alive
		clear(l.In)
		clear(l.Out)
	}()
	s.Op, s.In = op, s.In[:0]
	pointwise := def.Elementwise() != 0 || def.Name == "Fused"
	scratch, longest := 0, 0
	for _, operand := range q.in {
		view, b := q.resolve(operand)
		switch {
		case b == nil && !pointwise:
			fail(status.InvalidArgument, "only elementwise ops take literals")
		case b != nil:
			longest += b.longest
		}
		if view.Strides != nil && !pointwise { // the kernel may make it dense
			scratch = min(scratch+view.Shape.Size()*view.DType.Size(), 1<<60)
		}
		l.In, s.In = append(l.In, view), append(s.In, view.Spec)
	}
	if !Runs(op, s.In) {
		fail(status.Unimplemented, "a worker does not run this op")
	}
	s.Infer()
	q.checkOutputs(s.Out)
	writes := 0
	if def.Writes != nil {
		writes, l.Cancel = def.Writes(len(l.In)), (*scope.Task)(nil)
		if slices.ContainsFunc(l.In[:writes], func(v backend.View) bool { return v.Strides != nil }) {
			fail(status.InvalidArgument, "a variable must be dense")
		}
		if q.fault != nil {
			panic(inherited{q.fault})
		}
	} else if q.Cancelled() {
		fail(status.Cancelled, "interrupted")
	}
	if def.Name == "Add" && longest > 0 { // the one op that makes new strings
		scratch = min(s.Out[0].Shape.Size(), (1<<60)/longest) * longest
	}
	for i, spec := range s.Out {
		l.Out = append(l.Out, q.create(q.out[i].ID, spec))
	}
	q.withScratch(scratch, func() {
		if q.device.Supports(op, s.In) {
			must(q.device.Backend.Run(l))
		} else {
			devices.FallBack(q.device, l, writes)
		}
	})
	for _, operands := range [][]wire.Operand{q.out, q.in[:writes]} {
		for _, o := range operands {
			b := q.table(o.ID)[o.ID]
			b.filled = b.length
			q.recountText(b)
		}
	}
}

func (q *queue) withScratch(bytes int, f func()) {
	if bytes > 0 {
		q.worker.memory.charge(bytes, 0)
		defer q.worker.memory.refund(bytes)
	}
	f()
}

// checkOutputs refuses outputs that are not dense, and as the shape rule says.
func (q *queue) checkOutputs(specs []backend.Spec) {
	if len(q.out) != len(specs) {
		fail(status.InvalidArgument, "has %d outputs, not %d", len(specs), len(q.out))
	}
	for i, spec := range specs {
		q.checkOutput(q.out[i], spec)
	}
}

func (q *queue) checkOutput(out wire.Operand, spec backend.Spec) {
	if out.DType != spec.DType || !out.Shape.Equal(spec.Shape) || out.Strides != nil || out.Offset != 0 {
		fail(status.InvalidArgument, "an output must be a dense %v, not %v with strides %v and offset %d", spec, out.Spec, out.Strides, out.Offset)
	}
	q.checkSpec(spec)
}

// A script is a compiled function's part for this device: Run and Free commands
// on slots, followed by the results. Each replay checks them as it would any others.
type script struct{ commands, results wire.Reader }

func (s *script) size() int { return len(s.commands) + len(s.results) + bufferOverhead }

func (q *queue) record(r *wire.Reader) {
	id, s := r.Uint(), &script{bytes.Clone(r.Bytes()), bytes.Clone(r.Bytes())}
	q.freeScript(id)
	q.worker.memory.charge(s.size(), reserve)
	q.scripts[id] = s
}

func (q *queue) freeScript(id uint64) {
	if s := q.scripts[id]; s != nil {
		delete(q.scripts, id)
		q.worker.memory.refund(s.size())
	}
}

func (q *queue) replay(r *wire.Reader) {
	s, arguments, outputs := q.scripts[r.Uint()], r.Operands(nil), r.Operands(nil)
	wire.Require(s != nil, "there is no such script")
	for i, argument := range arguments {
		q.bind(wire.Operand{ID: wire.Slot(i), View: backend.View{Spec: argument.Spec}}, argument, true)
	}
	for commands := s.commands; len(commands) > 0 && !q.ended.Load(); {
		if command := commands.Uint(); command == wire.Run {
			q.run(&commands)
		} else {
			wire.Require(command == wire.Free, "a script holds only ops")
			q.free(commands.Uint())
		}
	}
	encoded := s.results
	results := encoded.Operands(nil)
	wire.Require(len(results) == len(outputs), "a script has another number of results")
	for i, result := range results {
		// A buffer that only a slot refers to can be handed over. Any other may be a variable, and change.
		b := q.slots[result.ID]
		q.bind(outputs[i], result, b != nil && b.refs == 1)
	}
	for id := range q.slots {
		q.free(id)
	}
}

// bind gives a new number to a view's elements: to their buffer if they are all of it and may be shared, or else to a copy.
func (q *queue) bind(to, from wire.Operand, share bool) {
	q.produce("Compile", false, []wire.Operand{to}, func() {
		view, b := q.resolve(from)
		q.checkOutput(to, view.Spec)
		if share && b != nil && view.Strides == nil && view.Shape.Size() == b.length {
			b.refs++
		} else {
			b = q.clone(view)
		}
		q.table(to.ID)[to.ID] = b
	})
}
