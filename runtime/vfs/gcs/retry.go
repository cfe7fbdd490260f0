package gcs

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"cloud.google.com/go/auth"
	"google.golang.org/api/googleapi"

	"github.com/gonabla/gonabla/runtime/status"
)

// A backoff counts the failures in a row of one request.
type backoff struct {
	*settings
	failures int64
}

// next returns how long to wait before another try, if one is left.
func (b *backoff) next() (time.Duration, bool) {
	delay := b.firstDelay
	for i := int64(0); i < b.failures && 0 < delay && delay < b.longestDelay; i++ {
		delay *= 2
	}
	delay = min(delay, b.longestDelay)
	b.failures++
	return delay + rand.N(min(delay, time.Second)+1), b.failures <= b.retries
}

// wait sleeps after a transient failure. It returns an error if that was the last try.
func (b *backoff) wait(ctx context.Context, failure error) error {
	delay, again := b.next()
	if !again {
		return status.Errorf(status.Aborted, "", "gave up after %d tries: %s", b.failures, message(failure))
	}
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return errInterrupted
	}
}

// errProgress, joined to a failure, says that the try got somewhere.
var errProgress = errors.New("after some progress")

// retry calls try until it succeeds or fails for good. Its errors have codes.
func (s *store) retry(try func(context.Context) error) error {
	ctx, b := callerContext(), backoff{settings: &s.settings}
	for {
		err := try(ctx)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return errInterrupted
		case !transient(err):
			return s.withCode(err)
		case errors.Is(err, errProgress):
			b.failures = 0
		}
		if err := b.wait(ctx, err); err != nil {
			return err
		}
	}
}

// httpStatus returns the status with which the service refused a request, or 0.
func httpStatus(err error) int {
	if e, ok := errors.AsType[*googleapi.Error](err); ok {
		return e.Code
	}
	return 0
}

func transientStatus(code int) bool {
	return code == http.StatusRequestTimeout || code == http.StatusTooManyRequests || code >= 500 && code != http.StatusNotImplemented
}

// transient reports whether another try might succeed. A cut connection has too
// many errors to list, so this knows those that are not one.
func transient(err error) bool {
	if code := httpStatus(err); code != 0 {
		damaged := code == http.StatusBadRequest && strings.Contains(strings.ToLower(err.Error()), "crc32c")
		return transientStatus(code) || damaged
	}
	if e, ok := errors.AsType[*auth.Error](err); ok && e.Response != nil {
		return transientStatus(e.Response.StatusCode)
	}
	if e, ok := errors.AsType[*net.DNSError](err); ok {
		return !e.IsNotFound
	}
	if e, ok := errors.AsType[*url.Error](err); ok && e.Op == "parse" {
		return false
	}
	return !is[*status.Error](err) && !is[*fs.PathError](err) && !is[*tls.CertificateVerificationError](err)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

var statusCodes = map[int]status.Code{
	http.StatusBadRequest:                   status.InvalidArgument,
	http.StatusUnauthorized:                 status.Unauthenticated,
	http.StatusForbidden:                    status.PermissionDenied,
	http.StatusNotFound:                     status.NotFound,
	http.StatusConflict:                     status.Aborted,
	http.StatusPreconditionFailed:           status.FailedPrecondition,
	http.StatusRequestedRangeNotSatisfiable: status.OutOfRange,
	http.StatusNotImplemented:               status.Unimplemented,
}

// withCode gives a lasting failure its code.
func (s *store) withCode(err error) error {
	code := cmp.Or(statusCodes[httpStatus(err)], status.Unknown)
	switch {
	case is[*status.Error](err) || is[*fs.PathError](err):
		return err
	case is[*auth.Error](err):
		code = status.Unauthenticated
	case httpStatus(err) == 0:
		code = status.Unavailable
	}
	var advice string
	if code == status.Unauthenticated || code == status.PermissionDenied && s.anonymous {
		s.refused.Store(true)
		if s.anonymous {
			advice = "; no credentials were found: run gcloud auth application-default login, or set GOOGLE_APPLICATION_CREDENTIALS"
		}
	}
	if s.payer == "" && strings.Contains(strings.ToLower(message(err)), "requester pays") {
		advice += "; set GCS_USER_PROJECT to the project that is to be billed"
	}
	return status.Errorf(code, "", "%s%s", message(err), advice)
}

// message returns an error's text without its URL, which for an upload is a credential.
func message(err error) string {
	if e, ok := errors.AsType[*googleapi.Error](err); ok {
		return cmp.Or(e.Message, http.StatusText(e.Code))
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err.Error()
	}
	return err.Error()
}
