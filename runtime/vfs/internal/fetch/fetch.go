// Package fetch makes the HTTP requests of the hf:// and http(s):// filesystems. It follows
// redirects, gives a token to one origin alone, ends requests that stall, retries and resumes.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gonabla/gonabla/internal/base/lazyregexp"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/version"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs/internal/retry"
)

// Retries is the policy of the filesystems. Tests shorten its delays.
var Retries = retry.Policy{Retries: 5, FirstDelay: 500 * time.Millisecond, LongestDelay: 8 * time.Second}

const (
	maxRedirects = 10
	// longestWait is the most that a server may ask a client to wait. The Hub counts requests over five minutes.
	longestWait = 5 * time.Minute
)

// A Client holds the settings of some requests.
type Client struct {
	Policy retry.Policy
	// Stall is how long a server may send nothing.
	Stall time.Duration
	// Token is sent as a bearer token to URLs with the scheme, host and port of Origin, and to no others.
	Token  string
	Origin *url.URL
	// StopAt, if set, reports whether a redirect is the answer, and is not to be followed.
	StopAt func(*http.Response) bool
}

// A Refusal is an answer with a status of 400 or more.
type Refusal struct {
	Status int
	Header http.Header
}

func (r *Refusal) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the server answered %d %s", r.Status, http.StatusText(r.Status)))
}

// RefusalOf returns the refusal in an error's chain, or else one whose status is 0.
func RefusalOf(err error) *Refusal {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r
	}
	return &Refusal{}
}

// rateLimitReset finds the seconds in a RateLimit header, such as `"api";r=0;t=55`.
var rateLimitReset = lazyregexp.New(`\br=0\s*;\s*t=(\d+)`)

// wait returns how long the server has asked to be left alone.
func (r *Refusal) wait() time.Duration {
	after := r.Header.Get("Retry-After")
	if date, err := http.ParseTime(after); err == nil {
		return time.Until(date)
	}
	if reset := rateLimitReset().FindStringSubmatch(r.Header.Get("RateLimit")); after == "" && reset != nil {
		after = reset[1]
	}
	seconds, _ := strconv.ParseUint(after, 10, 31)
	return time.Duration(seconds) * time.Second
}

// Do sends a request and gives the answer to read. It repeats both after a failure that may pass.
// Before each try it asks byteRange, if that is not nil, for the Range header. Its errors have codes.
func (c Client) Do(method, address string, byteRange func() string, read func(*http.Response) error) error {
	ctx, backoff := scope.Context(), retry.Backoff{Policy: c.Policy}
	reached := false
	for {
		err := c.try(ctx, method, address, byteRange, read)
		refusal := RefusalOf(err)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return retry.ErrInterrupted
		case refusal.Status != 0 && !retry.TransientStatus(refusal.Status):
			return withCode(err)
		case unreachable(err):
			if !reached { // a wrong address, or no network: waiting would only delay the news
				return withCode(err)
			}
		case !retry.Transient(err) || errors.Is(err, http.ErrSchemeMismatch):
			return withCode(err)
		case errors.Is(err, retry.ErrProgress):
			backoff.Failures = 0
		}
		reached = true
		delay, again := backoff.Next()
		switch wait := refusal.wait(); {
		case wait > longestWait:
			return status.Errorf(status.Unavailable, "", "%w, and asks for no request in the next %v", refusal, wait.Round(time.Second))
		case !again && backoff.Failures > 1:
			return status.Errorf(status.Unavailable, "", "gave up after %d tries: %w", backoff.Failures, withoutURL(err))
		case !again:
			return withCode(err)
		default:
			if err := retry.Sleep(ctx, max(delay, wait)); err != nil {
				return err
			}
		}
	}
}

// unreachable reports whether a connection could not be made, for a reason other than time.
func unreachable(err error) bool {
	e, ok := errors.AsType[*net.OpError](err)
	return ok && (e.Op == "dial" || e.Op == "proxyconnect") && !e.Timeout()
}

var statusCodes = map[int]status.Code{
	http.StatusBadRequest:   status.InvalidArgument,
	http.StatusUnauthorized: status.Unauthenticated,
	http.StatusForbidden:    status.PermissionDenied,
	http.StatusNotFound:     status.NotFound,
	http.StatusGone:         status.NotFound,
}

func withCode(err error) error {
	if err = withoutURL(err); retry.Is[*status.Error](err) || retry.Is[*fs.PathError](err) {
		return err
	}
	return status.Errorf(cmp.Or(statusCodes[RefusalOf(err).Status], status.Unavailable), "", "%w", err)
}

// withoutURL drops the URL from an error of net/http. After a redirect it may be signed.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

var userAgent = sync.OnceValue(func() string { return "gonabla/" + version.String() })

func (c Client) try(ctx context.Context, method, address string, byteRange func() string, read func(*http.Response) error) error {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return status.Errorf(status.InvalidArgument, "", "%w", withoutURL(err))
	}
	if request.URL.Hostname() == "" {
		return status.Errorf(status.InvalidArgument, "", "the URL names no host")
	}
	request.Header.Set("User-Agent", userAgent())
	request.Header.Set("Accept-Encoding", "identity") // sizes and ranges then count the file's own bytes
	if byteRange != nil {
		if value := byteRange(); value != "" {
			request.Header.Set("Range", value)
		}
	}
	response, err := (&http.Client{Transport: retry.StallGuard{Next: c, Limit: c.Stall}, CheckRedirect: c.checkRedirect}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return &Refusal{response.StatusCode, response.Header}
	}
	if response.StatusCode >= http.StatusMultipleChoices && (c.StopAt == nil || !c.StopAt(response)) {
		return status.Errorf(status.Unavailable, "", "the server answered %d, and named no other place", response.StatusCode)
	}
	return read(response)
}

// RoundTrip adds the token to each request of a chain of redirects that may have it. A header
// on the first request would not do: net/http passes that on to subdomains and other ports.
func (c Client) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.Token != "" && request.URL.Scheme == c.Origin.Scheme && strings.EqualFold(request.URL.Host, c.Origin.Host) {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	return http.DefaultTransport.RoundTrip(request)
}

func (c Client) checkRedirect(next *http.Request, earlier []*http.Request) error {
	next.Header.Del("Referer") // it would tell the next host a signed URL
	switch scheme := next.URL.Scheme; {
	case c.StopAt != nil && c.StopAt(next.Response):
		return http.ErrUseLastResponse
	case len(earlier) > maxRedirects:
		return status.Errorf(status.Unavailable, "", "the server redirected more than %d times", maxRedirects)
	case scheme != "https" && scheme != earlier[len(earlier)-1].URL.Scheme:
		return status.Errorf(status.PermissionDenied, "", "the server redirects to %s, which is not https; if you trust that address, use it", next.URL)
	}
	return nil
}
