package command

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gonabla/gonabla/cmd/internal/command/custom"
)

func newBuild() *cobra.Command {
	options := custom.Options{Output: "gonabla"}
	if runtime.GOOS == "windows" {
		options.Output += ".exe"
	}
	cmd := &cobra.Command{
		Use:   "build --with PACKAGE... [-o FILE]",
		Short: "Build a gonabla with more Go packages compiled in",
		Long: `Build makes a gonabla whose cells can import more packages. It needs the go command
and gonabla's source.

PACKAGE is an import path, with @VERSION or else the latest, or a folder in a Go
module that starts with ./, ../ or /. Either may end in /... for all the packages
below it.`,
		Example:               "  gonabla build --with github.com/google/uuid@v1.6.0 --with ./mylib -o mygonabla",
		Args:                  cobra.NoArgs,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			output, err := filepath.Abs(options.Output)
			if err != nil {
				return err
			}
			options.Output, options.Progress = output, os.Stderr
			packages, err := custom.Build(ctx, options)
			if ctx.Err() != nil {
				return exitStatus(interruptedStatus)
			}
			if err != nil {
				return err
			}
			fmt.Printf("Built %s with %s\nTo use it in Jupyter, run: %[1]s install\n", output, strings.Join(packages, ", "))
			return nil
		},
	}
	cmd.Flags().StringArrayVar(&options.With, "with", nil, "compile in `PACKAGE`; may be repeated")
	cmd.Flags().StringVarP(&options.Output, "output", "o", options.Output, "write the program to `FILE`")
	cmd.Flags().StringVar(&options.Source, "source", "", "build from the clone of gonabla in `DIR`")
	_ = cmd.MarkFlagRequired("with") // fails only for an unknown flag
	return cmd
}
