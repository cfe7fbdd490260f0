package gpu

import (
	"encoding/binary"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A kernel that meets a bad value writes it to the device's fault record and goes
// on. While the record is set, kernels that update variables do nothing. The next
// read or Sync takes the fault out and reports it, and the results of the failed
// op, with all that comes from them, keep it for good.

// faults is a device's record, and what the host knows of it.
type faults struct {
	stream *cuda.Stream
	record cuda.Address
	pinned []byte

	period          *period
	checks, settled uint64 // the ops that can fail: how many were queued, and how many are known about
}

// A period is the time from one fault's report to the next one's.
type period struct {
	fault *status.Error
	check uint64 // the one that found the fault
}

// A doubt is the latest check that a buffer's contents depend on.
type doubt struct {
	period *period
	check  uint64
}

// err returns the fault that spoiled the contents. Only a period's first fault is
// recorded, so its later checks count as failed too.
func (d doubt) err() *status.Error {
	if d.period == nil || d.period.fault == nil || d.check < d.period.check {
		return nil
	}
	copied := *d.period.fault
	return &copied
}

// The record is the words of Guard in common.cu. Its serial is a check's number
// above the index of its op.
const (
	recordBytes = 32
	opBits      = 16
)

func newFaults(stream *cuda.Stream) faults {
	f := faults{stream: stream, record: stream.Alloc(recordBytes), pinned: stream.AllocPinned(recordBytes), period: new(period)}
	stream.Fill(f.record, 0, recordBytes)
	return f
}

// settle waits for the checks that are queued, and returns the fault that they found.
func (f *faults) settle() *status.Error {
	if f.settled == f.checks {
		return nil
	}
	f.stream.ToHost(f.pinned, f.record)
	f.stream.Synchronize()
	f.settled = f.checks
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(f.pinned[8*i:]) }
	if word(0) == 0 {
		return nil
	}
	f.stream.Fill(f.record, 0, recordBytes)
	ended := f.period
	ended.fault, ended.check = explainFault(word(1), int64(word(2)), int64(word(3))), word(0)>>opBits
	for _, def := range backend.Defs() {
		if uint64(def.Index()) == word(0)%(1<<opBits) {
			ended.fault.Op = def.Name
		}
	}
	f.period = new(period)
	return doubt{ended, ended.check}.err()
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
		return status.Errorf(status.OutOfRange, "", "index %d is out of range for an axis of length %d", value, limit)
	case badLabel:
		return status.Errorf(status.OutOfRange, "", "label %d is out of range for %d classes", value, limit)
	}
	return status.Errorf(status.InvalidArgument, "", "integer %d is divided by zero", value)
}

// inherit gives the job the doubts of its inputs, and reports whether it is worth
// running. An update from an input that is known to be spoiled is refused.
func (j *job) inherit() bool {
	for _, in := range j.In {
		b, _ := in.Buffer.(*buffer)
		if b == nil {
			continue
		}
		if err := b.doubt.err(); err != nil {
			if j.Op.Def().Writes != nil {
				panic(err)
			}
			j.doubt = b.doubt
			return false
		}
		if b.doubt.period == j.faults.period && b.doubt.check > j.doubt.check {
			j.doubt = b.doubt
		}
	}
	return true
}

// guard returns the argument of a kernel that may report a fault.
func (j *job) guard() [2]uint64 {
	if j.draft != nil {
		return j.draft.guard(j)
	}
	j.faults.checks++
	j.doubt = doubt{j.faults.period, j.faults.checks}
	return [2]uint64{j.faults.record, j.faults.checks<<opBits | uint64(j.Op.Def().Index())}
}

// watch returns the argument of a kernel that only asks whether there was a fault.
func (j *job) watch() [2]uint64 { return [2]uint64{j.faults.record} }
