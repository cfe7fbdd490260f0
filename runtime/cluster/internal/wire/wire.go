// Package wire encodes the messages between a client and a worker. Package link transports them.
//
// A frame is a sequence of commands, or of replies, each a tag followed by its fields. For example, reading
// x+1 for a new x sends Write, Run and Read, and the worker replies Elements and Finished.
//
// A [Reader] treats its input as untrusted: it panics with a *status.Error if that is malformed, and never
// allocates more than a small multiple of its length.
package wire

import (
	"encoding/binary"
	"math"

	"github.com/gonabla/gonabla/runtime/status"
)

// Version changes whenever the meaning of any frame does.
const Version = 1

const (
	// Chunk is about how many bytes of a tensor travel in one frame.
	Chunk = 256 << 10
	// MaxCommand bounds one command, and so one string or one compiled part.
	MaxCommand = 4 << 20
	// MaxFrame bounds every message, in either direction.
	MaxFrame = MaxCommand + 2*Chunk
)

// The commands that a client queues on a device, with their fields. Those marked with a star get a sequence
// number, counted from 1, by which the worker reports its progress.
const (
	Run         = iota + 1 // * op, input operands, output operands
	Write                  // buffer, dtype, its length, offset, elements
	Free                   // buffer
	Read                   // call, operand
	Sync                   // call
	Acknowledge            // * the ID of a fault that has been reported to the user
	Send                   // * tensor number, receiving device, operand
	Receive                // * key, the sender's address, timeout, output operand
	DropSend               // tensor number of a Send that nobody will ask for any more
	Record                 // script number, Run and Free commands, result operands
	Replay                 // * how many commands it counts as, script number, argument operands, output operands
	FreeScript             // script number
)

// The replies.
const (
	Progress = iota + 1 // the number of the last command that is done
	Elements            // call, dtype, elements
	Finished            // call, fault or none
	Failed              // fault; no variable is written until the client acknowledges it
)

// A Writer builds a frame.
type Writer []byte

// Uint appends numbers.
func (w *Writer) Uint(values ...uint64) {
	for _, value := range values {
		*w = binary.AppendUvarint(*w, value)
	}
}

// Int appends a signed number.
func (w *Writer) Int(value int) { *w = binary.AppendVarint(*w, int64(value)) }

// Ints appends a list.
func (w *Writer) Ints(values []int) {
	w.Uint(uint64(len(values)))
	for _, value := range values {
		w.Int(value)
	}
}

// Bool appends a flag.
func (w *Writer) Bool(value bool) {
	if *w = append(*w, 0); value {
		(*w)[len(*w)-1] = 1
	}
}

// Float appends a number, bit for bit.
func (w *Writer) Float(value float64) { w.Uint(math.Float64bits(value)) }

// Text appends a string.
func (w *Writer) Text(text string) {
	w.Uint(uint64(len(text)))
	*w = append(*w, text...)
}

// Bytes appends a string of bytes.
func (w *Writer) Bytes(data []byte) {
	w.Uint(uint64(len(data)))
	*w = append(*w, data...)
}

// A Reader is what is left of a frame. Its methods undo those of a [Writer].
type Reader []byte

// Require rejects the frame unless ok.
func Require(ok bool, what string) {
	if !ok {
		panic(status.Errorf(status.InvalidArgument, "", "malformed message: %s", what))
	}
}

// Uint takes a number.
func (r *Reader) Uint() uint64 {
	value, n := binary.Uvarint(*r)
	Require(n > 0, "it is cut short")
	*r = (*r)[n:]
	return value
}

// Int takes a signed number.
func (r *Reader) Int() int {
	value := r.Uint()
	return int(value>>1) ^ -int(value&1)
}

// Count takes the length of a list.
func (r *Reader) Count(most int) int {
	n := r.Uint()
	Require(n <= uint64(min(most, len(*r))), "a list is too long")
	return int(n)
}

// MaxList bounds the lists in an op: its operands, its attributes' values, its steps.
const MaxList = 1 << 16

// Ints takes a list, which is nil if it is empty.
func (r *Reader) Ints() []int { return list(r, r.Int) }

func list[T any](r *Reader, take func() T) []T {
	n := r.Count(MaxList)
	if n == 0 {
		return nil
	}
	values := make([]T, n)
	for i := range values {
		values[i] = take()
	}
	return values
}

// Bool takes a flag.
func (r *Reader) Bool() bool { return r.Uint() != 0 }

// Float takes a number.
func (r *Reader) Float() float64 { return math.Float64frombits(r.Uint()) }

// Bytes takes a string of bytes, which lies in the frame.
func (r *Reader) Bytes() []byte {
	n := r.Count(MaxFrame)
	data := (*r)[:n:n]
	*r = (*r)[n:]
	return data
}

// Text takes a string.
func (r *Reader) Text() string { return string(r.Bytes()) }
