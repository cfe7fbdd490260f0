package machine

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"math/bits"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/system/hostmemory"
)

// The engine polls the free memory, and interrupts a cell that fills it gradually.
// That is too late for one large allocation, so those call Reserve first.

// LargeAllocation is the number of bytes from which Reserve checks the free memory.
const LargeAllocation = 1 << 20

// exceedsMemory reports whether count elements could never fit. The runtime
// would end the process where we can panic.
func exceedsMemory(count int, size uintptr) bool {
	return size > 0 && uint64(count) > uint64(hostmemory.Total())/uint64(size)
}

// Reserve panics unless there is room for count elements of a size.
func Reserve(count int, size uintptr) {
	if count > 0 && exceedsMemory(count, size) {
		panic(runtimeError("out of memory: the result would be larger than the machine's memory"))
	}
	if bytes := count * int(size); bytes >= LargeAllocation {
		if err := alloc.Reserve(bytes); err != nil {
			panic(runtimeError(err.Error()))
		}
	}
}

// ReserveAppend is Reserve for a slice that append is about to move, so that it has
// room for length elements. A large slice grows by at most a quarter more than that.
func ReserveAppend(length, capacity int, size uintptr) {
	Reserve(max(length, capacity+capacity/4), size)
}

// reserveStack ends the goroutine if its stack is about to double, and there is no
// room for that. reserved is the size that it has been granted so far.
func reserveStack(used uintptr, reserved *uintptr) {
	size := uintptr(1) << bits.Len(uint(used))
	if used < size-size/8 || 2*size <= *reserved {
		return
	}
	reserveFrames(used, 2*size)
	*reserved = 2 * size
}

// reserveFrames ends the goroutine, whose calls have used some bytes, if there is no room for more.
func reserveFrames(used, more uintptr) {
	if err := alloc.Reserve(int(more)); err != nil {
		abort(&Failure{Kind: Overflow, Message: fmt.Sprintf("stack overflow: nested calls have filled %d MiB, and are %v", used>>20, err)})
	}
}

// pause is closed when the interpreted code that waits for it may go on.
var pause atomic.Pointer[chan struct{}]

// WhilePaused runs f while interpreted code waits at its next checkpoint. Calls must not overlap.
func WhilePaused(f func()) {
	over := make(chan struct{})
	pause.Store(&over)
	defer close(over)
	defer pause.Store(nil)
	f()
}

func waitIfPaused() {
	if over := pause.Load(); over != nil {
		<-*over
	}
}

// growthOverrides has the compiled functions that make one large allocation call Reserve.
func growthOverrides() map[string]any {
	overrides := map[string]any{
		"strings.Repeat": func(s string, count int) string {
			Reserve(count, uintptr(len(s)))
			return strings.Repeat(s, count)
		},
		"bytes.Repeat": func(b []byte, count int) []byte {
			Reserve(count, uintptr(len(b)))
			return bytes.Repeat(b, count)
		},
		"strings.Join": func(parts []string, separator string) string { return join(strings.Join, parts, separator) },
		"bytes.Join":   func(parts [][]byte, separator []byte) []byte { return join(bytes.Join, parts, separator) },
		"math/rand/v2.Perm": func(n int) []int {
			Reserve(n, bits.UintSize/8)
			return rand.Perm(n)
		},
		"io.ReadAll": func(r io.Reader) ([]byte, error) { return io.ReadAll(&boundedReader{reader: r}) },
		"io.Copy":    func(w io.Writer, r io.Reader) (int64, error) { return io.Copy(boundedWriter(w), r) },
		"(*bytes.Buffer).ReadFrom": func(b *bytes.Buffer, r io.Reader) (int64, error) {
			return io.Copy(boundedBuffer{b}, struct{ io.Reader }{r}) // the struct hides r's WriteTo, which may call this
		},
		"(*encoding/csv.Reader).ReadAll": readRecords,
		"os.ReadFile": func(name string) ([]byte, error) {
			if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
				Reserve(int(info.Size()), 1)
			}
			return os.ReadFile(name)
		},
	}
	overrideBuffer[*strings.Builder](overrides, "(*strings.Builder).")
	overrideBuffer[*bytes.Buffer](overrides, "(*bytes.Buffer).")
	return overrides
}

func join[S string | []byte](original func([]S, S) S, parts []S, separator S) S {
	length := 0
	for _, part := range parts {
		length += len(part) + len(separator)
	}
	Reserve(length, 1)
	return original(parts, separator)
}

// readRecords is csv.Reader.ReadAll, which can be stopped between records as a cell's own loop can.
func readRecords(r *csv.Reader) (records [][]string, err error) {
	for {
		waitIfPaused()
		scope.ExitIfCancelled()
		record, err := r.Read()
		if err == io.EOF { //nolint:errorlint // as in ReadAll, a wrapped EOF is a failure
			return records, nil
		} else if err != nil {
			return nil, err
		}
		if r.ReuseRecord {
			record = slices.Clone(record)
		}
		if len(records) == cap(records) {
			ReserveAppend(len(records)+1, cap(records), unsafe.Sizeof(record))
		}
		records = append(records, record)
	}
}

// A buffer is a strings.Builder or a bytes.Buffer.
type buffer interface {
	io.Writer
	io.StringWriter
	io.ByteWriter
	WriteRune(rune) (int, error)
	Grow(int)
	Len() int
	Cap() int
}

func overrideBuffer[B buffer](overrides map[string]any, prefix string) {
	overrides[prefix+"Grow"] = func(b B, n int) { withRoom(b, n).Grow(n) }
	overrides[prefix+"Write"] = func(b B, p []byte) (int, error) { return withRoom(b, len(p)).Write(p) }
	overrides[prefix+"WriteString"] = func(b B, s string) (int, error) { return withRoom(b, len(s)).WriteString(s) }
	overrides[prefix+"WriteByte"] = func(b B, c byte) error { return withRoom(b, 1).WriteByte(c) }
	overrides[prefix+"WriteRune"] = func(b B, r rune) (int, error) { return withRoom(b, utf8.UTFMax).WriteRune(r) }
}

// withRoom returns b, and panics if it could not take n more bytes. A buffer at most doubles.
func withRoom[B buffer](b B, n int) B {
	if n > b.Cap()-b.Len() {
		Reserve(min(n, math.MaxInt/2)+2*b.Cap(), 1)
	}
	return b
}

// boundedWriter returns a writer that calls Reserve before it grows w, if that is a buffer.
func boundedWriter(w io.Writer) io.Writer {
	switch w.(type) {
	case *strings.Builder, *bytes.Buffer:
		return boundedBuffer{w.(buffer)}
	}
	return w
}

type boundedBuffer struct{ buffer buffer }

func (b boundedBuffer) Write(p []byte) (int, error) { return withRoom(b.buffer, len(p)).Write(p) }

// A boundedReader stops io.ReadAll at an interrupt, and before it has read more than
// it could copy into its result.
type boundedReader struct {
	reader         io.Reader
	read, reserved int
}

func (r *boundedReader) Read(p []byte) (int, error) {
	scope.ExitIfCancelled()
	if r.read >= r.reserved {
		r.reserved = r.read + r.read/8 + LargeAllocation/2
		Reserve(r.reserved, 1)
	}
	n, err := r.reader.Read(p[:min(len(p), r.reserved-r.read)])
	r.read += n
	return n, err
}
