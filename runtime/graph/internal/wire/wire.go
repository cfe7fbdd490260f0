// Package wire reads and writes the wire format of protocol buffers, with no schema,
// so that the tensor packages need no protobuf library.
package wire

import (
	"encoding/binary"

	"github.com/gonabla/gonabla/runtime/status"
)

// A Message is an encoded message. Its methods panic with a *status.Error if it is malformed.
type Message []byte

// The wire types.
const (
	varint  = 0
	fixed64 = 1
	sized   = 2
	fixed32 = 5
)

func need(ok bool) {
	if !ok {
		panic(status.Errorf(status.InvalidArgument, "", "the data is cut short, or is not a protocol buffer"))
	}
}

func (m *Message) takeVarint() uint64 {
	value, n := binary.Uvarint(*m)
	need(n > 0)
	*m = (*m)[n:]
	return value
}

// All returns the payload of each occurrence of a field, packed or not.
func (m Message) All(field int) (payloads []Message) {
	for len(m) > 0 {
		tag, size := m.takeVarint(), uint64(0)
		switch tag & 7 {
		case varint:
			rest := m
			rest.takeVarint()
			size = uint64(len(m) - len(rest))
		case fixed64:
			size = 8
		case sized:
			size = m.takeVarint()
		case fixed32:
			size = 4
		}
		need(tag>>3 > 0 && size <= uint64(len(m)) && (size > 0 || tag&7 == sized))
		if tag>>3 == uint64(field) {
			payloads = append(payloads, m[:size:size])
		}
		m = m[size:]
	}
	return payloads
}

// Get returns the payload of a field's last occurrence, or nil.
func (m Message) Get(field int) Message {
	if all := m.All(field); len(all) > 0 {
		return all[len(all)-1]
	}
	return nil
}

// Ints returns a repeated integer field.
func (m Message) Ints(field int) (values []int) {
	for _, payload := range m.All(field) {
		for len(payload) > 0 {
			values = append(values, int(payload.takeVarint()))
		}
	}
	return values
}

// Int returns an integer field, or 0.
func (m Message) Int(field int) int {
	values := append([]int{0}, m.Ints(field)...)
	return values[len(values)-1]
}

// WithInts returns m with an occurrence of a field for each value.
func (m Message) WithInts(field int, values ...int) Message {
	for _, value := range values {
		m = binary.AppendUvarint(binary.AppendUvarint(m, uint64(field<<3|varint)), uint64(value))
	}
	return m
}

// With returns m with a field that is a message, bytes or a string.
func (m Message) With(field int, payload []byte) Message {
	return append(binary.AppendUvarint(binary.AppendUvarint(m, uint64(field<<3|sized)), uint64(len(payload))), payload...)
}
