// Package registry holds what users add to the runtime's tables while it runs.
//
// A name is taken once, except that a cell may replace what a cell registered:
// cells are run again as they are edited, while two packages that claim one name
// are a fault.
package registry

import (
	"sync"

	"github.com/gonabla/gonabla/internal/core/scope"
)

// A Table maps names to values. The zero Table is empty, and reading takes no lock.
type Table[V any] struct {
	mu      sync.Mutex // orders the writers
	entries sync.Map
}

type entry[V any] struct {
	value    V
	fromCell bool
}

// Get returns the value under a name, or the zero V.
func (t *Table[V]) Get(name string) (value V) {
	if e, ok := t.entries.Load(name); ok {
		return e.(entry[V]).value
	}
	return value
}

// Add puts a value under a name, and reports false if the name is taken.
func (t *Table[V]) Add(name string, value V) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	fromCell := scope.Current().Locator != nil
	if old, taken := t.entries.Load(name); taken && (!fromCell || !old.(entry[V]).fromCell) {
		return false
	}
	t.entries.Store(name, entry[V]{value, fromCell})
	return true
}

// Values returns the values, in no order.
func (t *Table[V]) Values() (values []V) {
	for _, e := range t.entries.Range {
		values = append(values, e.(entry[V]).value)
	}
	return values
}
