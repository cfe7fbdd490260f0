package link

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/runtime/status"
)

// TokenVariable is the environment variable that holds the token.
const TokenVariable = "GONABLA_WORKER_TOKEN"

const shortestToken, longestToken = 16, 1024

// A Guard is how one end of a connection protects itself.
type Guard struct {
	Token string
	// TLS is nil for plain connections, which leave the machine only if Insecure is set.
	TLS      *tls.Config
	Insecure bool
}

// TokenFile returns where the token is kept if neither an option nor the environment gives one.
func TokenFile() (string, error) {
	folder, err := os.UserConfigDir()
	return filepath.Join(folder, "gonabla", "worker-token"), err
}

// FindToken checks the token, or else takes it from the environment or the file,
// which it makes if create is set. No error quotes the token.
func (g *Guard) FindToken(create bool) error {
	if g.Token == "" {
		g.Token = os.Getenv(TokenVariable)
	}
	if g.Token == "" {
		text, err := readTokenFile(create)
		if err != nil {
			return status.Errorf(status.Unauthenticated, "", "there is no token: set %s, or copy the workers' token file: %w", TokenVariable, err)
		}
		g.Token = string(text)
	}
	g.Token = strings.TrimSpace(g.Token)
	if len(g.Token) < shortestToken || len(g.Token) > longestToken || strings.ContainsFunc(g.Token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return status.Errorf(status.InvalidArgument, "", "a token must be %d to %d printable ASCII characters", shortestToken, longestToken)
	}
	return nil
}

func readTokenFile(create bool) ([]byte, error) {
	path, err := TokenFile()
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(path)
	if !create || !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "token") // which only the user can read
	if err != nil {
		return nil, err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(rand.Text() + "\n")
	if err := errors.Join(err, draft.Close()); err != nil {
		return nil, err
	}
	// Of workers that start together, one makes the link, and all read a whole token.
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}

// Admit returns the address to bind or dial, or refuses it. It touches no network:
// a name is never loopback, except localhost, which is not looked up. So is an empty host.
func (g *Guard) Admit(address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", status.Errorf(status.InvalidArgument, "", "the address %q is not of the form host:port", address)
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); (err != nil || !ip.IsLoopback()) && g.TLS == nil && !g.Insecure {
		return "", status.Errorf(status.PermissionDenied, "",
			"%s is not a loopback address, so it needs TLS (cluster.TLS, or a worker's --tls-cert and --tls-key), "+
				"or leave to go without (cluster.Insecure, or a worker's --insecure)", address)
	}
	return net.JoinHostPort(host, port), nil
}
