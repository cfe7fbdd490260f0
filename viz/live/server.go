// Package live serves the dashboard: a page that follows the process's training runs,
// figures, tape and tensors as they change. Package viz supplies all of those, and
// viz.Dashboard is the usual way to open it.
//
// A server is safe to leave running. It listens on loopback unless told otherwise,
// answers only requests that have its random token and come from its own page, and
// lets a browser change nothing but the values of declared controls. Nothing in the process ever waits for a browser.
package live

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"mime"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/status"
)

//go:embed assets/*.html assets/*.css assets/*.js assets/*.svg
var assets embed.FS

const (
	mostBrowsers    = 16
	mostConnections = 128
	// patience is how long a browser may take to ask for, or to accept, one thing.
	patience = 30 * time.Second

	crowded = "Too many browsers have the dashboard open. Close one of its other tabs."

	// Pictures arrive as data and are shown as images, in which no script runs.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

// A Server is an open dashboard.
type Server struct {
	http     *http.Server
	listener net.Listener
	token    string
	// host is the one in the URL.
	host, port string
	loopback   bool

	closed      context.Context
	close       context.CancelFunc
	browsers    chan struct{} // holds a place for each
	connections atomic.Int32
}

// Listen opens a dashboard at an address of the form "host:port". Without a host it
// is on loopback, and with port 0, or an empty address, it takes any free port.
// Traffic is not encrypted, so reach another machine's dashboard through a tunnel.
func Listen(address string) (*Server, error) {
	host, port, err := net.SplitHostPort(cmp.Or(address, ":0"))
	if err != nil {
		return nil, status.Errorf(status.InvalidArgument, "Listen", "%q is not an address such as :8080 or localhost:8080", address)
	}
	host = cmp.Or(host, "127.0.0.1")
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, status.Errorf(status.Unavailable, "Listen", "%w", err)
	}
	bound := listener.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		name, _ := os.Hostname()
		host = cmp.Or(name, "localhost")
	}
	s := &Server{listener: listener, token: rand.Text(), host: host, loopback: bound.IP.IsLoopback(), browsers: make(chan struct{}, mostBrowsers)}
	_, s.port, _ = net.SplitHostPort(bound.String())
	s.closed, s.close = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler: http.HandlerFunc(s.serve), ConnState: s.countConnection, MaxHeaderBytes: 64 << 10,
		ReadTimeout: patience, WriteTimeout: patience, IdleTimeout: patience,
	}
	go func() {
		scope.Set(scope.State{}) // so that neither a cell's interrupt nor its tapes reach the server
		_ = s.http.Serve(listener)
	}()
	return s, nil
}

// URL returns the dashboard's link. It holds the token, so whoever has it can see the data.
func (s *Server) URL() string {
	return (&url.URL{Scheme: "http", Host: net.JoinHostPort(s.host, s.port), Path: "/" + s.token + "/"}).String()
}

// Close disconnects the browsers and frees the port. It may be called twice.
func (s *Server) Close() error {
	s.close()
	defer s.listener.Close() // which Serve may not have taken over yet
	return s.http.Close()
}

func (s *Server) countConnection(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		if s.connections.Add(1) > mostConnections {
			conn.Close()
		}
	case http.StateClosed, http.StateHijacked:
		s.connections.Add(-1)
	}
}

// The token is the first part of every path. A cookie would also go to the host's other ports.
func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")

	token, name, hasSlash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	origin := r.Header.Get("Origin")
	switch {
	case !s.knowsHost(r.Host):
		http.Error(w, "Refused: this is not the dashboard's host name.", http.StatusForbidden)
	case !strings.EqualFold(origin, "http://"+r.Host) && (origin != "" || name == "feed"):
		http.Error(w, "Refused: the request does not come from the dashboard's own page.", http.StatusForbidden)
	case subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) != 1:
		http.Error(w, "Refused: the token is wrong. Use the whole link that gonabla printed.", http.StatusForbidden)
	case r.Method != http.MethodGet:
		http.Error(w, "The dashboard can only be read.", http.StatusMethodNotAllowed)
	case !hasSlash:
		http.Redirect(w, r, "/"+s.token+"/", http.StatusFound)
	case name == "feed":
		s.feed(w, r)
	case name == "status": // a page is not told why its WebSocket was refused, so it asks here
		if len(s.browsers) == mostBrowsers {
			http.Error(w, crowded, http.StatusServiceUnavailable)
		}
	default:
		serveAsset(w, r, cmp.Or(name, "index.html"))
	}
}

// knowsHost refuses the names that a stranger's DNS could point at this machine.
// Any port will do, as a tunnel may have its own.
func (s *Server) knowsHost(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || !s.loopback
	}
	return strings.EqualFold(host, "localhost") || strings.EqualFold(host, s.host)
}

func serveAsset(w http.ResponseWriter, r *http.Request, name string) {
	data, err := assets.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", mime.TypeByExtension(path.Ext(name)))
	_, _ = w.Write(data) // fails only if the browser has gone
}
