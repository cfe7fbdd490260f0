package zmtp

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"
)

const (
	handshakeTime = 30 * time.Second
	// lingerTime is how long a closing socket waits for a peer to take its queue.
	lingerTime = time.Second
	// maxBacklog is how many bytes may wait for a peer before it is dropped.
	maxBacklog = 128 << 20
)

// A Peer is one connection to a socket.
type Peer struct {
	socket   *Socket
	conn     net.Conn
	identity string
	wake     chan struct{} // tells the writer to look at the queue
	done     chan struct{} // closed when the writer has ended

	// mu is held whenever zmq4 runs, except while it waits for bytes. Its reader
	// answers a PING by itself, and the PONG must not land inside a message.
	mu      sync.Mutex
	zmq     *zmq4.Conn
	queue   []byte
	closing bool
}

func newPeer(socket *Socket, conn net.Conn) *Peer {
	p := &Peer{socket: socket, conn: conn, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go p.write()
	return p
}

func (p *Peer) handshake() error {
	return p.locked(func() (err error) {
		_ = p.conn.SetReadDeadline(time.Now().Add(handshakeTime)) // on failure, so does the read
		p.zmq, err = zmq4.Open(&wire{Conn: p.conn, peer: p, reader: bufio.NewReader(p.conn), limits: newLimits()},
			null.Security(), p.socket.kind, nil, true, nil)
		if err != nil {
			return err
		}
		p.identity = p.zmq.Peer.Meta["Identity"]
		return p.conn.SetReadDeadline(time.Time{})
	})
}

// receive returns the next message that is not one of ZMTP's own commands.
func (p *Peer) receive() (frames [][]byte, err error) {
	err = p.locked(func() error {
		for {
			message, err := p.zmq.RecvMsg()
			if err != nil || message.Type != zmq4.CmdMsg {
				frames = message.Frames
				return err
			}
		}
	})
	return frames, err
}

// locked runs a call into zmq4, whose parser panics on some truncated input.
func (p *Peer) locked(f func() error) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("malformed frame: %v", cause)
		}
	}()
	return f()
}

// Send queues a message on this connection. It never waits for the peer.
func (p *Peer) Send(frames [][]byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.closing:
	case len(p.queue) > maxBacklog:
		p.socket.log.Printf("dropped a client of %s that is %d MB behind", p.conn.LocalAddr(), maxBacklog>>20)
		p.closing, p.queue = true, nil
		p.conn.Close()
	default:
		_ = p.zmq.SendMsg(zmq4.NewMsgFrom(frames...)) // fails only once the peer has gone
	}
}

// Reply queues a message for p's client, on the connection that it made last.
func (p *Peer) Reply(frames [][]byte) {
	if newest := p.socket.Find(p); newest != nil {
		p = newest
	}
	p.Send(frames)
}

// write sends the queue, many messages at a time if they come fast.
func (p *Peer) write() {
	defer close(p.done)
	defer p.conn.Close()
	for range p.wake {
		p.mu.Lock()
		data, closing := p.queue, p.closing
		p.queue = nil
		p.mu.Unlock()
		if len(data) > 0 {
			if _, err := p.conn.Write(data); err != nil {
				return
			}
		}
		if closing {
			return
		}
	}
}

func (p *Peer) wakeWriter() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// finish closes the connection once its queue is sent.
func (p *Peer) finish() {
	_ = p.conn.SetWriteDeadline(time.Now().Add(lingerTime)) // fails only if it is closed already
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closing = true
	p.wakeWriter()
}

// abort closes the connection at once.
func (p *Peer) abort() {
	p.conn.Close()
	p.finish()
}

// isDisconnection reports whether err only says that the peer has gone.
func isDisconnection(err error) bool {
	failure, isNetwork := errors.AsType[*net.OpError](err)
	return errors.Is(err, io.EOF) || isNetwork && !failure.Timeout()
}

// A wire is the connection as zmq4 sees it. Its methods run with the peer locked.
type wire struct {
	net.Conn
	peer   *Peer
	reader *bufio.Reader
	limits limits
}

func (w *wire) Read(data []byte) (int, error) {
	w.peer.mu.Unlock()
	defer w.peer.mu.Lock()
	n, err := w.reader.Read(data)
	if excess := w.limits.check(data[:n]); excess != nil {
		return 0, excess
	}
	return n, err
}

func (w *wire) Write(data []byte) (int, error) {
	w.peer.queue = append(w.peer.queue, data...)
	w.peer.wakeWriter()
	return len(data), nil
}
