// Package protomsg reads and writes protocol buffers by the numbers of their fields, over protowire.
// The few messages of TensorFlow's that we use then need no generated code, and no reflection.
//
//	m := protomsg.Message{}.With(1, []byte("name")).WithInts(2, 7)
//	m.Int(2) // 7
package protomsg

import (
	"encoding/binary"
	"iter"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Message is an encoded message. It is read up to its first malformed field.
type Message []byte

// With returns m with a field that is a message, bytes or a string.
func (m Message) With(field protowire.Number, payload []byte) Message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), payload)
}

// WithInts returns m with an occurrence of a field for each value.
func (m Message) WithInts(field protowire.Number, values ...int) Message {
	for _, value := range values {
		m = protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
	}
	return m
}

// WithFloat returns m with a field of type float.
func (m Message) WithFloat(field protowire.Number, x float32) Message {
	return protowire.AppendFixed32(protowire.AppendTag(m, field, protowire.Fixed32Type), math.Float32bits(x))
}

// WithDouble returns m with a field of type double.
func (m Message) WithDouble(field protowire.Number, x float64) Message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), math.Float64bits(x))
}

// WithDoubles returns m with a packed field of doubles.
func (m Message) WithDoubles(field protowire.Number, xs []float64) Message {
	packed := make([]byte, 0, 8*len(xs))
	for _, x := range xs {
		packed = protowire.AppendFixed64(packed, math.Float64bits(x))
	}
	return m.With(field, packed)
}

// next splits off the first field. It returns the number 0 if that is malformed, or is a group.
func (m Message) next() (number protowire.Number, payload, rest Message) {
	number, kind, n := protowire.ConsumeTag(m)
	if n < 0 || kind == protowire.StartGroupType {
		return 0, nil, nil
	}
	size := protowire.ConsumeFieldValue(number, kind, m[n:])
	if size < 0 {
		return 0, nil, nil
	}
	if payload = m[n : n+size : n+size]; kind == protowire.BytesType {
		payload, _ = protowire.ConsumeBytes(payload)
	}
	return number, payload, m[n+size:]
}

// Valid reports whether all of m is fields. It does not look inside them.
func (m Message) Valid() bool {
	for number := protowire.Number(0); len(m) > 0; {
		if number, _, m = m.next(); number == 0 {
			return false
		}
	}
	return true
}

// All yields the payload of each occurrence of a field.
func (m Message) All(field protowire.Number) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		for left := m; len(left) > 0; {
			number, payload, rest := left.next()
			if left = rest; number == field && !yield(payload) {
				return
			}
		}
	}
}

// Get returns the payload of a field's last occurrence, or nil.
func (m Message) Get(field protowire.Number) (last Message) {
	for payload := range m.All(field) {
		last = payload
	}
	return last
}

// Int returns an integer field, or 0.
func (m Message) Int(field protowire.Number) int {
	n, _ := protowire.ConsumeVarint(m.Get(field))
	return int(n)
}

// Ints returns a repeated integer field, packed or not.
func (m Message) Ints(field protowire.Number) (values []int) {
	for payload := range m.All(field) {
		for value, n := protowire.ConsumeVarint(payload); n > 0; value, n = protowire.ConsumeVarint(payload) {
			values, payload = append(values, int(value)), payload[n:]
		}
	}
	return values
}

// Floats returns a repeated field of type float, packed or not.
func (m Message) Floats(field protowire.Number) (xs []float64) {
	for payload := range m.All(field) {
		for ; len(payload) >= 4; payload = payload[4:] {
			xs = append(xs, float64(math.Float32frombits(binary.LittleEndian.Uint32(payload))))
		}
	}
	return xs
}

// Doubles returns a repeated field of type double, packed or not.
func (m Message) Doubles(field protowire.Number) (xs []float64) {
	for payload := range m.All(field) {
		for ; len(payload) >= 8; payload = payload[8:] {
			xs = append(xs, math.Float64frombits(binary.LittleEndian.Uint64(payload)))
		}
	}
	return xs
}

// Double returns a field of type double, or 0.
func (m Message) Double(field protowire.Number) float64 { return append(m.Doubles(field), 0)[0] }
