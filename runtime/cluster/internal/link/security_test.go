package link

import (
	"crypto/tls"
	"testing"

	"github.com/gonabla/gonabla/runtime/status"
)

// CheckAddress is the one door of both Listen and Dial, and touches no network.
func TestOnlyLoopbackGoesWithoutTLS(t *testing.T) {
	for address, want := range map[string]string{
		":0": "127.0.0.1:0", "localhost:1": "127.0.0.1:1", "LOCALHOST:1": "127.0.0.1:1", "127.1.2.3:1": "127.1.2.3:1", "[::1]:1": "[::1]:1",
	} {
		if got, err := new(Security).CheckAddress(address); got != want || err != nil {
			t.Errorf("%s gives %q, %v; want %s", address, got, err, want)
		}
	}
	for _, address := range []string{"0.0.0.0:1", "[::]:1", "192.0.2.1:1", "worker.invalid:1", "localhost.invalid:1", "127.0.0.1.invalid:1"} {
		if _, err := new(Security).CheckAddress(address); status.CodeOf(err) != status.PermissionDenied {
			t.Errorf("%s gives %v", address, err)
		}
		for _, security := range []Security{{Insecure: true}, {TLS: new(tls.Config)}} {
			if got, err := security.CheckAddress(address); got != address || err != nil {
				t.Errorf("%s with %+v gives %q, %v", address, security, got, err)
			}
		}
	}
	for _, address := range []string{"", "localhost", "localhost:http", "localhost:65536", "unix:///socket", "dns:///localhost:1"} {
		if _, err := (&Security{Insecure: true}).CheckAddress(address); status.CodeOf(err) != status.InvalidArgument {
			t.Errorf("%q gives %v", address, err)
		}
	}
}

// A connection is made only when it is first used, and this one never is.
func TestDialAsksAdmit(t *testing.T) {
	if _, err := new(Security).Dial("192.0.2.1:1"); status.CodeOf(err) != status.PermissionDenied {
		t.Errorf("got %v", err)
	}
}
