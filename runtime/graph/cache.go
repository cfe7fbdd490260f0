package graph

import (
	"slices"
	"sync"

	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
)

const (
	// A function keeps mostVersions traces, of which mostPerKey for the same arguments.
	mostVersions, mostPerKey = 64, 4
	// It is traced too often if that happens recentTraces times within recentCalls calls.
	recentTraces, recentCalls = 10, 20
)

// A cache holds the versions of one function.
type cache struct {
	mu       sync.Mutex
	versions []*version // the latest used first
	calls    int
	traced   []int // the numbers of the latest calls that traced
	warned   []string
}

// find returns the version for a key whose guards hold, or else why there is none.
func (c *cache) find(key []byte) (found *version, cause string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls++
	for i, v := range c.versions {
		if v.key != string(key) {
			continue
		}
		guard := trace.Broken(v.guards)
		if guard == nil {
			copy(c.versions[1:], c.versions[:i])
			c.versions[0] = v
			return v, ""
		}
		if cause == "" {
			cause = guard.What + " had changed"
		}
	}
	if cause == "" {
		cause = "its arguments were new: (" + describeKey(key) + "); keep shapes fixed, and pass numbers that change as tensors"
	}
	c.traced = append(c.traced[max(0, len(c.traced)+1-recentTraces):], c.calls)
	return nil, cause
}

// add returns the versions that it pushes out.
func (c *cache) add(added *version) (dropped []*version) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept, alike := []*version{added}, 1
	for _, v := range c.versions {
		if v.key == added.key {
			alike++
		}
		if len(kept) == mostVersions || v.key == added.key && alike > mostPerKey {
			dropped = append(dropped, v)
		} else {
			kept = append(kept, v)
		}
	}
	c.versions = kept
	return dropped
}

func (c *cache) tracesTooOften() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.traced) == recentTraces && c.calls-c.traced[0] < recentCalls
}

// firstWarning reports whether nothing has been said on a topic yet.
func (c *cache) firstWarning(topic string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Contains(c.warned, topic) {
		return false
	}
	c.warned = append(c.warned, topic)
	return true
}
