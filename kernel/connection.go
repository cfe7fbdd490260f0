package kernel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"
	"strconv"

	"github.com/go-zeromq/zmq4"

	"github.com/gonabla/gonabla/kernel/internal/zmtp"
)

// A connection is the file in which Jupyter tells a kernel where to listen.
type connection struct {
	Transport string `json:"transport"`
	IP        string `json:"ip"`
	Shell     int    `json:"shell_port"`
	Control   int    `json:"control_port"`
	Stdin     int    `json:"stdin_port"`
	IOPub     int    `json:"iopub_port"`
	Heartbeat int    `json:"hb_port"`
	Key       string `json:"key"`
	Scheme    string `json:"signature_scheme"`
	CurveKey  string `json:"curve_secretkey"`
}

func readConnection(path string) (connection, error) {
	var c connection
	data, err := os.ReadFile(path)
	if err != nil {
		return c, err
	}
	if err := json.Unmarshal(data, &c); err != nil {
		return c, fmt.Errorf("%s is not a Jupyter connection file: %w", path, err)
	}
	c.Transport, c.IP, c.Scheme = cmp.Or(c.Transport, "tcp"), cmp.Or(c.IP, "127.0.0.1"), cmp.Or(c.Scheme, "hmac-sha256")
	switch {
	case min(c.Shell, c.Control, c.Stdin, c.IOPub, c.Heartbeat) <= 0:
		return c, fmt.Errorf("%s is not a Jupyter connection file: it must give all five ports", path)
	case c.Transport != "tcp" && c.Transport != "ipc":
		return c, fmt.Errorf("%s: the transport is %q, and must be tcp or ipc", path, c.Transport)
	case hashes[c.Scheme] == nil:
		return c, fmt.Errorf("%s: the signature scheme is %q, and must be hmac-sha256 or hmac-sha512", path, c.Scheme)
	case c.CurveKey != "":
		return c, fmt.Errorf("%s asks for CurveZMQ encryption, which gonabla does not have; use the ipc transport", path)
	}
	return c, nil
}

// address returns where the channel with the port listens.
func (c connection) address(port int) (network, address string) {
	switch {
	case c.Transport == "ipc":
		return "unix", c.IP + "-" + strconv.Itoa(port)
	case c.IP == "*":
		return "tcp", ":" + strconv.Itoa(port)
	}
	return "tcp", net.JoinHostPort(c.IP, strconv.Itoa(port))
}

// sockets are the five channels.
type sockets struct {
	shell, control, stdin, iopub, heartbeat *zmtp.Socket
}

func (c connection) listen(logger *log.Logger) (sockets, error) {
	var err error
	listen := func(kind zmq4.SocketType, port int) (socket *zmtp.Socket) {
		if err == nil {
			network, address := c.address(port)
			socket, err = zmtp.Listen(kind, network, address, logger)
		}
		return socket
	}
	s := sockets{
		iopub:     listen(zmtp.Pub, c.IOPub),
		stdin:     listen(zmtp.Router, c.Stdin),
		control:   listen(zmtp.Router, c.Control),
		heartbeat: listen(zmtp.Rep, c.Heartbeat),
		shell:     listen(zmtp.Router, c.Shell),
	}
	if err != nil {
		s.close()
	}
	return s, err
}

func (s sockets) close() {
	for _, socket := range []*zmtp.Socket{s.control, s.shell, s.stdin, s.heartbeat, s.iopub} {
		if socket != nil {
			socket.Close()
		}
	}
}
