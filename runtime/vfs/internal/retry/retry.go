// Package retry repeats the requests of the network filesystems, with exponential backoff, until
// they succeed, fail for good or their cell is interrupted.
package retry

import (
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/gonabla/gonabla/runtime/status"
)

var (
	// ErrInterrupted is the error of a request whose cell was interrupted.
	ErrInterrupted = status.Errorf(status.Cancelled, "", "interrupted")
	// ErrProgress, joined to a failure, says that the try got somewhere, so the count of failures starts again.
	ErrProgress = errors.New("after some progress")
)

// A Policy says how often to try again, and how long to wait.
type Policy struct {
	Retries                  int64
	FirstDelay, LongestDelay time.Duration
}

// A Backoff counts the failures in a row of one request.
type Backoff struct {
	Policy
	Failures int64
}

// Next counts a failure. It returns how long to wait before another try, if one is left.
func (b *Backoff) Next() (time.Duration, bool) {
	delay := b.FirstDelay
	for i := int64(0); i < b.Failures && 0 < delay && delay < b.LongestDelay; i++ {
		delay *= 2
	}
	delay = min(delay, b.LongestDelay)
	b.Failures++
	return delay + rand.N(min(delay, time.Second)+1), b.Failures <= b.Retries
}

// Sleep waits for a time, or until an interrupt.
func Sleep(ctx context.Context, delay time.Duration) error {
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return ErrInterrupted
	}
}

// TransientStatus reports whether an HTTP status invites another try.
func TransientStatus(code int) bool {
	return code == http.StatusRequestTimeout || code == http.StatusTooManyRequests || code >= 500 && code != http.StatusNotImplemented
}

// Transient reports whether another try might succeed, after a failure that has no HTTP status.
// A cut connection has too many errors to list, so this knows those that are not one.
func Transient(err error) bool {
	if e, ok := errors.AsType[*net.DNSError](err); ok {
		return !e.IsNotFound
	}
	if e, ok := errors.AsType[*url.Error](err); ok && e.Op == "parse" {
		return false
	}
	return !Is[*status.Error](err) && !Is[*fs.PathError](err) && !Is[*tls.CertificateVerificationError](err)
}

// Is reports whether an error of type E is in the chain.
func Is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
