package command

import (
	"fmt"
	"os"
	"os/signal"
	"time"

	"github.com/spf13/cobra"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/viz"
	"github.com/gonabla/gonabla/viz/live"
)

// Runs are read again after pollInterval, or after pollFactor times the last reading's cost if that is longer.
const (
	pollInterval = 2 * time.Second
	pollFactor   = 10
)

// readRuns brings the dashboard up to date with a folder, which need not have any runs yet.
func readRuns(uri string) error {
	if _, err := viz.OpenRuns(uri); status.CodeOf(err) != status.NotFound {
		return err
	}
	return nil
}

func newDashboard() *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:   "dashboard FOLDER [--listen ADDRESS]",
		Short: "Show the training runs in a folder of event files",
		Long: `Dashboard shows the runs at or below a folder or URI in a browser, and follows them
as they grow. It reads what viz.Watch writes with viz.LogDir, and TensorBoard's files
from any other program.

It prints a link, which holds a secret token, and runs until it is interrupted.`,
		Example:               "  gonabla dashboard runs\n  gonabla dashboard gs://bucket/runs --listen :8080",
		DisableFlagsInUseLine: true,
		Args:                  oneFile("a folder of runs", 0),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := vfs.Stat(args[0]); err != nil {
				return err
			}
			if err := readRuns(args[0]); err != nil {
				return err
			}
			server, err := live.Listen(address)
			if err != nil {
				return err
			}
			defer server.Close()
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
			defer stop()
			fmt.Fprintln(cmd.OutOrStdout(), board.Link(server.URL())[display.Text])
			for rest, reported := pollInterval, ""; ; {
				select {
				case <-ctx.Done():
					return nil
				case <-time.After(rest):
				}
				start := time.Now()
				if err := readRuns(args[0]); err != nil && err.Error() != reported {
					reported = err.Error()
					fmt.Fprintln(cmd.ErrOrStderr(), "gonabla:", reported)
				}
				rest = max(pollInterval, pollFactor*time.Since(start))
			}
		},
	}
	cmd.Flags().StringVar(&address, "listen", "", "listen at `ADDRESS`, such as :8080; on loopback unless it names a host (default: a free port)")
	return cmd
}
