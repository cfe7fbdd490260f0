// Package zmtp provides the listening ZeroMQ sockets of a Jupyter kernel.
//
// zmq4 speaks the wire protocol, but its own sockets let one silent, stalled or
// broken client stop all the others. So this package owns the listeners, and
// gives each connection its own goroutines, queue and limits.
package zmtp

import (
	"errors"
	"io/fs"
	"log"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/go-zeromq/zmq4"
)

// The kinds of socket that a kernel has.
const (
	Router = zmq4.Router
	Pub    = zmq4.Pub
	Rep    = zmq4.Rep
)

// acceptRetry is the pause after a failure to accept, such as a lack of descriptors.
const acceptRetry = 100 * time.Millisecond

// A Handler takes one message. It is called on the peer's own goroutine.
type Handler func(from *Peer, frames [][]byte)

// A Socket listens at one address.
type Socket struct {
	listener net.Listener
	kind     zmq4.SocketType
	log      *log.Logger
	joined   chan struct{}
	join     func()

	mu     sync.Mutex
	peers  map[*Peer]bool   // true once the handshake is done
	newest map[string]*Peer // by identity
	closed bool
}

// Listen binds a socket. The network is "tcp" or "unix".
func Listen(kind zmq4.SocketType, network, address string, logger *log.Logger) (*Socket, error) {
	if network == "unix" {
		// A kernel that was killed leaves its file, and a restart reuses the path.
		if info, err := os.Lstat(address); err == nil && info.Mode().Type() == fs.ModeSocket {
			os.Remove(address)
		}
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	joined := make(chan struct{})
	return &Socket{
		listener: listener, kind: kind, log: logger,
		joined: joined, join: sync.OnceFunc(func() { close(joined) }),
		peers: map[*Peer]bool{}, newest: map[string]*Peer{},
	}, nil
}

// Serve accepts peers until the socket is closed.
func (s *Socket) Serve(handle Handler) {
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.log.Print(err)
			time.Sleep(acceptRetry)
			continue
		}
		go s.servePeer(newPeer(s, conn), handle)
	}
}

func (s *Socket) servePeer(p *Peer, handle Handler) {
	defer s.remove(p)
	if !s.add(p, false) {
		return
	}
	err := p.handshake()
	if err == nil && s.add(p, true) {
		s.join()
		var frames [][]byte
		for frames, err = p.receive(); err == nil; frames, err = p.receive() {
			// A client that speaks is alive, whoever else has claimed its identity.
			s.add(p, true)
			handle(p, frames)
		}
	}
	if err != nil && !isDisconnection(err) {
		s.log.Printf("dropped a connection to %s: %v", s.listener.Addr(), err)
	}
}

// add records a peer, and reports whether the socket is still open.
func (s *Socket) add(p *Peer, ready bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers[p] = ready
	if ready && p.identity != "" {
		s.newest[p.identity] = p
	}
	return !s.closed
}

func (s *Socket) remove(p *Peer) {
	p.abort()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.peers, p)
	if s.newest[p.identity] != p {
		return
	}
	delete(s.newest, p.identity)
	for other, ready := range s.peers {
		if ready && other.identity == p.identity {
			s.newest[p.identity] = other
		}
	}
}

// Joined returns a channel that is closed when the first peer has connected.
func (s *Socket) Joined() <-chan struct{} { return s.joined }

// Find returns the newest connection of the client that p belongs to, on this
// socket or another, or nil if it has none here.
func (s *Socket) Find(p *Peer) *Peer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newest[p.identity]
}

// Publish sends a message to every peer. Subscribers filter topics themselves.
func (s *Socket) Publish(frames [][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for p, ready := range s.peers {
		if ready {
			p.Send(frames)
		}
	}
}

// Close stops listening, and gives queued messages a moment to leave.
func (s *Socket) Close() {
	s.listener.Close()
	s.mu.Lock()
	s.closed = true
	peers := slices.Collect(maps.Keys(s.peers))
	s.mu.Unlock()
	for _, p := range peers {
		p.finish()
	}
	for _, p := range peers {
		<-p.done
	}
}
