package torchtest

import (
	_ "embed"
	"encoding/binary"
	"encoding/json"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/backend"
)

//go:embed server.py
var serverSource string

// server is the test binary's one Python process. It ends when its input closes, with the binary.
var server struct {
	sync.Mutex
	requests *json.Encoder
	replies  *json.Decoder
}

type message struct {
	DType string `json:"dtype"`
	Shape []int  `json:"shape"`
	Data  []byte `json:"data"`
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal("PyTorch: ", err)
	}
}

func start(t testing.TB) {
	command := exec.Command(peer.Python(t, "torch", "numpy"), "-c", serverSource)
	stdin, err := command.StdinPipe()
	must(t, err)
	stdout, err := command.StdoutPipe()
	must(t, err)
	if testing.Verbose() {
		command.Stderr = os.Stderr
	}
	must(t, command.Start())
	server.requests, server.replies = json.NewEncoder(stdin), json.NewDecoder(stdout)
}

// ask returns the code's results and then, if there are weights, the gradients by its inexact inputs.
func ask(t testing.TB, code string, inputs []T, weights T) []T {
	t.Helper()
	server.Lock()
	defer server.Unlock()
	if server.requests == nil {
		start(t)
	}
	var messages []*message
	for _, x := range inputs {
		messages = append(messages, encode(t, x))
	}
	must(t, server.requests.Encode(map[string]any{"code": code, "inputs": messages, "weights": encode(t, weights)}))
	var reply struct {
		Results []message
		Error   string
	}
	must(t, server.replies.Decode(&reply))
	if reply.Error != "" {
		t.Fatalf("%s\n%s", code, reply.Error)
	}
	var results []T
	for _, m := range reply.Results {
		results = append(results, decode(t, m))
	}
	return results
}

func encode(t testing.TB, x T) *message {
	if x == nil {
		return nil
	}
	data, err := binary.Append(nil, binary.LittleEndian, raw.Inner(x).Read("torchtest", nil))
	must(t, err)
	return &message{x.DType().String(), x.Shape(), data}
}

func decode(t testing.TB, m message) T {
	for dtype := backend.Bool; dtype < backend.String; dtype++ {
		if dtype.String() == m.DType {
			spec := backend.Spec{DType: dtype, Shape: m.Shape}
			data := dtype.MakeSlice(spec.Shape.Size())
			_, err := binary.Decode(m.Data, binary.LittleEndian, data)
			must(t, err)
			return raw.FromHost("torchtest", devices.Host, spec, data)
		}
	}
	t.Fatalf("PyTorch gave the dtype %s, which has no match", m.DType)
	return nil
}
