package gcs

import (
	"container/list"
	"sync"
	"time"
)

// An lru is a cache that drops what was used longest ago.
type lru[K comparable, V any] struct {
	capacity int64 // the most that the entries' costs add up to; 0 is no limit

	mu      sync.Mutex
	cost    int64
	order   list.List // of *entry, the latest first
	entries map[K]*list.Element
	drops   int64 // the calls of drop so far
}

type entry[K comparable, V any] struct {
	key   K
	value V
	cost  int64
	added time.Time
}

func newLRU[K comparable, V any](capacity int64) *lru[K, V] {
	return &lru[K, V]{capacity: capacity, entries: map[K]*list.Element{}}
}

// get returns a value with its age.
func (c *lru[K, V]) get(key K) (value V, age time.Duration, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	element, ok := c.entries[key]
	if !ok {
		return value, 0, false
	}
	c.order.MoveToFront(element)
	e := element.Value.(*entry[K, V])
	return e.value, time.Since(e.added), true
}

// fill caches what load returns, unless it fails. Nor is it cached if anything
// was dropped meanwhile, since it may be from before that change.
func (c *lru[K, V]) fill(key K, cost int64, load func() (V, error)) (V, error) {
	c.mu.Lock()
	drops := c.drops
	c.mu.Unlock()
	value, err := load()
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, ok := c.entries[key]; ok {
		c.remove(old)
	}
	if err == nil && drops == c.drops {
		c.entries[key] = c.order.PushFront(&entry[K, V]{key, value, cost, time.Now()})
		for c.cost += cost; c.capacity > 0 && c.cost > c.capacity; {
			c.remove(c.order.Back())
		}
	}
	return value, err
}

// drop removes the entries whose keys match.
func (c *lru[K, V]) drop(match func(K) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drops++
	c.removeAll(match)
}

// prune is drop for entries that are only of no more use, and leaves fills alone.
func (c *lru[K, V]) prune(match func(K) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeAll(match)
}

func (c *lru[K, V]) removeAll(match func(K) bool) {
	for key, element := range c.entries {
		if match(key) {
			c.remove(element)
		}
	}
}

func (c *lru[K, V]) remove(element *list.Element) {
	e := c.order.Remove(element).(*entry[K, V])
	c.cost -= e.cost
	delete(c.entries, e.key)
}
