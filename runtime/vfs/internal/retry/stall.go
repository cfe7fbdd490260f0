package retry

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// A StallGuard is a transport that ends a request which has moved no byte for a while. A time
// limit would end large transfers too.
type StallGuard struct {
	Next  http.RoundTripper
	Limit time.Duration
}

// RoundTrip implements http.RoundTripper.
func (g StallGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(g.Limit, func() { cancel(fmt.Errorf("the server sent nothing for %v", g.Limit)) })
	defer timer.Stop()
	restart := func() { timer.Reset(g.Limit) }
	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = watchedBody{request.Body, restart, func() {}, func() {}}
	}
	response, err := g.Next.RoundTrip(request)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	// The time that the caller takes between two reads is not the server's.
	response.Body = watchedBody{response.Body, restart, func() { timer.Stop() }, func() { cancel(nil) }}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	beforeRead, afterRead, afterClose func()
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.beforeRead()
	defer b.afterRead()
	return b.ReadCloser.Read(p)
}

func (b watchedBody) Close() error {
	defer b.afterClose()
	return b.ReadCloser.Close()
}
