// Package link is the gRPC transport between clients and workers. It checks the token and TLS, and carries
// the frames of package wire as opaque bytes. No other package imports gRPC.
package link

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"golang.org/x/net/netutil"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	rpcstatus "google.golang.org/grpc/status"

	"github.com/gonabla/gonabla/runtime/cluster/internal/wire"
	"github.com/gonabla/gonabla/runtime/status"
)

// The methods of a worker. The first frame of each begins with the protocol's version.
const (
	// Watch is the heartbeat. It is given an interval. It answers with the incarnation, the memory limit and
	// the devices, and then, at each interval, with the bytes in use.
	Watch = "Watch"
	// Queue is given an incarnation, a number for the queue, and the device's full and
	// local names. It answers with an empty frame, and then takes commands and gives replies.
	Queue = "Queue"
	// Cancel is given a queue, and the first and last command to cancel.
	Cancel = "Cancel"
	// Reach is given a peer's address and incarnation and a timeout. It succeeds if the worker can fetch from that peer.
	Reach = "Reach"
	// Fetch is given a key and a period. It answers with Elements and Finished, and until then with an empty frame each period.
	Fetch = "Fetch"
)

const (
	service = "gonabla.Worker"
	// window is how far a stream's sender may be ahead of its reader.
	window     = 4 << 20
	bufferSize = 256 << 10
	// A connection whose other end has not answered for twice patience is closed, which frees its tensors.
	keepaliveTime = time.Minute

	maxConnections, maxStreams = 1024, 256
)

// A Stream carries frames both ways. One goroutine may send while another receives.
type Stream struct {
	rpc interface {
		Context() context.Context
		SendMsg(any) error
		RecvMsg(any) error
	}
	received []byte
}

// Context ends with the stream.
func (s *Stream) Context() context.Context { return s.rpc.Context() }

// Send sends a frame, which it does not keep. It gives io.EOF if Receive has the reason for a failure.
func (s *Stream) Send(frame []byte) error { return fromRPC(s.rpc.SendMsg(&frame)) }

// Receive returns the next frame, which lasts until the next call, or io.EOF at a good end.
func (s *Stream) Receive() (wire.Reader, error) {
	if err := s.rpc.RecvMsg(&s.received); err != nil {
		return nil, fromRPC(err)
	}
	return s.received, nil
}

func fromRPC(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	s := rpcstatus.Convert(err)
	return status.Errorf(status.Code(s.Code()), "", "%s", s.Message())
}

// codec makes a message of a *[]byte.
type codec struct{}

func (codec) Name() string { return "gonabla" }

func (codec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.Copy(*v.(*[]byte), mem.DefaultBufferPool())}, nil
}

func (codec) Unmarshal(data mem.BufferSlice, v any) error {
	frame := v.(*[]byte)
	*frame = slices.Grow((*frame)[:0], data.Len())[:data.Len()]
	data.CopyTo(*frame)
	return nil
}

func (sec *Security) credentials() credentials.TransportCredentials {
	if sec.TLS == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(sec.TLS)
}

// A Conn is the calling end of a connection.
type Conn struct {
	rpc   *grpc.ClientConn
	token string
}

// Dial returns a connection, which is made when it is first used.
func (sec *Security) Dial(address string) (*Conn, error) {
	target, err := sec.CheckAddress(address)
	if err != nil {
		return nil, err
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(sec.credentials()),
		grpc.WithNoProxy(), // or the token would go wherever the environment says
		grpc.WithDisableRetry(),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{}), grpc.MaxCallRecvMsgSize(wire.MaxFrame)),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(4 * window),
		grpc.WithReadBufferSize(bufferSize), grpc.WithWriteBufferSize(bufferSize),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: keepaliveTime, Timeout: keepaliveTime}),
	}
	if address[0] != ':' && (sec.TLS == nil || sec.TLS.ServerName == "") { // the certificate is for the name as it was given
		options = append(options, grpc.WithAuthority(address))
	}
	rpc, err := grpc.NewClient("passthrough:///"+target, options...)
	return &Conn{rpc, sec.Token}, fromRPC(err)
}

// Close ends the connection and its streams.
func (c *Conn) Close() { _ = c.rpc.Close() } // it fails only if it is closed already

// Open calls a method with its first frame. The stream lasts until it ends, or ctx does.
func (c *Conn) Open(ctx context.Context, method string, request wire.Writer) (*Stream, error) {
	ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+c.token)
	rpc, err := c.rpc.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, "/"+service+"/"+method)
	if err != nil {
		return nil, fromRPC(err)
	}
	s := &Stream{rpc: rpc}
	if err := s.Send(append([]byte{wire.Version}, request...)); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return s, nil
}

// Call calls a method that answers with nothing but its status.
func (c *Conn) Call(ctx context.Context, method string, request wire.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s, err := c.Open(ctx, method, request)
	if err == nil {
		_, err = s.Receive()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// A Handler serves a method, given its first frame. It may panic with its error.
type Handler func(s *Stream, request wire.Reader) error

// A Server is the listening end.
type Server struct {
	rpc      *grpc.Server
	listener net.Listener
}

// Listen binds an address. Nothing is served before Serve.
func (sec *Security) Listen(address string, methods map[string]Handler) (*Server, error) {
	address, err := sec.CheckAddress(address)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, status.Errorf(status.Unavailable, "", "%w", err)
	}
	rpc := grpc.NewServer(
		grpc.Creds(sec.credentials()), grpc.ForceServerCodecV2(codec{}), grpc.WaitForHandlers(true),
		grpc.MaxRecvMsgSize(wire.MaxFrame), grpc.MaxHeaderListSize(8<<10), grpc.MaxConcurrentStreams(maxStreams),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(4*window),
		grpc.ReadBufferSize(bufferSize), grpc.WriteBufferSize(bufferSize),
		grpc.ConnectionTimeout(10*time.Second),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: keepaliveTime, Timeout: keepaliveTime, MaxConnectionIdle: keepaliveTime}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: keepaliveTime / 2}),
	)
	description := grpc.ServiceDesc{ServiceName: service}
	for name, handler := range methods {
		description.Streams = append(description.Streams, grpc.StreamDesc{
			StreamName: name, ServerStreams: true, ClientStreams: true,
			Handler: func(_ any, stream grpc.ServerStream) error {
				if err := sec.serve(&Stream{rpc: stream}, handler); err != nil && !errors.Is(err, io.EOF) {
					return rpcstatus.Error(codes.Code(status.CodeOf(err)), err.Error())
				}
				return nil
			},
		})
	}
	rpc.RegisterService(&description, nil)
	return &Server{rpc, netutil.LimitListener(listener, maxConnections)}, nil
}

// serve checks the token before it reads anything, and turns a handler's panic into an error.
func (sec *Security) serve(s *Stream, handler Handler) (err error) {
	defer func() {
		if failure := recover(); failure != nil {
			err = status.Errorf(status.Internal, "", "%v", failure)
		}
	}()
	defer status.Catch(&err)
	offered := append(metadata.ValueFromIncomingContext(s.Context(), "authorization"), "")[0]
	// Digests are compared, so that the time does not tell the length either.
	got, want := sha256.Sum256([]byte(offered)), sha256.Sum256([]byte("Bearer "+sec.Token))
	if subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
		return status.Errorf(status.Unauthenticated, "", "the token is not the worker's")
	}
	request, err := s.Receive()
	if err != nil {
		return err
	}
	if version := request.Uint(); version != wire.Version {
		return status.Errorf(status.FailedPrecondition, "", "the worker speaks protocol %d, not %d; run the same gonabla on both sides", wire.Version, version)
	}
	return handler(s, request)
}

// Address returns the host and port that are bound.
func (s *Server) Address() string { return s.listener.Addr().String() }

// Serve returns when the server is closed, or cannot accept any more.
func (s *Server) Serve() error {
	if err := s.rpc.Serve(s.listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Close ends every stream, and waits for the handlers.
func (s *Server) Close() {
	s.rpc.Stop()
	s.listener.Close() // in case Serve never took it over
}
