package zmtp

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"
)

const patience = time.Minute

// lines is a log that a test can wait on.
type lines chan string

func (l lines) Write(data []byte) (int, error) {
	l <- string(data)
	return len(data), nil
}

func start(t *testing.T, kind zmq4.SocketType, handle Handler) (*Socket, lines) {
	t.Helper()
	logs := make(lines, 100)
	s, err := Listen(kind, "tcp", "127.0.0.1:0", log.New(logs, "", 0))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	go s.Serve(handle)
	return s, logs
}

func dial(t *testing.T, s *Socket) net.Conn {
	t.Helper()
	conn, err := net.Dial(s.listener.Addr().Network(), s.listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return conn
}

func connect(t *testing.T, s *Socket, kind zmq4.SocketType, identity string) *zmq4.Conn {
	t.Helper()
	conn, err := zmq4.Open(dial(t, s), null.Security(), kind, zmq4.SocketIdentity(identity), false, nil)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func send(t *testing.T, conn *zmq4.Conn, frames ...string) {
	t.Helper()
	if err := conn.SendMsg(zmq4.NewMsgFromString(frames)); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, conn *zmq4.Conn, frames ...string) {
	t.Helper()
	message, err := conn.RecvMsg()
	for err == nil && message.Type == zmq4.CmdMsg {
		message, err = conn.RecvMsg()
	}
	if got := bytes.Join(message.Frames, []byte("|")); err != nil || string(got) != strings.Join(frames, "|") {
		t.Fatalf("received %.60q, %v; want %.60q", got, err, frames)
	}
}

func TestBrokenClientsAreDroppedAndOthersGoOn(t *testing.T) {
	s, logs := start(t, Router, (*Peer).Reply)
	dial(t, s) // stays silent throughout
	greeting := append([]byte("\xff\x00\x00\x00\x00\x00\x00\x00\x00\x7f\x03\x00NULL"), make([]byte, 48)...)
	ready := "\x04\x1c\x05READY\x0bSocket-Type\x00\x00\x00\x06DEALER"
	long := func(flags byte, size uint64) string {
		return string(binary.BigEndian.AppendUint64([]byte{flags | longFlag}, size))
	}
	for stream, want := range map[string]string{
		long(commandFlag, 1<<40):                        "over the limit of 64 kB",
		long(0, 1<<40):                                  "over the limit of 128 MB",
		ready + long(0, 1<<64-1):                        "over the limit of 128 MB",
		ready + "\x01\x01x" + long(0, maxMessageSize):   "over the limit of 128 MB",
		ready + strings.Repeat("\x01\x00", maxFrames+1): "over the limit of 4096 frames",
		"\x04\x09\x05READY\x01a\x00":                    "dropped a connection",
	} {
		conn := dial(t, s)
		if _, err := conn.Write(append(greeting, stream...)); err != nil {
			t.Fatal(err)
		}
		if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("%.30q was not dropped", stream)
		}
		if line := <-logs; !strings.Contains(line, want) {
			t.Errorf("%.30q logged %q, want %q", stream, line, want)
		}
	}
	client, large := connect(t, s, zmq4.Dealer, ""), strings.Repeat("x", 16<<20)
	send(t, client, "", large)
	expect(t, client, "", large)
}

func TestNewestConnectionWins(t *testing.T) {
	peers := make(chan *Peer)
	s, _ := start(t, Router, func(from *Peer, _ [][]byte) { peers <- from })
	send(t, connect(t, s, zmq4.Dealer, "same"), "request")
	old := <-peers
	send(t, connect(t, s, zmq4.Dealer, "other"), "hello")
	<-peers
	reconnected := connect(t, s, zmq4.Dealer, "same")
	for s.Find(old) == old {
		time.Sleep(time.Millisecond)
	}
	old.Reply([][]byte{[]byte("reply")})
	expect(t, reconnected, "reply")
}

func TestStalledSubscriberHoldsUpNoOther(t *testing.T) {
	if testing.Short() {
		t.Skip("it sends more than 128 MiB")
	}
	subscribed := make(chan bool)
	s, logs := start(t, Pub, func(*Peer, [][]byte) { subscribed <- true })
	stalled, reading := connect(t, s, zmq4.Sub, ""), connect(t, s, zmq4.Sub, "")
	for _, conn := range []*zmq4.Conn{stalled, reading} {
		send(t, conn, "\x01")
		<-subscribed
	}
	text := strings.Repeat("x", 8<<20)
	for sent := 0; len(logs) == 0; sent += len(text) {
		if sent > 2*maxBacklog {
			t.Fatal("the stalled subscriber's queue has no bound")
		}
		s.Publish([][]byte{[]byte(text)})
		expect(t, reading, text)
	}
	s.Publish([][]byte{[]byte("idle")})
	s.Close()
	expect(t, reading, "idle")
}

func TestPongsDoNotCorruptMessages(t *testing.T) {
	s, _ := start(t, Pub, func(*Peer, [][]byte) {})
	client := connect(t, s, zmq4.Sub, "")
	<-s.Joined()
	const count = 3000
	text := strings.Repeat("x", 300)
	go func() {
		for range count {
			_ = client.SendCmd(zmq4.CmdPing, []byte{0, 0})
		}
	}()
	go func() {
		for range count {
			s.Publish([][]byte{[]byte("topic"), nil, []byte(text)})
		}
	}()
	for range count {
		expect(t, client, "topic", "", text)
	}
}

func TestListenReplacesOnlyAStaleSocket(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's path must be short
	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: "stale"})
	if err != nil {
		t.Fatal(err)
	}
	stale.SetUnlinkOnClose(false)
	stale.Close()
	s, err := Listen(Rep, "unix", "stale", log.Default())
	if err != nil {
		t.Fatal(err)
	}
	s.Close()
	if err := os.WriteFile("file", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Listen(Rep, "unix", "file", log.Default()); err == nil {
		t.Error("a file was replaced by a socket")
	}
	if left, _ := filepath.Glob("*"); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}
