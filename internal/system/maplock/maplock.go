// Package maplock serialises the accesses to the maps of cells, because the runtime
// ends the process when it sees two at once, and with it a notebook's variables.
//
// Interpreted code takes a map's lock around each operation. Compiled code that walks
// whatever a user gives it, such as a display, reads maps through [Entries].
package maplock

import (
	"iter"
	"reflect"
	"sync"
	"unsafe"
)

// locks are shared among all maps, by address.
var locks [64]sync.Mutex

// Lock takes the lock of the map at an address, and returns it. No other may be
// taken, and no user's code run, until it is released.
func Lock(m unsafe.Pointer) *sync.Mutex {
	const smallestMap = 48
	lock := &locks[uintptr(m)/smallestMap%uintptr(len(locks))]
	lock.Lock()
	return lock
}

// WithAll calls a function that reads or writes any maps, and runs no user's code.
func WithAll(f func()) {
	for i := range locks {
		locks[i].Lock()
	}
	defer func() {
		for i := range locks {
			locks[i].Unlock()
		}
	}()
	f()
}

// Len is m.Len for a map that a cell's goroutine may be writing.
func Len(m reflect.Value) int {
	defer Lock(m.UnsafePointer()).Unlock()
	return m.Len()
}

// Entries is m.Seq2 for a map that a cell's goroutine may be writing. It yields the
// entries that the map had when it was called.
func Entries(m reflect.Value) iter.Seq2[reflect.Value, reflect.Value] {
	m = m.Convert(m.Type()) // if m is a variable, this reads it once
	defer Lock(m.UnsafePointer()).Unlock()
	entries := make([][2]reflect.Value, 0, m.Len())
	for key, element := range m.Seq2() {
		entries = append(entries, [2]reflect.Value{key, element})
	}
	return func(yield func(key, element reflect.Value) bool) {
		for _, entry := range entries {
			if !yield(entry[0], entry[1]) {
				return
			}
		}
	}
}
