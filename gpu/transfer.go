package gpu

import (
	"cmp"
	"reflect"
	"runtime"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

const stageBytes = 4 << 20

// staging is the pinned memory that copies go through. Writes fill one half while
// the GPU empties the other, so they seldom wait.
type staging struct {
	halves  [2][]byte
	emptied [2]fence
	half    int
	used    int
	read    []byte
}

func newStaging(stream *cuda.Stream) staging {
	pinned := stream.AllocPinned(3 * stageBytes)
	return staging{halves: [2][]byte{pinned[:stageBytes], pinned[stageBytes : 2*stageBytes]}, read: pinned[2*stageBytes:]}
}

// take returns room for at most n bytes, whose copy must be queued before the next call.
// If there is none, it returns the fence to wait for.
func (s *staging) take(n int, p *progress) (room []byte, busy fence) {
	if s.used == stageBytes {
		s.emptied[s.half] = p.fence()
		s.half, s.used = 1-s.half, 0
	}
	if !p.reached(s.emptied[s.half]) {
		return nil, s.emptied[s.half]
	}
	room = s.halves[s.half][s.used:min(stageBytes, s.used+n)]
	s.used += (len(room) + 63) &^ 63
	return room, 0
}

// hostBytes returns the memory of a slice that holds exactly a spec's elements.
func hostBytes(data any, spec backend.Spec) []byte {
	if reflect.TypeOf(data) != reflect.TypeOf(spec.DType.MakeSlice(0)) || reflect.ValueOf(data).Len() != spec.Shape.Size() {
		fail(status.InvalidArgument, "host data of type %T does not hold %v", data, spec)
	}
	return lists.Bytes(data)
}

// Write holds the device for one stage of the copy at a time. It can be interrupted between two.
func (d *device) Write(dst backend.View, data any) (err error) {
	defer status.Catch(&err)
	defer runtime.KeepAlive(dst.Buffer)
	bytes := hostBytes(data, dst.Spec)
	if dst.DType == backend.String {
		copy(stringsOf(dst), data.([]string))
		return nil
	}
	for sent := 0; sent < len(bytes) && err == nil; {
		var busy fence
		err = d.do(func() {
			var room []byte
			if room, busy = d.staging.take(len(bytes)-sent, &d.progress); busy == 0 {
				address, stage := addressOf(dst)+cuda.Address(sent), room
				sent += copy(stage, bytes[sent:])
				d.queue.send(func() { d.stream.ToDevice(address, stage) })
				d.stats.ToDevice += len(stage)
			}
		})
		if task := scope.Current().Task; err == nil && busy != 0 {
			err = d.await(busy, task)
		} else if err == nil && sent < len(bytes) && len(bytes) > stageBytes && task.Cancelled() {
			err = status.Errorf(status.Cancelled, "", "interrupted")
		}
	}
	return err
}

func (d *device) Read(data any, src backend.View, cancel backend.Canceller) (err error) {
	defer status.Catch(&err)
	defer runtime.KeepAlive(src.Buffer)
	bytes := hostBytes(data, src.Spec)
	if src.DType == backend.String {
		gatherStrings(data.([]string), src)
		return nil
	}
	j := job{device: d, Launch: &backend.Launch{Cancel: cancel}}
	defer j.end()
	var dense backend.View
	err = d.do(func() {
		if dense = j.dense(src); dense.Buffer != src.Buffer {
			d.queue.produced(dense)
		}
	})
	if err != nil {
		return err
	}
	if err := d.awaitAll(cancel); err != nil {
		return err
	}
	// What is left to wait for under the lock is only what others have queued since.
	return d.do(func() {
		d.reportErrors()
		if err := cmp.Or(src.Buffer.(*buffer).taint.err(), dense.Buffer.(*buffer).taint.err()); err != nil {
			panic(err)
		}
		d.stats.ToHost += len(bytes)
		for address := addressOf(dense); len(bytes) > 0; address += stageBytes {
			room := d.staging.read[:min(stageBytes, len(bytes))]
			d.stream.ToHost(room, address)
			d.stream.Synchronize()
			if bytes = bytes[copy(bytes, room):]; len(bytes) > 0 {
				j.poll()
			}
		}
	})
}

func (d *device) Sync(cancel backend.Canceller) error {
	if err := d.awaitAll(cancel); err != nil {
		return err
	}
	return d.do(d.reportErrors)
}

// reportErrors empties the backlog, and panics with any error of the work so far that has not been reported.
func (d *device) reportErrors() {
	d.queue.drain()
	d.queue.report()
	if err := d.faults.fetch(); err != nil {
		panic(err)
	}
}
