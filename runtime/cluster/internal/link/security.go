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

// Security is the token and the TLS settings of one end of a connection.
type Security struct {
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
func (sec *Security) FindToken(create bool) error {
	if sec.Token == "" {
		sec.Token = os.Getenv(TokenVariable)
	}
	if sec.Token == "" {
		text, err := readTokenFile(create)
		if err != nil {
			return status.Errorf(status.Unauthenticated, "", "there is no token: set %s, or copy the workers' token file: %w", TokenVariable, err)
		}
		sec.Token = string(text)
	}
	sec.Token = strings.TrimSpace(sec.Token)
	if len(sec.Token) < shortestToken || len(sec.Token) > longestToken || strings.ContainsFunc(sec.Token, func(r rune) bool { return r < ' ' || r > '~' }) {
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

// CheckAddress returns the address to bind or dial. It refuses one beyond loopback unless there is TLS or
// Insecure is set. It makes no DNS query: of all names, only "localhost" and "" count as loopback.
func (sec *Security) CheckAddress(address string) (string, error) {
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
	if ip, err := netip.ParseAddr(host); (err != nil || !ip.IsLoopback()) && sec.TLS == nil && !sec.Insecure {
		return "", status.Errorf(status.PermissionDenied, "",
			"%s is not a loopback address, so it needs TLS (cluster.TLS, or a worker's --tls-cert and --tls-key), "+
				"or leave to go without (cluster.Insecure, or a worker's --insecure)", address)
	}
	return net.JoinHostPort(host, port), nil
}
