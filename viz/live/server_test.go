package live

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/display/board"
)

func listen(t *testing.T) *Server {
	t.Helper()
	s, err := Listen("")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func (s *Server) origin() string { return "http://127.0.0.1:" + s.port }

// dial opens the feed, and returns the status of the reply.
func dial(t *testing.T, url string, header http.Header) (*websocket.Conn, int) {
	t.Helper()
	conn, reply, err := new(websocket.Dialer).Dial("ws"+strings.TrimPrefix(url, "http")+"feed", header)
	if reply == nil {
		t.Fatal(err)
	}
	if conn != nil {
		t.Cleanup(func() { conn.Close() })
		_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	}
	return conn, reply.StatusCode
}

func attach(t *testing.T, s *Server) *websocket.Conn {
	t.Helper()
	conn, status := dial(t, s.URL(), http.Header{"Origin": {s.origin()}})
	if conn == nil {
		t.Fatalf("got status %d", status)
	}
	return conn
}

func addFigure(title, svg string) {
	board.Add("figure", 1, board.Fixed(board.Message{Figure: &board.Picture{Title: title, SVG: svg}}))
}

func awaitFigure(t *testing.T, conn *websocket.Conn, title string) {
	t.Helper()
	for {
		var message struct{ Figure board.Picture }
		if err := conn.ReadJSON(&message); err != nil {
			t.Fatal(err)
		}
		if message.Figure.Title == title {
			return
		}
	}
}

func awaitClose(t *testing.T, conn *websocket.Conn) {
	t.Helper()
	for {
		if _, _, err := conn.ReadMessage(); err != nil {
			if strings.Contains(err.Error(), "timeout") {
				t.Error("the connection stayed open")
			}
			return
		}
	}
}

func TestAddresses(t *testing.T) {
	s, other := listen(t), listen(t)
	if !strings.HasPrefix(s.URL(), "http://127.0.0.1:") || !s.loopback || len(s.token) < 26 || s.token == other.token {
		t.Errorf("got %s and %s", s.URL(), other.URL())
	}
	for address, want := range map[string]string{"8080": "not an address", ":" + s.port: "127.0.0.1:" + s.port} {
		if _, err := Listen(address); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", address, err, want)
		}
	}
	conn := attach(t, s)
	s.Close()
	awaitClose(t, conn)
	again, err := Listen(":" + s.port)
	if err != nil {
		t.Fatalf("the port was not freed: %v", err)
	}
	again.Close()
}

func TestRequestsAreChecked(t *testing.T) {
	s := listen(t)
	for _, c := range []struct {
		name, token, host, origin string
		page, feed                int
	}{
		{"own page", s.token, "", s.origin(), 200, 101},
		{"tunnel", s.token, "localhost:9", "http://localhost:9", 200, 101},
		{"no origin", s.token, "", "", 200, 403},
		{"no token", "", "", s.origin(), 403, 403},
		{"short token", s.token[:25], "", s.origin(), 403, 403},
		{"long token", s.token + "A", "", s.origin(), 403, 403},
		{"other site", s.token, "", "http://other.test", 403, 403},
		{"other port", s.token, "", "http://127.0.0.1:9", 403, 403},
		{"sandboxed frame", s.token, "", "null", 403, 403},
		{"rebound name", s.token, "other.test", "http://other.test", 403, 403},
	} {
		url, header := s.origin()+"/"+c.token+"/", http.Header{}
		if c.origin != "" {
			header.Set("Origin", c.origin)
		}
		if c.host != "" {
			header.Set("Host", c.host)
		}
		request, _ := http.NewRequest(http.MethodGet, url, nil)
		request.Header, request.Host = header, c.host
		reply, err := new(http.Transport).RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		reply.Body.Close()
		if _, feed := dial(t, url, header); reply.StatusCode != c.page || feed != c.feed {
			t.Errorf("%s: got %d and %d, want %d and %d", c.name, reply.StatusCode, feed, c.page, c.feed)
		}
		if !strings.Contains(reply.Header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: there is no content security policy", c.name)
		}
	}
}

func TestBrowsersAndTheirMessagesAreBounded(t *testing.T) {
	s := listen(t)
	var conns []*websocket.Conn
	for range mostBrowsers {
		conns = append(conns, attach(t, s))
	}
	if _, status := dial(t, s.URL(), http.Header{"Origin": {s.origin()}}); status != http.StatusServiceUnavailable {
		t.Errorf("one browser too many got status %d", status)
	}
	for i, text := range []string{`{"name":"` + strings.Repeat("x", longestQuery) + `"}`, "os.Exit(1)"} {
		if err := conns[i].WriteMessage(websocket.TextMessage, []byte(text)); err != nil {
			t.Fatal(err)
		}
		awaitClose(t, conns[i])
	}
	addFigure("still served", "")
	awaitFigure(t, conns[2], "still served")
}

func TestStalledBrowserHoldsUpNobody(t *testing.T) {
	s := listen(t)
	addFigure("large", strings.Repeat("x", 16<<20)) // more than a socket holds
	stalled := attach(t, s)
	for { // until the server is in the middle of writing it
		_, reader, err := stalled.NextReader()
		if err != nil {
			t.Fatal(err)
		}
		var start [100]byte
		if n, _ := reader.Read(start[:]); strings.Contains(string(start[:n]), `"large"`) {
			break
		}
	}
	for range 1000 {
		addFigure("skipped", "")
	}
	addFigure("latest", "")
	awaitFigure(t, attach(t, s), "latest")
	awaitFigure(t, stalled, "latest")
}

func TestServerIsNoPartOfTheCellThatOpenedIt(t *testing.T) {
	defer scope.Restore(scope.Current())
	task := scope.NewTask()
	scope.Set(scope.State{Task: task})
	s := listen(t)
	scope.Set(scope.State{})
	task.Cancel()
	board.Add("figure", 1, func() board.Reader {
		scope.ExitIfCancelled() // as every op does
		return board.Fixed(board.Message{Figure: &board.Picture{Title: "alive"}})()
	})
	awaitFigure(t, attach(t, s), "alive")
}
