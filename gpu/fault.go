package gpu

import (
	"encoding/binary"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/internal/core/bounds"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// Errors on the GPU are asynchronous. Say that Take meets an index that is out of range. A device-side
// assert would ruin the CUDA context, so the kernel writes the index to the device's fault record, and goes
// on. While the record is set, kernels that update variables do nothing. The next read or Sync fetches the
// record, clears it and reports the error. Take's result, and all that is computed from it, gives that
// error for good.
//
// To know which buffers those are, each launch that can fail gets a number, its check, and each buffer
// carries the latest check that it depends on, its taint.

// faults is a device's record, and what the host knows of it.
type faults struct {
	stream *cuda.Stream
	record cuda.Address
	pinned []byte

	faultEpoch      *faultEpoch
	checks, fetched uint64 // the ops that can fail: how many were queued, and how many are known about
}

// A faultEpoch is the time from one fault's report to the next one's.
type faultEpoch struct {
	fault *status.Error
	check uint64 // the one that found the fault
}

// A taint is the latest check that a buffer's contents depend on.
type taint struct {
	faultEpoch *faultEpoch
	check      uint64
}

// err returns the fault that has made the contents invalid, if any. Only the first fault of an epoch is
// recorded, so the later checks of that epoch count as failed too.
func (d taint) err() *status.Error {
	if d.faultEpoch == nil || d.faultEpoch.fault == nil || d.check < d.faultEpoch.check {
		return nil
	}
	copied := *d.faultEpoch.fault
	return &copied
}

// The record is the words of Guard in common.cu. Its serial is a check's number
// above the index of its op.
const (
	recordBytes = 32
	opBits      = 16
)

func newFaults(stream *cuda.Stream) faults {
	f := faults{stream: stream, record: stream.Alloc(recordBytes), pinned: stream.AllocPinned(recordBytes), faultEpoch: new(faultEpoch)}
	stream.Fill(f.record, 0, recordBytes)
	return f
}

// fetch waits for the queued checks, and returns the fault that they found. The queue must have no backlog.
func (f *faults) fetch() *status.Error {
	if f.fetched == f.checks {
		return nil
	}
	f.stream.ToHost(f.pinned, f.record)
	f.stream.Synchronize()
	f.fetched = f.checks
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(f.pinned[8*i:]) }
	if word(0) == 0 {
		return nil
	}
	f.stream.Fill(f.record, 0, recordBytes)
	ended := f.faultEpoch
	ended.fault, ended.check = explainFault(word(1), int64(word(2)), int64(word(3))), word(0)>>opBits
	for _, def := range backend.Defs() {
		if uint64(def.Index()) == word(0)%(1<<opBits) {
			ended.fault.Op = def.Name
		}
	}
	f.faultEpoch = new(faultEpoch)
	return taint{ended, ended.check}.err()
}

// The values of Fault in common.cu.
const (
	badIndex = iota
	badUnsignedIndex
	badLabel
	zeroDivisor
	zeroUnsignedDivisor
)

func explainFault(kind uint64, signed, limit int64) *status.Error {
	var value any = signed
	if kind == badUnsignedIndex || kind == zeroUnsignedDivisor {
		value = uint64(signed)
	}
	switch kind {
	case badIndex, badUnsignedIndex:
		return bounds.IndexError(value, limit)
	case badLabel:
		return bounds.LabelError(signed, -1, limit)
	}
	return status.Errorf(status.InvalidArgument, "", "integer %d is divided by zero", value)
}

// inheritTaint gives the job the taints of its inputs, and reports whether it is worth running. An update
// from an input that is known to be invalid is refused.
func (j *job) inheritTaint() bool {
	for _, in := range j.In {
		b, _ := in.Buffer.(*buffer)
		if b == nil {
			continue
		}
		if err := b.taint.err(); err != nil {
			if j.Op.Def().Writes != nil {
				panic(err)
			}
			j.taint = b.taint
			return false
		}
		if b.taint.faultEpoch == j.faults.faultEpoch && b.taint.check > j.taint.check {
			j.taint = b.taint
		}
	}
	return true
}

// guard returns the argument of a kernel that may report a fault.
func (j *job) guard() [2]uint64 {
	if j.builder != nil {
		return j.builder.guard(j)
	}
	j.faults.checks++
	j.taint = taint{j.faults.faultEpoch, j.faults.checks}
	return [2]uint64{j.faults.record, j.faults.checks<<opBits | uint64(j.Op.Def().Index())}
}

// readOnlyGuard returns the argument of a kernel that only asks whether there was a fault.
func (j *job) readOnlyGuard() [2]uint64 { return [2]uint64{j.faults.record} }
