package gcs

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

func twoSmallBlocks(c *settings) { c.blockSize, c.cacheSize = 4, 8 }

func TestReadAheadGrowsToTheBlockSize(t *testing.T) {
	s, text := newServer(t, func(c *settings) { c.blockSize = 2 << 20 }), numbers(4<<20)
	f := open(t, s.put("x", text))
	var got bytes.Buffer
	if _, err := io.Copy(struct{ io.Writer }{&got}, f); err != nil || got.String() != text {
		t.Fatalf("read %d bytes, %v", got.Len(), err)
	}
	s.wantRanges("0-262143 262144-1310719 1310720-3407871 3407872-4194303")
	wantRead(t, f, 100, text[100:110])
	wantRead(t, f, 200, text[200:1_000_000])
	s.wantRanges("100-262243 262244-1310819")
}

func TestNoBlocksMeansExactRanges(t *testing.T) {
	s := newServer(t, func(c *settings) { c.blockSize, c.cacheSize = 0, 8 })
	f := open(t, s.put("x", "0123456789"))
	wantRead(t, f, 2, "234")
	wantRead(t, f, 2, "234")
	s.wantRanges("2-4 2-4")
}

func TestBlockCache(t *testing.T) {
	s := newServer(t, twoSmallBlocks)
	uri := s.put("x", "0123456789")
	wantRead(t, open(t, uri), 2, "2345")
	f := open(t, uri)
	wantRead(t, f, 0, "0")
	s.wantRanges("0-3 4-7")
	wantRead(t, f, 9, "9") // drops the middle block, which was used longest ago
	wantRead(t, f, 1, "1")
	wantRead(t, f, 4, "4")
	s.wantRanges("8-9 4-7")
	wantRead(t, f, 0, "012345678") // larger than the cache
	wantRead(t, f, 3, "34")
	s.wantRanges("0-8")

	s.put("x", "abcdefghij")
	g := open(t, uri)
	wantError(t, second(f.ReadRange(0, 1)), status.Aborted, "replaced or removed")
	wantRead(t, g, 0, "a")
	must(t, vfs.Remove(uri))
	wantError(t, second(g.ReadRange(0, 1)), status.Aborted, "replaced or removed")
}

func TestStaleBlockDropsItsFile(t *testing.T) {
	s := newServer(t, twoSmallBlocks, func(c *settings) { c.blockAge = time.Millisecond })
	f := open(t, s.put("x", "0123456789"))
	for range 2 {
		wantRead(t, f, 3, "34")
		s.wantRanges("0-3 4-7")
		time.Sleep(2 * time.Millisecond)
	}
}

func TestBlockIsFetchedOnce(t *testing.T) {
	s := newServer(t, twoSmallBlocks)
	f := open(t, s.put("x", "0123456789"))
	s.inject("download", after(func() { time.Sleep(20 * time.Millisecond) }))
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { wantRead(t, f, 1, "12") })
	}
	group.Wait()
	s.wantRanges("0-3")
}

func TestShortBlock(t *testing.T) {
	s := newServer(t, twoSmallBlocks)
	f := open(t, s.put("x", "0123456789"))
	wantRead(t, f, 4, "4")
	s.inject("download", func(w http.ResponseWriter, _ *http.Request, _ func() *httptest.ResponseRecorder) {
		w.WriteHeader(http.StatusPartialContent)
		_, _ = io.WriteString(w, "01")
	})
	wantError(t, second(f.ReadRange(0, 1)), status.Internal, "ends at byte 2")
	wantRead(t, f, 0, "0123")
}

func TestStatCache(t *testing.T) {
	s := newServer(t, func(c *settings) { c.statAge, c.statEntries = time.Hour, 2 })
	wantSize := func(name string, size int64, requests int) {
		t.Helper()
		if info, err := vfs.Stat(s.root + name); info.Size != size || err != nil {
			t.Errorf("%s: %v, %v; want %d bytes", name, info, err, size)
		}
		s.wantRequests("stat", requests)
	}
	wantError(t, second(vfs.Stat(s.root+"a")), status.NotFound, "no such object")
	for _, name := range []string{"a", "b", "c"} {
		s.put(name, "1")
	}
	wantSize("a", 1, 2) // the failure was not cached
	wantSize("b", 1, 1)
	s.put("a", "22")
	wantSize("a", 1, 0)
	wantSize("c", 1, 1) // drops b
	wantSize("a", 1, 0)
	wantSize("b", 1, 1)
	wantRead(t, open(t, s.root+"a"), 0, "22")
	must(t, vfs.WriteFile(s.root+"a", []byte("333")))
	wantSize("a", 3, 3)

	for _, age := range []time.Duration{0, time.Millisecond} {
		s = newServer(t, func(c *settings) { c.statAge = age })
		for _, text := range []string{"1", "22"} {
			s.put("a", text)
			wantSize("a", int64(len(text)), 1)
			time.Sleep(2 * age)
		}
	}
}
