package mpi

import (
	"encoding/binary"
	"hash/crc64"
	"reflect"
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
	// closed says why there can be no more meetings, or is "".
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
	l.call("MPI_Comm_set_errhandler", l.addresses[everyone], l.addresses[errorsReturn])
	l.call("MPI_Comm_rank", l.addresses[everyone], uintptr(unsafe.Pointer(&rank)))
	l.call("MPI_Comm_size", l.addresses[everyone], uintptr(unsafe.Pointer(&size)))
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

// An Agenda is what the ranks meet for. MPI pairs calls by their order alone, and
// would hang or mix up numbers if the ranks went separate ways, so they compare it first.
type Agenda struct {
	// Activity completes "rank 0 is".
	Activity string
	// Facts must be equal on all ranks.
	Facts []byte
	// Fault says what it means if they are not.
	Fault string
}

// A Meeting is a time when all ranks make the same calls, with lengths that they agree on.
type Meeting struct{ w *World }

// Meet waits until every rank has come with the same agenda, and calls f. If the
// agendas differ, it panics on every rank in the name of op. An interrupt ends the wait.
func (w *World) Meet(op string, agenda Agenda, f func(Meeting)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed != "" {
		panic(status.Errorf(status.FailedPrecondition, op, "rank %d has left the job, because %s", w.Rank, w.closed))
	}
	w.closed = "it was interrupted while it waited for the others"
	table := crc64.MakeTable(crc64.ECMA)
	sum := crc64.Update(crc64.Checksum([]byte(agenda.Activity), table), table, agenda.Facts)
	agreed := w.agree(sum)
	if w.closed = ""; !agreed {
		panic(w.disagreement(op, agenda))
	}
	f(Meeting{w})
}

const (
	headerSize = 16
	// inPlace is MPI_IN_PLACE.
	inPlace = 1
	// A rank that waits yields its core between looks, and only after yieldTime does it nap.
	// A core that has slept is slow to resume, and the ranks of a step come milliseconds apart.
	yieldTime, napMicroseconds = 10 * time.Millisecond, 20
)

// agree reports whether all ranks have the same number. Where two differ in a bit,
// that bit is set in the union both of the numbers and of their complements.
func (w *World) agree(number uint64) bool {
	binary.LittleEndian.PutUint64(w.header[:], number)
	binary.LittleEndian.PutUint64(w.header[8:], ^number)
	own := w.header
	w.reducePolitely(unsafe.Pointer(&w.header), headerSize, typeByte, opOr, scope.ExitIfCancelled)
	return w.header == own
}

// reducePolitely is MPI_Allreduce with a wait of our own, which calls poll now and then.
// MPI's never sleeps, so on a busy machine it takes the CPU from the rank that it waits for.
func (w *World) reducePolitely(data unsafe.Pointer, count int, datatype, op string, poll func()) {
	l := w.library
	l.call("MPI_Iallreduce", inPlace, uintptr(data), uintptr(count),
		l.addresses[datatype], l.addresses[op], l.addresses[everyone], uintptr(unsafe.Pointer(&w.request)))
	for began := time.Now(); ; poll() {
		if l.call("MPI_Test", uintptr(unsafe.Pointer(&w.request)), uintptr(unsafe.Pointer(&w.done)), 0); w.done != 0 {
			runtime.KeepAlive(data)
			return
		}
		if time.Since(began) < yieldTime {
			callFunction(l.addresses["sched_yield"])
		} else {
			callFunction(l.addresses["usleep"], napMicroseconds) // time.Sleep would take a millisecond
		}
	}
}

// disagreement finds out what the other ranks came for.
func (w *World) disagreement(op string, agenda Agenda) error {
	const room = 128
	l, all := w.library, make([]byte, room*w.Size)
	copy(all[room*w.Rank:][:room], agenda.Activity)
	l.call("MPI_Allgather", inPlace, 0, l.addresses[typeByte], uintptr(unsafe.Pointer(&all[0])), room, l.addresses[typeByte], l.addresses[everyone])
	first := goString(all[:room])
	for rank := range w.Size {
		if other := goString(all[room*rank:][:room]); other != first {
			return status.Errorf(status.Aborted, op, "rank 0 is %s, but rank %d is %s; all ranks must make the same calls in the same order", first, rank, other)
		}
	}
	return status.Errorf(status.Aborted, op, "%s", agenda.Fault)
}

// Leave waits for the other ranks to finish too, and ends MPI. mpirun counts a
// rank that exits without it as failed. A second call does nothing.
func (w *World) Leave(op string) {
	w.mu.Lock()
	closed := w.closed != ""
	w.mu.Unlock()
	if !closed {
		w.Meet(op, Agenda{Activity: "at its end"}, func(Meeting) {
			w.closed = "it has finished"
			w.library.call("MPI_Finalize")
		})
	}
}

// longest is the most elements in one call, whose count is a C int.
const longest = 1 << 28

// Sum replaces each element by its sum over the ranks.
func Sum[F float32 | float64](m Meeting, values []F) {
	if _, isSingle := any(F(0)).(float32); isSingle {
		reduce(m.w, values, typeFloat32, opSum)
	} else {
		reduce(m.w, values, typeFloat64, opSum)
	}
}

// Or sets each flag that any rank has set.
func (m Meeting) Or(flags []bool) { reduce(m.w, flags, typeByte, opOr) }

func reduce[E any](w *World, values []E, datatype, op string) {
	const short = 1 << 10 // beyond this, the blocking call has the better algorithms
	if len(values) <= short {
		w.reducePolitely(unsafe.Pointer(unsafe.SliceData(values)), len(values), datatype, op, func() {})
		return
	}
	l := w.library
	for part := range slices.Chunk(values, longest) {
		l.call("MPI_Allreduce", inPlace, uintptr(unsafe.Pointer(&part[0])), uintptr(len(part)), l.addresses[datatype], l.addresses[op], l.addresses[everyone])
	}
}

// Broadcast overwrites data with rank 0's.
func (m Meeting) Broadcast(data []byte) {
	l := m.w.library
	for part := range slices.Chunk(data, longest) {
		l.call("MPI_Bcast", uintptr(unsafe.Pointer(&part[0])), uintptr(len(part)), l.addresses[typeByte], 0, l.addresses[everyone])
	}
}

// Receive returns rank 0's data, whose length the others need not know.
func (m Meeting) Receive(data []byte) []byte {
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(data)))
	if m.Broadcast(length); m.w.Rank != 0 {
		data = make([]byte, binary.LittleEndian.Uint64(length))
	}
	m.Broadcast(data)
	return data
}

// Bytes returns the memory of a slice of numbers.
func Bytes(slice any) []byte {
	v := reflect.ValueOf(slice)
	return unsafe.Slice((*byte)(v.UnsafePointer()), v.Len()*int(v.Type().Elem().Size()))
}
