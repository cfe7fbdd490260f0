package kernel

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gonabla/gonabla/kernel/internal/zmtp"
)

// protocolVersion is not 5.5, which requires an iopub_welcome that older
// clients do not expect.
const protocolVersion = "5.4"

const delimiter = "<IDS|MSG>"

// maxHeaderBytes bounds a header, which every output of its request repeats.
const maxHeaderBytes = 64 << 10

var hashes = map[string]func() hash.Hash{"hmac-sha256": sha256.New, "hmac-sha512": sha512.New}

// An object is the content of a message that the kernel sends.
type object = map[string]any

type header struct {
	ID       string `json:"msg_id"`
	Kind     string `json:"msg_type"`
	Session  string `json:"session"`
	Username string `json:"username"`
	Date     string `json:"date"`
	Version  string `json:"version"`
}

// A message is one that a client sent.
type message struct {
	from     *zmtp.Peer
	route    [][]byte // the frames before the delimiter, which a reply repeats
	header   []byte   // as it came, to be the parent of all that follows from it
	kind     string
	parentID string
	session  string
	subshell string // the id of the one that it is for, or "" for the main shell
	metadata []byte
	content  []byte
	shell    *shell // that handles it; nil for one that is handled as it arrives
	aborted  bool   // it was waiting when a cell failed
}

// A codec signs and checks messages.
type codec struct {
	key     []byte
	hash    func() hash.Hash
	session string
	sent    atomic.Int64
}

func newCodec(c connection) *codec {
	return &codec{key: []byte(c.Key), hash: hashes[c.Scheme], session: rand.Text()}
}

// sign returns the signature of a header, parent, metadata and content. With no
// key, signing is off.
func (c *codec) sign(parts [][]byte) []byte {
	if len(c.key) == 0 {
		return nil
	}
	mac := hmac.New(c.hash, c.key)
	for _, part := range parts {
		mac.Write(part)
	}
	return hex.AppendEncode(nil, mac.Sum(nil))
}

func (c *codec) decode(frames [][]byte) (*message, error) {
	start := slices.IndexFunc(frames, func(frame []byte) bool { return string(frame) == delimiter })
	if start < 0 || len(frames) < start+6 {
		return nil, errors.New("it lacks some of its frames")
	}
	signature, parts := frames[start+1], frames[start+2:start+6]
	if len(c.key) > 0 && !hmac.Equal(signature, c.sign(parts)) {
		return nil, errors.New("its signature is wrong")
	}
	if len(parts[0]) > maxHeaderBytes {
		return nil, fmt.Errorf("its header is over the limit of %d kB", maxHeaderBytes>>10)
	}
	var own, parent struct {
		ID       string `json:"msg_id"`
		Kind     string `json:"msg_type"`
		Session  string `json:"session"`
		Subshell string `json:"subshell_id"`
	}
	if err := errors.Join(json.Unmarshal(parts[0], &own), json.Unmarshal(parts[1], &parent)); err != nil {
		return nil, fmt.Errorf("its header is malformed: %w", err)
	}
	if own.Kind == "" {
		return nil, errors.New("it has no msg_type")
	}
	return &message{
		route: frames[:start], header: parts[0], kind: own.Kind, parentID: parent.ID,
		session: own.Session, subshell: own.Subshell, metadata: parts[2], content: parts[3],
	}, nil
}

// encode returns the frames and the id of a new message. The parent may be nil.
func (c *codec) encode(route [][]byte, kind string, parent *message, content any) (frames [][]byte, id string) {
	return c.encodeWith(route, kind, parent, nil, content)
}

// encodeWith is encode for a message that may have metadata.
func (c *codec) encodeWith(route [][]byte, kind string, parent *message, metadata object, content any) (frames [][]byte, id string) {
	id = c.session + "_" + strconv.FormatInt(c.sent.Add(1), 10)
	date := time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")
	empty := []byte("{}")
	parts := [][]byte{marshal(header{id, kind, c.session, "kernel", date, protocolVersion}), empty, empty, marshal(content)}
	if parent != nil {
		parts[1] = parent.header
	}
	if metadata != nil {
		parts[2] = marshal(metadata)
	}
	return slices.Concat(route, [][]byte{[]byte(delimiter), c.sign(parts)}, parts), id
}

func marshal(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // which would inflate every plot
	if err := encoder.Encode(value); err != nil {
		panic(err) // contents hold only strings, finite numbers and booleans
	}
	return out.Bytes()
}
