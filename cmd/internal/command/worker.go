package command

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gonabla/gonabla/runtime/cluster"
)

type workerFlags struct {
	address, serverDef, tokenFile string
	certificate, key, authority   string
	insecure                      bool
	memoryMiB                     uint32
}

func newWorker() *cobra.Command {
	var f workerFlags
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Serve this machine's devices to notebooks elsewhere",
		Long: `Worker runs tensor ops, and nothing else, for clients that call cluster.Connect.
It prints its address, and runs until it is interrupted.

Clients need its token. That is in the --token-file, or GONABLA_WORKER_TOKEN, or else
the file gonabla/worker-token in your configuration folder, which is made if it is absent.

An address other than loopback needs --tls-cert and --tls-key, or --insecure.`,
		Example: "  gonabla worker --listen localhost:2222\n  gonabla worker --listen 0.0.0.0:2222 --tls-cert cert.pem --tls-key key.pem",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.serve(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.address, "listen", "localhost:2222", "listen at `HOST:PORT`; port 0 is any free one")
	flags.StringVar(&f.serverDef, "server-def", "", "listen at the address that the ServerDef text in `FILE` gives its own task")
	flags.StringVar(&f.tokenFile, "token-file", "", "read the token from `FILE`")
	flags.StringVar(&f.certificate, "tls-cert", "", "serve TLS with the PEM certificate in `FILE`")
	flags.StringVar(&f.key, "tls-key", "", "the certificate's key is in `FILE`")
	flags.StringVar(&f.authority, "tls-ca", "", "trust the other workers that the certificates in `FILE` vouch for (default: --tls-cert's)")
	flags.BoolVar(&f.insecure, "insecure", false, "go without TLS on a network that you trust")
	flags.Uint32Var(&f.memoryMiB, "memory", 0, "let clients hold `MiB` in all (default: three quarters of the machine's)")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	cmd.MarkFlagsMutuallyExclusive("tls-cert", "insecure")
	cmd.MarkFlagsMutuallyExclusive("listen", "server-def")
	return cmd
}

func (f *workerFlags) serve(cmd *cobra.Command) error {
	options, err := f.options()
	if err != nil {
		return err
	}
	if f.serverDef != "" {
		if f.address, err = ownAddress(f.serverDef); err != nil {
			return err
		}
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	worker, err := cluster.Listen(f.address, options...)
	if err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), "listening at", worker.Address())
	context.AfterFunc(ctx, func() {
		stop() // a second signal ends an op that cannot be cancelled
		worker.Close()
	})
	return worker.Wait()
}

func (f *workerFlags) options() (options []cluster.Option, err error) {
	if f.tokenFile != "" {
		token, err := os.ReadFile(f.tokenFile)
		if err != nil {
			return nil, err
		}
		if len(token) == 0 {
			return nil, fmt.Errorf("the token file %s is empty", f.tokenFile)
		}
		options = append(options, cluster.Token(string(token)))
	}
	if f.insecure {
		options = append(options, cluster.Insecure())
	}
	if f.memoryMiB > 0 {
		options = append(options, cluster.MemoryLimit(int64(f.memoryMiB)<<20))
	}
	if f.certificate == "" {
		if f.authority != "" {
			return nil, errors.New("--tls-ca needs --tls-cert and --tls-key")
		}
		return options, nil
	}
	certificate, err := tls.LoadX509KeyPair(f.certificate, f.key)
	if err != nil {
		return nil, fmt.Errorf("cannot load %s and %s: %w", f.certificate, f.key, err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: x509.NewCertPool()}
	path := cmp.Or(f.authority, f.certificate)
	trusted, err := os.ReadFile(path)
	if err == nil && !config.RootCAs.AppendCertsFromPEM(trusted) {
		err = fmt.Errorf("%s holds no PEM certificate", path)
	}
	return append(options, cluster.TLS(config)), err
}

// ownAddress returns the address of the task that a file's ServerDef names as its own.
func ownAddress(file string) (string, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	def, err := cluster.ParseServerDef(string(text))
	if err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	for _, job := range def.Jobs {
		if address, ok := job.Tasks[def.TaskIndex]; ok && job.Name == def.JobName {
			if host, _, err := net.SplitHostPort(address); err == nil && def.Port != 0 {
				address = net.JoinHostPort(host, strconv.Itoa(def.Port))
			}
			return address, nil
		}
	}
	return "", fmt.Errorf("the cluster in %s has no task %d in job %q", file, def.TaskIndex, def.JobName)
}
