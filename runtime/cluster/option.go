package cluster

import (
	"crypto/tls"
	"time"

	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/internal/system/hostmemory"
	"github.com/gonabla/gonabla/runtime/cluster/internal/link"
	"github.com/gonabla/gonabla/runtime/status"
)

// An Option adjusts [Connect] or [Listen]. One that does not apply is an error.
type Option option.Setter[settings]

type settings struct {
	security    link.Security
	timeout     time.Duration
	memoryLimit int64
}

// settingsOf applies the options for a connection's security, and the one that only op takes.
func settingsOf(op string, options []Option, own string) (_ *settings, err error) {
	defer status.Catch(&err)
	s := &settings{timeout: 5 * time.Second, memoryLimit: int64(hostmemory.Total()) / 4 * 3}
	option.Apply(op, s, options, "Token", "TLS", "Insecure", own)
	const shortest, longest, least, most = 500 * time.Millisecond, time.Hour, 1 << 20, 1 << 56
	if s.timeout < shortest || s.timeout > longest {
		return nil, status.Errorf(status.InvalidArgument, op, "the timeout must be from %v to %v, not %v", shortest, longest, s.timeout)
	}
	if s.memoryLimit < least {
		return nil, status.Errorf(status.InvalidArgument, op, "the memory limit must be at least 1 MiB, not %d bytes", s.memoryLimit)
	}
	s.memoryLimit = min(s.memoryLimit, most)
	return s, nil
}

// Token gives the secret, of 16 characters or more, that all of a cluster's workers and
// clients share. Prefer the default, which keeps it out of notebooks: the environment variable
// GONABLA_WORKER_TOKEN, or else the file gonabla/worker-token in the user's configuration
// folder, which the first worker makes.
func Token(token string) Option {
	return option.New("Token", func(s *settings) { s.security.Token = token })
}

// TLS encrypts the connections. A client needs RootCAs that vouch for the workers. A worker
// needs Certificates, and RootCAs to fetch tensors from other workers.
func TLS(config *tls.Config) Option {
	return option.New("TLS", func(s *settings) { s.security.TLS = config })
}

// Insecure allows addresses other than loopback without TLS. Whoever can see the
// network can then read the token and the tensors.
func Insecure() Option {
	return option.New("Insecure", func(s *settings) { s.security.Insecure = true })
}

// Timeout sets how long a worker may be silent before calls that need it fail. The default is 5 seconds. It
// does not limit ops: a busy worker still sends heartbeats.
func Timeout(d time.Duration) Option {
	return option.New("Timeout", func(s *settings) { s.timeout = d })
}

// MemoryLimit sets how many bytes a worker's clients may hold in all, on all its
// devices. The default is three quarters of the machine's memory.
func MemoryLimit(bytes int64) Option {
	return option.New("MemoryLimit", func(s *settings) { s.memoryLimit = bytes })
}
