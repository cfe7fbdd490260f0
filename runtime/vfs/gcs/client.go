package gcs

import (
	"context"
	"net/http"
	"sync/atomic"

	"google.golang.org/api/option"
	"google.golang.org/api/storage/v1"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/runtime/vfs/internal/retry"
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
	options := []option.ClientOption{option.WithHTTPClient(&http.Client{Transport: retry.StallGuard{Next: keepGzip{transport}, Limit: s.stall}})}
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
