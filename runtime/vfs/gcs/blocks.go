package gcs

import (
	"errors"
	"github.com/gonabla/gonabla/runtime/vfs/internal/retry"
	"sync"
	"time"
)

// A blockCache holds aligned parts of objects, for all the files that are open.
type blockCache struct {
	*lru[blockKey, []byte]
	blockSize int64
	maxAge    time.Duration // 0 is for ever

	fetchMu  sync.Mutex
	fetching map[blockKey]*blockFetch
}

// A blockKey has the generation, so no block is ever of the wrong bytes.
type blockKey struct {
	object
	generation, offset int64
}

type blockFetch struct {
	done chan struct{}
	data []byte
	err  error
}

func newBlockCache(blockSize, capacity int64, maxAge time.Duration) *blockCache {
	return &blockCache{
		lru: newLRU[blockKey, []byte](capacity), blockSize: min(blockSize, capacity), maxAge: maxAge,
		fetching: map[blockKey]*blockFetch{},
	}
}

// keepOnly drops the blocks of an object's other generations. No object has generation 0.
func (c *blockCache) keepOnly(o object, generation int64) {
	if c != nil {
		c.prune(func(key blockKey) bool { return key.object == o && key.generation != generation })
	}
}

// read fills p, which lies within the object.
func (c *blockCache) read(r *reader, p []byte, offset int64) error {
	for len(p) > 0 {
		start := offset - offset%c.blockSize
		data, err := c.block(r, blockKey{r.object, r.Generation, start})
		if err != nil {
			return err
		}
		n := copy(p, data[offset-start:])
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

// block returns a block, which is fetched once however many goroutines want it.
func (c *blockCache) block(r *reader, key blockKey) ([]byte, error) {
	for {
		data, fetch, first := c.claim(key)
		if fetch == nil {
			return data, nil
		}
		if first {
			size := min(c.blockSize, r.Size()-key.offset)
			fetch.data, fetch.err = c.fill(key, size, func() ([]byte, error) {
				data := make([]byte, size)
				return data, r.download(data, key.offset)
			})
			c.fetchMu.Lock()
			delete(c.fetching, key)
			c.fetchMu.Unlock()
			close(fetch.done)
			return fetch.data, fetch.err
		}
		select {
		case <-fetch.done:
			if !errors.Is(fetch.err, retry.ErrInterrupted) { // which was another cell's
				return fetch.data, fetch.err
			}
		case <-retry.CallerContext().Done():
			return nil, retry.ErrInterrupted
		}
	}
}

// claim returns a cached block, or else its fetch, which the first caller must make.
func (c *blockCache) claim(key blockKey) (data []byte, fetch *blockFetch, first bool) {
	c.fetchMu.Lock()
	defer c.fetchMu.Unlock()
	if data, age, ok := c.get(key); ok {
		if c.maxAge == 0 || age <= c.maxAge {
			return data, nil, false
		}
		c.keepOnly(key.object, 0)
	}
	if fetch = c.fetching[key]; fetch != nil {
		return nil, fetch, false
	}
	fetch = &blockFetch{done: make(chan struct{})}
	c.fetching[key] = fetch
	return nil, fetch, true
}
