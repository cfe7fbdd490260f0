package mpi

import (
	"encoding/binary"
	"hash/crc64"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/status"
)

// A World is the ranks of a job.
type World struct {
	Rank, Size int

	library *library
	mu      sync.Mutex
	// closed says why no more collectives can run, or is "".
	closed string
	// MPI writes to these between calls, so they must outlive a wait that is abandoned.
	request uintptr
	done    int32
	header  [headerSize]byte
}

// Join returns the job that this process is a rank of, or nil if it is alone. The
// first call waits for the other ranks.
func Join() (*World, error) { return joinOnce() }

var (
	joinOnce = sync.OnceValues(join)
	joined   atomic.Pointer[World]
)

// Joined returns the job if Join has found one, or else nil. Programs that
// never join are independent, even if mpirun started them.
func Joined() *World { return joined.Load() }

// Writes reports whether this process writes the files that a job needs once, such as checkpoints.
func Writes() bool { return Joined() == nil || Joined().Rank == 0 }

// threadSerialized is MPI_THREAD_SERIALIZED: any thread may call, one at a time.
const threadSerialized = 2

func join() (_ *World, err error) {
	if !launched.several {
		return nil, nil
	}
	const op = "MPI"
	if launched.obstacle != "" {
		return nil, status.Errorf(status.FailedPrecondition, op, "%s", launched.obstacle)
	}
	l, err := load()
	if err != nil {
		return nil, status.Errorf(status.FailedPrecondition, op, "this process is a rank of a job, but %w. %s", err, Remedy)
	}
	defer status.Catch(&err)
	var provided, rank, size int32
	l.call("MPI_Init_thread", 0, 0, threadSerialized, uintptr(unsafe.Pointer(&provided)))
	l.call("MPI_Comm_set_errhandler", l.addresses[commWorld], l.addresses[errorsReturn])
	l.call("MPI_Comm_rank", l.addresses[commWorld], uintptr(unsafe.Pointer(&rank)))
	l.call("MPI_Comm_size", l.addresses[commWorld], uintptr(unsafe.Pointer(&size)))
	if provided < threadSerialized {
		return nil, status.Errorf(status.FailedPrecondition, op, "%s was built without support for threads", l.path)
	}
	if int(rank) != Rank() || int(size) < launched.size {
		return nil, status.Errorf(status.FailedPrecondition, op,
			"%s does not see the other ranks, so it is not the launcher's own MPI; set %s to the one that is", l.path, libraryVariable)
	}
	joined.Store(&World{Rank: int(rank), Size: int(size), library: l})
	return Joined(), nil
}

// A Collective describes a step that all ranks take together. MPI pairs calls by their order alone, so if
// rank 0 summed gradients while rank 1 loaded a checkpoint, it would hang or mix up their data. The ranks
// therefore compare descriptions first.
type Collective struct {
	// Activity completes the sentence "rank 0 is ..." in an error.
	Activity string
	// Signature must be equal on all ranks. It holds such things as the shapes of the data.
	Signature []byte
	// Mismatch is the error's text if the signatures differ.
	Mismatch string
}

// A Comm is the communicator during a rendezvous. All ranks must make the same calls on it, with equal lengths.
type Comm struct{ w *World }

// Rendezvous waits until every rank has reached the same collective, and then calls f. If they reach
// different ones, it panics on every rank with an error of op. An interrupt ends the wait.
func (w *World) Rendezvous(op string, collective Collective, f func(Comm)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed != "" {
		panic(status.Errorf(status.FailedPrecondition, op, "rank %d has left the job, because %s", w.Rank, w.closed))
	}
	w.closed = "it was interrupted while it waited for the others"
	table := crc64.MakeTable(crc64.ECMA)
	sum := crc64.Update(crc64.Checksum([]byte(collective.Activity), table), table, collective.Signature)
	agreed := w.allEqual(sum)
	if w.closed = ""; !agreed {
		panic(w.mismatchError(op, collective))
	}
	f(Comm{w})
}

const (
	headerSize = 16
	// inPlace is MPI_IN_PLACE.
	inPlace = 1
	// A waiting rank yields its core between polls, and sleeps only after yieldTime. A core that has slept is
	// slow to resume, and the ranks of a step arrive milliseconds apart.
	yieldTime, sleepMicroseconds = 10 * time.Millisecond, 20
)

// allEqual reports whether all ranks have the same number. Where two differ in a bit,
// that bit is set in the union both of the numbers and of their complements.
func (w *World) allEqual(number uint64) bool {
	binary.LittleEndian.PutUint64(w.header[:], number)
	binary.LittleEndian.PutUint64(w.header[8:], ^number)
	own := w.header
	w.allreduceYielding(unsafe.Pointer(&w.header), headerSize, typeByte, opOr, scope.ExitIfCancelled)
	return w.header == own
}

// allreduceYielding is MPI_Allreduce with our own wait loop, which calls poll now and then. MPI's loop
// never sleeps, so on a busy machine it takes the CPU from the rank that it waits for.
func (w *World) allreduceYielding(data unsafe.Pointer, count int, datatype, op string, poll func()) {
	l := w.library
	l.call("MPI_Iallreduce", inPlace, uintptr(data), uintptr(count),
		l.addresses[datatype], l.addresses[op], l.addresses[commWorld], uintptr(unsafe.Pointer(&w.request)))
	for began := time.Now(); ; poll() {
		if l.call("MPI_Test", uintptr(unsafe.Pointer(&w.request)), uintptr(unsafe.Pointer(&w.done)), 0); w.done != 0 {
			runtime.KeepAlive(data)
			return
		}
		if time.Since(began) < yieldTime {
			callFunction(l.addresses["sched_yield"])
		} else {
			callFunction(l.addresses["usleep"], sleepMicroseconds) // time.Sleep would take a millisecond
		}
	}
}

// mismatchError gathers every rank's activity, to say how they differ.
func (w *World) mismatchError(op string, collective Collective) error {
	const room = 128
	l, all := w.library, make([]byte, room*w.Size)
	copy(all[room*w.Rank:][:room], collective.Activity)
	l.call("MPI_Allgather", inPlace, 0, l.addresses[typeByte], uintptr(unsafe.Pointer(&all[0])), room, l.addresses[typeByte], l.addresses[commWorld])
	first := goString(all[:room])
	for rank := range w.Size {
		if other := goString(all[room*rank:][:room]); other != first {
			return status.Errorf(status.Aborted, op, "rank 0 is %s, but rank %d is %s; all ranks must make the same calls in the same order", first, rank, other)
		}
	}
	return status.Errorf(status.Aborted, op, "%s", collective.Mismatch)
}

// Leave waits for the other ranks to finish too, and ends MPI. mpirun counts a
// rank that exits without it as failed. A second call does nothing.
func (w *World) Leave(op string) {
	w.mu.Lock()
	closed := w.closed != ""
	w.mu.Unlock()
	if !closed {
		w.Rendezvous(op, Collective{Activity: "at its end"}, func(Comm) {
			w.closed = "it has finished"
			w.library.call("MPI_Finalize")
		})
	}
}

// maxCount is the most elements in one call, whose count is a C int.
const maxCount = 1 << 28

// Sum replaces each element by its sum over the ranks.
func Sum[F float32 | float64](c Comm, values []F) {
	if _, isSingle := any(F(0)).(float32); isSingle {
		reduce(c.w, values, typeFloat32, opSum)
	} else {
		reduce(c.w, values, typeFloat64, opSum)
	}
}

// Or sets each flag that any rank has set.
func (c Comm) Or(flags []bool) { reduce(c.w, flags, typeByte, opOr) }

func reduce[E any](w *World, values []E, datatype, op string) {
	const short = 1 << 10 // beyond this, the blocking call has the better algorithms
	if len(values) <= short {
		w.allreduceYielding(unsafe.Pointer(unsafe.SliceData(values)), len(values), datatype, op, func() {})
		return
	}
	l := w.library
	for part := range slices.Chunk(values, maxCount) {
		l.call("MPI_Allreduce", inPlace, uintptr(unsafe.Pointer(&part[0])), uintptr(len(part)), l.addresses[datatype], l.addresses[op], l.addresses[commWorld])
	}
}

// Broadcast overwrites data with rank 0's.
func (c Comm) Broadcast(data []byte) {
	l := c.w.library
	for part := range slices.Chunk(data, maxCount) {
		l.call("MPI_Bcast", uintptr(unsafe.Pointer(&part[0])), uintptr(len(part)), l.addresses[typeByte], 0, l.addresses[commWorld])
	}
}

// BroadcastAnyLength returns rank 0's data, whose length the others need not know.
func (c Comm) BroadcastAnyLength(data []byte) []byte {
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(data)))
	if c.Broadcast(length); c.w.Rank != 0 {
		data = make([]byte, binary.LittleEndian.Uint64(length))
	}
	c.Broadcast(data)
	return data
}
