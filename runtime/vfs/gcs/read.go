package gcs

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"sync"

	"google.golang.org/api/storage/v1"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/runtime/vfs/internal/retry"
)

// A checksum is the length and the CRC-32C of some bytes.
type checksum struct {
	size int64
	crc  uint32
}

func (c *checksum) add(p []byte) {
	c.size += int64(len(p))
	c.crc = crc32.Update(c.crc, crc32.MakeTable(crc32.Castagnoli), p)
}

// encoded returns the CRC as the API writes it.
func (c checksum) encoded() string {
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, c.crc))
}

// describes reports whether an object holds these bytes. One that is encrypted
// with a customer's key may have no CRC.
func (c checksum) describes(o *storage.Object) bool {
	return o != nil && int64(o.Size) == c.size && (o.Crc32c == "" || o.Crc32c == c.encoded())
}

func checksumOf(o *storage.Object) checksum {
	c := checksum{size: int64(o.Size)}
	if crc, _ := base64.StdEncoding.DecodeString(o.Crc32c); len(crc) == 4 {
		c.crc = binary.BigEndian.Uint32(crc)
	}
	return c
}

// firstReadAhead is what a small read fetches. Reads in sequence fetch more and
// more, up to the block size, so that looking at a header is not a download.
const firstReadAhead = 256 << 10

// A reader reads one generation of an object, so it never mixes two.
type reader struct {
	store *store
	object
	*storage.Object

	mu        sync.Mutex
	buffer    []byte // never changed, only replaced
	start     int64  // of the buffer
	fetchedTo int64  // where the last fetch ended
	ahead     int64  // the size of the last read-ahead
	seen      checksum
	corrupt   error
}

func (s *store) open(o object) (vfs.Source, error) {
	// The stat cache is not asked: a stale generation could not be read.
	current, err := s.file(o)
	if err != nil {
		return nil, err
	}
	s.blocks.keepOnly(o, current.Generation)
	return &reader{store: s, object: o, Object: current}, nil
}

func (r *reader) Size() int64 { return int64(r.Object.Size) }

func (r *reader) ReadAt(p []byte, offset int64) (int, error) {
	n := int(min(int64(len(p)), max(r.Size()-offset, 0)))
	var err error
	switch cache := r.store.blocks; {
	case n == 0:
	case cache == nil:
		err = r.readBuffered(p[:n], offset)
	case int64(n) <= cache.capacity:
		err = cache.read(r, p[:n], offset)
	default:
		err = r.download(p[:n], offset)
	}
	if err == nil {
		err = r.verify(p[:n], offset)
	}
	if err != nil {
		return 0, err
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (r *reader) readBuffered(p []byte, offset int64) error {
	r.mu.Lock()
	if r.start <= offset && offset < r.start+int64(len(r.buffer)) {
		n := copy(p, r.buffer[offset-r.start:])
		p, offset = p[n:], offset+int64(n)
	}
	if len(p) == 0 {
		r.mu.Unlock()
		return nil
	}
	if offset != r.fetchedTo {
		r.ahead = 0
	}
	r.ahead = min(max(4*r.ahead, firstReadAhead), r.store.blockSize, r.Size()-offset)
	size := max(r.ahead, int64(len(p)))
	r.fetchedTo = offset + size
	r.mu.Unlock()

	if size == int64(len(p)) {
		return r.download(p, offset)
	}
	buffer := make([]byte, size)
	if err := r.download(buffer, offset); err != nil {
		return err
	}
	copy(p, buffer)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.buffer, r.start = buffer, offset
	return nil
}

// verify checks the object's CRC once reads have covered it from its start. The
// service has none for a range.
func (r *reader) verify(p []byte, offset int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if offset <= r.seen.size && r.seen.size < offset+int64(len(p)) {
		r.seen.add(p[r.seen.size-offset:])
		if r.seen.size == r.Size() && !r.seen.describes(r.Object) {
			r.store.blocks.keepOnly(r.object, 0)
			r.corrupt = status.Errorf(status.DataLoss, "", "the bytes that arrived have the CRC-32C %s, and the object has %s", r.seen.encoded(), r.Crc32c)
		}
	}
	return r.corrupt
}

// download fills p, which lies within the object. After a cut it asks for the rest.
func (r *reader) download(p []byte, offset int64) error {
	err := r.store.retry(func(ctx context.Context) error {
		if r.ContentEncoding == "gzip" {
			ctx = context.WithValue(ctx, keepGzip{}, true)
		}
		call := r.store.objects.Get(r.bucket, r.name).Generation(r.Generation).Context(ctx)
		call.Header().Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1))
		response, err := call.Download()
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusPartialContent { // the range was ignored
			if _, err := io.CopyN(io.Discard, response.Body, offset); err != nil {
				return err
			}
		}
		n, err := io.ReadFull(response.Body, p)
		p, offset = p[n:], offset+int64(n)
		switch {
		case err == nil:
			return nil
		case response.ContentLength == int64(n):
			return status.Errorf(status.Internal, "", "the object ends at byte %d, and its size is given as %d", offset, r.Size())
		case n > 0:
			return fmt.Errorf("%w, %w", err, retry.ErrProgress)
		}
		return err
	})
	if absent(err) {
		return errChanged
	}
	return err
}
