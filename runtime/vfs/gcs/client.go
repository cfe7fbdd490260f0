package gcs

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"google.golang.org/api/option"
	"google.golang.org/api/storage/v1"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// A store is a connection to the service, with its caches.
type store struct {
	settings
	objects *storage.ObjectsService
	folders *storage.FoldersService
	stats   *lru[object, vfs.Info]
	blocks  *blockCache // nil if it is off

	// anonymous is set when no credentials were found. Public buckets need none.
	anonymous bool
	// refused asks for a new connection, since the user may have logged in by then.
	refused atomic.Bool
}

func connect(settings settings) (*store, error) {
	s := &store{settings: settings, stats: newLRU[object, vfs.Info](settings.statEntries)}
	if s.blockSize > 0 && s.cacheSize > 0 {
		s.blocks = newBlockCache(s.blockSize, s.cacheSize, s.blockAge)
	}
	transport, err := s.authorise()
	if err != nil {
		return nil, status.Errorf(status.Unauthenticated, "", "cannot use Google's credentials: %v", err)
	}
	if s.payer != "" {
		transport = billTo{transport, s.payer}
	}
	options := []option.ClientOption{option.WithHTTPClient(&http.Client{Transport: stallGuard{keepGzip{transport}, s.stall}})}
	if s.endpoint != "" {
		options = append(options, option.WithEndpoint(s.endpoint))
	}
	service, err := storage.NewService(context.Background(), options...)
	if err != nil {
		return nil, err
	}
	s.objects, s.folders = service.Objects, service.Folders
	return s, nil
}

// billTo names the project that pays for each request, as a requester-pays bucket demands.
type billTo struct {
	next    http.RoundTripper
	project string
}

func (b billTo) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	query := request.URL.Query()
	query.Set("userProject", b.project)
	request.URL.RawQuery = query.Encode()
	return b.next.RoundTrip(request)
}

// keepGzip asks for an object as it is stored, in a request whose context has the
// key keepGzip{}. Otherwise the service unpacks it, and its size, ranges and CRC
// no longer apply. The generated client refuses to send the header itself.
type keepGzip struct{ next http.RoundTripper }

func (k keepGzip) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Context().Value(keepGzip{}) != nil {
		request = request.Clone(request.Context())
		request.Header.Set("Accept-Encoding", "gzip")
	}
	return k.next.RoundTrip(request)
}

var errStalled = errors.New("the connection stalled")

// A stallGuard ends a request that has moved no byte for a while. A time limit
// would end large transfers too.
type stallGuard struct {
	next  http.RoundTripper
	limit time.Duration
}

func (g stallGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(g.limit, func() { cancel(errStalled) })
	moved := func() { timer.Reset(g.limit) }
	finish := func() {
		timer.Stop()
		cancel(nil)
	}
	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = watchedBody{request.Body, moved, func() {}}
	}
	response, err := g.next.RoundTrip(request)
	if err != nil {
		finish()
		return nil, err
	}
	response.Body = watchedBody{response.Body, moved, finish}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	moved, closed func()
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.moved()
	return b.ReadCloser.Read(p)
}

func (b watchedBody) Close() error {
	defer b.closed()
	return b.ReadCloser.Close()
}
