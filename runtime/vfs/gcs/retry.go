package gcs

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"cloud.google.com/go/auth"
	"google.golang.org/api/googleapi"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs/internal/retry"
)

func (s *settings) backoff() retry.Backoff {
	return retry.Backoff{Policy: retry.Policy{Retries: s.retries, FirstDelay: s.firstDelay, LongestDelay: s.longestDelay}}
}

// wait sleeps after a transient failure. It returns an error if that was the last try.
func wait(ctx context.Context, b *retry.Backoff, failure error) error {
	delay, again := b.Next()
	if !again {
		return status.Errorf(status.Aborted, "", "gave up after %d tries: %s", b.Failures, message(failure))
	}
	return retry.Sleep(ctx, delay)
}

// retry calls try until it succeeds or fails for good. Its errors have codes.
func (s *store) retry(try func(context.Context) error) error {
	ctx, b := scope.Context(), s.backoff()
	for {
		err := try(ctx)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return retry.ErrInterrupted
		case !transient(err):
			return s.withCode(err)
		case errors.Is(err, retry.ErrProgress):
			b.Failures = 0
		}
		if err := wait(ctx, &b, err); err != nil {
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

// transient reports whether another try might succeed.
func transient(err error) bool {
	if code := httpStatus(err); code != 0 {
		damaged := code == http.StatusBadRequest && strings.Contains(strings.ToLower(err.Error()), "crc32c")
		return retry.TransientStatus(code) || damaged
	}
	if e, ok := errors.AsType[*auth.Error](err); ok && e.Response != nil {
		return retry.TransientStatus(e.Response.StatusCode)
	}
	return retry.Transient(err)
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
	case retry.Is[*status.Error](err) || retry.Is[*fs.PathError](err):
		return err
	case retry.Is[*auth.Error](err):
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
