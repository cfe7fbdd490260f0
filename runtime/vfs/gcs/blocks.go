package gcs

import (
	"errors"
	"fmt"
	"time"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/vfs/internal/retry"

	"golang.org/x/sync/singleflight"
)

// A blockCache holds aligned parts of objects, for all the files that are open.
type blockCache struct {
	*lru[blockKey, []byte]
	blockSize int64
	maxAge    time.Duration // 0 is for ever

	fetching singleflight.Group
}

// A blockKey has the generation, so no block is ever of the wrong bytes.
type blockKey struct {
	object
	generation, offset int64
}

func newBlockCache(blockSize, capacity int64, maxAge time.Duration) *blockCache {
	return &blockCache{lru: newLRU[blockKey, []byte](capacity), blockSize: min(blockSize, capacity), maxAge: maxAge}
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
	if data, ok := c.cached(key); ok {
		return data, nil
	}
	ctx, size := scope.Context(), min(c.blockSize, r.Size()-key.offset)
	fetch := func() (any, error) {
		if data, ok := c.cached(key); ok { // another fetch has ended since
			return data, nil
		}
		return c.fill(key, size, func() ([]byte, error) {
			data := make([]byte, size)
			return data, r.download(data, key.offset)
		})
	}
	for ctx.Err() == nil {
		select {
		case fetched := <-c.fetching.DoChan(fmt.Sprint(key), fetch):
			if !errors.Is(fetched.Err, retry.ErrInterrupted) { // which may have been another cell's
				return fetched.Val.([]byte), fetched.Err
			}
		case <-ctx.Done():
		}
	}
	return nil, retry.ErrInterrupted
}

func (c *blockCache) cached(key blockKey) ([]byte, bool) {
	data, age, ok := c.get(key)
	if ok && c.maxAge != 0 && age > c.maxAge {
		c.keepOnly(key.object, 0)
		return nil, false
	}
	return data, ok
}
