package remote

import (
	"runtime"
	"slices"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cluster/internal/wire"
	"github.com/gonabla/gonabla/runtime/status"
)

// A recording stands for a script that the worker keeps, so that a replay is one short command.
type recording struct {
	device  *Device
	queue   *queue
	id      uint64
	ops     int
	updates bool
	held    []backend.View // which must not be freed
	cleanup runtime.Cleanup
}

// Record implements [backend.Recorder].
func (d *Device) Record(script *backend.Script) (backend.Recording, error) {
	if max(len(script.Arguments), len(script.Results)) > wire.MaxList {
		return nil, status.Errorf(status.ResourceExhausted, "", "a script may have %d arguments and results at most", wire.MaxList)
	}
	r := &recording{device: d, ops: len(script.Launches)}
	commands, results := r.encode(script)
	cancel := scope.Current().Task
	q, err := d.queueOf(cancel, r.held)
	if err == nil {
		err = q.lockWithRoom(cancel)
	}
	if err != nil {
		return nil, err
	}
	r.queue, r.id = q, q.lastID.Add(1)
	start := len(q.pending)
	q.pending.Uint(wire.Record, r.id)
	q.pending.Bytes(commands)
	q.pending.Bytes(results)
	if err := q.unlockAndSend(start); err != nil {
		return nil, err
	}
	r.cleanup = runtime.AddCleanup(r, func(id uint64) { q.postRelease(wire.FreeScript, id) }, r.id)
	return r, nil
}

// encode numbers the slots, and frees each after its last use.
func (r *recording) encode(script *backend.Script) (commands, results wire.Writer) {
	slots, lastUse := map[*backend.Slot]uint64{}, map[*backend.Slot]int{}
	note := func(views []backend.View, launch int) {
		for _, view := range views {
			switch b := view.Buffer.(type) {
			case *backend.Slot:
				if lastUse[b] = launch; slots[b] == 0 {
					slots[b] = wire.Slot(len(slots))
				}
			case *buffer:
				r.held = append(r.held, view)
			}
		}
	}
	note(script.Arguments, -1)
	for i, l := range script.Launches {
		note(slices.Concat(l.In, l.Out), i)
		r.updates = r.updates || l.Op.Def().Writes != nil
	}
	note(script.Results, -1)

	appendAll := func(w *wire.Writer, views []backend.View) {
		w.Uint(uint64(len(views)))
		for i, view := range views {
			if slot, ok := view.Buffer.(*backend.Slot); ok {
				w.Operand(slots[slot], &views[i])
			} else {
				appendView(w, &views[i])
			}
		}
	}
	for i, l := range script.Launches {
		commands.Uint(wire.Run)
		commands.Op(l.Op)
		appendAll(&commands, l.In)
		appendAll(&commands, l.Out)
		for _, view := range slices.Concat(l.In, l.Out) {
			if slot, ok := view.Buffer.(*backend.Slot); ok && lastUse[slot] == i {
				commands.Uint(wire.Free, slots[slot])
			}
		}
	}
	appendAll(&results, script.Results)
	return commands, results
}

// Replay implements [backend.Recording]. A script is lost with its worker, and is then recorded again.
func (r *recording) Replay(arguments, results []backend.View) (bool, error) {
	defer runtime.KeepAlive(r)
	defer runtime.KeepAlive(arguments)
	defer runtime.KeepAlive(results)
	cancel := scope.Current().Task
	q, err := r.device.queueOf(cancel, arguments, results)
	if err != nil || q != r.queue {
		return false, err
	}
	if err := q.lockForUpdate(r.updates, cancel); err != nil {
		return false, err
	}
	start, weight := len(q.pending), min(max(r.ops, 1), maxQueuedOps/2)
	q.pending.Uint(wire.Replay, uint64(weight), r.id)
	appendViews(&q.pending, arguments)
	appendViews(&q.pending, results)
	q.count(start, weight, nil)
	return true, q.unlockAndSend(start)
}

// Free implements [backend.Recording].
func (r *recording) Free() {
	r.cleanup.Stop()
	r.queue.postRelease(wire.FreeScript, r.id)
	r.held = nil
}
