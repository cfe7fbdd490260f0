package gpu

import (
	"reflect"
	"runtime"
	"unsafe"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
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
func (s *staging) take(n int, p *progress) []byte {
	if s.used == stageBytes {
		s.emptied[s.half] = p.fence()
		s.half, s.used = 1-s.half, 0
		p.block(s.emptied[s.half])
	}
	room := s.halves[s.half][s.used:min(stageBytes, s.used+n)]
	s.used += (len(room) + 63) &^ 63
	return room
}

// hostBytes returns the memory of a slice that holds exactly a spec's elements.
func hostBytes(data any, spec backend.Spec) []byte {
	v := reflect.ValueOf(data)
	if reflect.TypeOf(data) != reflect.TypeOf(spec.DType.MakeSlice(0)) || v.Len() != spec.Shape.Size() {
		fail(status.InvalidArgument, "host data of type %T does not hold %v", data, spec)
	}
	return unsafe.Slice((*byte)(v.UnsafePointer()), v.Len()*spec.DType.Size())
}

func (d *device) Write(dst backend.View, data any) error {
	defer runtime.KeepAlive(dst.Buffer)
	return d.do(func() {
		bytes := hostBytes(data, dst.Spec)
		if dst.DType == backend.String {
			copy(stringsOf(dst), data.([]string))
			return
		}
		d.stats.ToDevice += len(bytes)
		for address := addressOf(dst); len(bytes) > 0; {
			room := d.staging.take(len(bytes), &d.progress)
			bytes = bytes[copy(room, bytes):]
			d.stream.ToDevice(address, room)
			address += cuda.Address(len(room))
		}
	})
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
	if err := d.do(func() { dense = j.dense(src) }); err != nil {
		return err
	}
	if err := d.awaitAll(cancel); err != nil {
		return err
	}
	// What is left to wait for under the lock is only what others have queued since.
	return d.do(func() {
		if err := d.faults.fetch(); err != nil {
			panic(err)
		}
		if err := src.Buffer.(*buffer).taint.err(); err != nil {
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
	return d.do(func() {
		if err := d.faults.fetch(); err != nil {
			panic(err)
		}
	})
}
