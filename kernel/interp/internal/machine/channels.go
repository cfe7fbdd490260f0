package machine

import (
	"math/rand/v2"
	"reflect"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// A Channel makes the helpers for channels of one element layout. The first
// operand of each is the channel.
type Channel struct{ Type reflect.Type }

func (t Channel) at(c unsafe.Pointer) reflect.Value { return rtype.Direct(t.Type, c) }

// Make returns the helper for make.
func (t Channel) Make() func(size int) unsafe.Pointer {
	return func(size int) unsafe.Pointer {
		if size < 0 || exceedsMemory(size, t.Type.Elem().Size()) {
			panic(runtimeError("makechan: size out of range"))
		}
		Reserve(size, t.Type.Elem().Size())
		return reflect.MakeChan(t.Type, size).UnsafePointer()
	}
}

// Len returns the helper for len.
func (t Channel) Len() func(unsafe.Pointer) int {
	return func(c unsafe.Pointer) int { return t.at(c).Len() }
}

// Cap returns the helper for cap.
func (t Channel) Cap() func(unsafe.Pointer) int {
	return func(c unsafe.Pointer) int { return t.at(c).Cap() }
}

// Close returns the helper for close.
func (t Channel) Close() func(unsafe.Pointer) {
	return func(c unsafe.Pointer) { t.at(c).Close() }
}

// Send returns the helper for c <- value.
func (t Channel) Send(helper reflect.Type) reflect.Value {
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		t.send(operands[0].UnsafePointer(), operands[1])
		return nil
	})
}

// SendStep is Send for bytecode.
func (t Channel) SendStep(channel, value Register) Step {
	element := t.Type.Elem()
	return func(f *Frame) { t.send(f.pointer(channel), f.value(element, value)) }
}

func (t Channel) send(channel unsafe.Pointer, value reflect.Value) {
	if c := t.at(channel); !c.TrySend(value) {
		await(reflect.SelectCase{Dir: reflect.SelectSend, Chan: c, Send: value})
	}
}

// Receive returns the helper for <-c, with one result or two.
func (t Channel) Receive(helper reflect.Type) reflect.Value {
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		value, ok := t.receive(operands[0].UnsafePointer())
		return []reflect.Value{value, reflect.ValueOf(ok)}[:helper.NumOut()]
	})
}

// ReceiveStep is Receive for bytecode.
func (t Channel) ReceiveStep(result, ok, channel Register) Step {
	element := t.Type.Elem()
	return func(f *Frame) {
		value, received := t.receive(f.pointer(channel))
		f.value(element, result).Set(value)
		f.setBool(ok, received)
	}
}

func (t Channel) receive(channel unsafe.Pointer) (value reflect.Value, ok bool) {
	c := t.at(channel)
	if value, ok = c.TryRecv(); !value.IsValid() {
		_, value, ok = await(reflect.SelectCase{Dir: reflect.SelectRecv, Chan: c})
	}
	return value, ok
}

// await is a select that an interrupt can end.
func await(cases ...reflect.SelectCase) (chosen int, value reflect.Value, ok bool) {
	cancelled := reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(scope.Current().Task.Done())}
	chosen, value, ok = reflect.Select(append(cases, cancelled))
	if chosen == len(cases) {
		scope.Exit()
	}
	return chosen, value, ok
}

// A SelectCase is one communication of a select statement.
type SelectCase struct {
	Channel Channel
	Sends   bool
}

// Select returns the helper for a select statement. It takes each case's channel
// and, for a send, the value. It gives the index of the chosen case or -1,
// whether a value was received, and a value for each receiving case.
func Select(helper reflect.Type, cases []SelectCase, blocking bool) reflect.Value {
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		ready := make([]reflect.SelectCase, len(cases), len(cases)+1)
		for i, c := range cases {
			ready[i] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: c.Channel.at(operands[0].UnsafePointer())}
			operands = operands[1:]
			if c.Sends {
				ready[i].Dir, ready[i].Send = reflect.SelectSend, operands[0]
				operands = operands[1:]
			}
		}
		var chosen int
		var value reflect.Value
		var ok bool
		if blocking {
			chosen, value, ok = await(ready...)
		} else if chosen, value, ok = reflect.Select(append(ready, reflect.SelectCase{Dir: reflect.SelectDefault})); chosen == len(cases) {
			chosen = -1
		}
		results := []reflect.Value{reflect.ValueOf(chosen), reflect.ValueOf(ok)}
		for i, c := range cases {
			switch {
			case c.Sends:
			case i == chosen:
				results = append(results, value)
			default:
				results = append(results, reflect.Zero(c.Channel.Type.Elem()))
			}
		}
		return results
	})
}

// SelectStep is Select for bytecode, with its results in a Tuple. It first tries the cases
// one by one, in a random order, and calls the helper only if none is ready.
func SelectStep(helper reflect.Value, cases []SelectCase, operands []Register, results Register) Step {
	call, function := newConvention(helper.Type(), operands, results), rtype.FuncPointer(helper)
	const mostTried = 8
	tries := make([]func(*Frame) (chosen, received bool), len(cases))
	values := call.results[2:]
	for i, c := range cases {
		channel, element := operands[0], c.Channel.Type.Elem()
		if c.Sends {
			value := operands[1]
			tries[i] = func(f *Frame) (bool, bool) {
				return c.Channel.at(f.pointer(channel)).TrySend(f.value(element, value)), false
			}
			operands = operands[2:]
			continue
		}
		result := values[0]
		tries[i] = func(f *Frame) (bool, bool) {
			value, ok := c.Channel.at(f.pointer(channel)).TryRecv()
			if value.IsValid() {
				f.value(element, result).Set(value)
			}
			return value.IsValid(), ok
		}
		operands, values = operands[1:], values[1:]
	}
	if len(tries) > mostTried {
		tries = nil
	}
	return func(f *Frame) {
		order := [mostTried]int{0, 1, 2, 3, 4, 5, 6, 7}
		for left := len(tries); left > 0; left-- {
			pick := rand.IntN(left)
			if chosen, received := tries[order[pick]](f); chosen {
				*at[int](f, results) = order[pick]
				f.setBool(results+WordSize, received)
				return
			}
			order[pick] = order[left-1]
		}
		call.call(function, unsafe.Pointer(f))
	}
}
