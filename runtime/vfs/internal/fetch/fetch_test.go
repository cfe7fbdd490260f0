package fetch

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs/internal/retry"
)

func TestAStalledDownloadResumes(t *testing.T) {
	var stalled atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if stalled.Swap(true) {
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader("abcdef"))
			return
		}
		fmt.Fprint(w, "abc")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	var got bytes.Buffer
	client := Client{Policy: retry.Policy{Retries: 1000}, Stall: 50 * time.Millisecond}
	if err := client.CopyRange(&got, server.URL, 0, 6, nil); err != nil || got.String() != "abcdef" {
		t.Errorf("got %q, %v", &got, err)
	}
}

func TestHTTPSIsNotLeftForHTTP(t *testing.T) {
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer plain.Close()
	secure := httptest.NewTLSServer(http.RedirectHandler(plain.URL, http.StatusFound))
	defer secure.Close()
	transport := http.DefaultTransport
	defer func() { http.DefaultTransport = transport }()
	http.DefaultTransport = secure.Client().Transport
	if err := (Client{Stall: time.Minute}).Do(http.MethodGet, secure.URL, nil, nil); status.CodeOf(err) != status.PermissionDenied {
		t.Errorf("got %v", err)
	}
}

func TestTheServersWaitIsRead(t *testing.T) {
	for want, header := range map[time.Duration]http.Header{
		7 * time.Second:  {"Retry-After": {"7"}},
		55 * time.Second: {"Ratelimit": {`"api";r=0;t=55`}},
		0:                {"Ratelimit": {`"api";r=9;t=55`}},
	} {
		if got := (&Refusal{Header: header}).wait(); got != want {
			t.Errorf("%v: got %v", header, got)
		}
	}
}

type lastText struct {
	sync.Mutex
	text string
}

func (l *lastText) Show(id string, bundle display.Bundle) { l.Update(id, bundle) }

func (l *lastText) Update(_ string, bundle display.Bundle) {
	l.Lock()
	defer l.Unlock()
	l.text = bundle[display.Text]
}

func TestALongDownloadShowsABar(t *testing.T) {
	for hidden, want := range map[bool]string{false: "a b ████████████░░░░░░░░░░░░ 10.0 MB/20.0 MB · ", true: ""} {
		var shown lastText
		previous := display.SetSink(&shown)
		bar := NewProgress("a\x1bb", 20e6, hidden)
		_, _ = bar.Write(make([]byte, 10e6))
		bar.Close()
		display.EndCell()
		display.SetSink(previous)
		if !strings.HasPrefix(shown.text, want) || hidden && shown.text != "" {
			t.Errorf("got %q", shown.text)
		}
	}
}
