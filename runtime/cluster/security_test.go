package cluster_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/testkit/workertest"
	"github.com/gonabla/gonabla/runtime/cluster"
	"github.com/gonabla/gonabla/runtime/status"
)

func TestAWorkerNeedsItsToken(t *testing.T) {
	const right, wrong = "the token of this worker", "the token of this workeR"
	def := cluster.Workers(listen(t, cluster.Token(right)).Address())
	for _, token := range []string{wrong, right[:20], right + "!"} {
		err := cluster.Connect(def, cluster.Token(token), cluster.Timeout(time.Minute))
		if expectError(t, err, status.Unauthenticated, "/job:worker/task:0"); strings.Contains(err.Error(), right[:20]) {
			t.Errorf("%q tells the token", err)
		}
	}
	workertest.Connect(t, def, cluster.Token(right))
	_, err := cluster.Listen("localhost:0", cluster.Token("short"))
	expectError(t, err, status.InvalidArgument, "16")
}

func TestTheFirstWorkerMakesATokenForItsUser(t *testing.T) {
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("GONABLA_WORKER_TOKEN", "")
	expectError(t, cluster.Connect(cluster.Workers(mute(t))), status.Unauthenticated, "GONABLA_WORKER_TOKEN", "worker-token")
	def := cluster.Workers(listen(t).Address(), listen(t).Address())
	workertest.Connect(t, def)
	expectError(t, cluster.Connect(def, cluster.Token(workertest.Token), cluster.Timeout(time.Minute)), status.Unauthenticated)
	folder, err := os.UserConfigDir()
	must(t, err)
	info, err := os.Stat(filepath.Join(folder, "gonabla", "worker-token"))
	if must(t, err); info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the token file's mode is %v", info.Mode())
	}
}

// selfSigned returns the configuration of both ends for a new certificate of localhost.
func selfSigned(t *testing.T) *tls.Config {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	certificate, err := x509.ParseCertificate(der)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key, Leaf: certificate}}}
}

func byName(w *cluster.Worker) string {
	return strings.Replace(w.Address(), "127.0.0.1", "localhost", 1)
}

func TestTLS(t *testing.T) {
	secure := cluster.TLS(selfSigned(t))
	def := cluster.Workers(byName(listen(t, secure)), byName(listen(t, secure)))
	expectError(t, cluster.Connect(def), status.Unavailable, "/job:worker/task:0", "/job:worker/task:1")
	expectError(t, cluster.Connect(def, cluster.TLS(selfSigned(t)), cluster.Timeout(time.Minute)), status.Unavailable, "certificate")
	workertest.Connect(t, def, secure)
	expect(t, on("/job:worker/task:0", 1).To("/job:worker/task:1").Add(1), 2)
	_, err := cluster.Listen("localhost:0", cluster.TLS(new(tls.Config)))
	expectError(t, err, status.InvalidArgument, "certificate")
}

func TestWorkersThatCannotReachEachOtherGoThroughTheClient(t *testing.T) {
	a, b, both := selfSigned(t), selfSigned(t), x509.NewCertPool()
	for _, config := range []*tls.Config{a, b} {
		both.AddCert(config.Certificates[0].Leaf)
	}
	workertest.Connect(t, cluster.Workers(byName(listen(t, cluster.TLS(a))), byName(listen(t, cluster.TLS(b)))), cluster.TLS(&tls.Config{RootCAs: both}))
	expect(t, on("/job:worker/task:0", 1).To("/job:worker/task:1").Add(1), 2)
}
