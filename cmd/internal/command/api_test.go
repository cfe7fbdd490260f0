package command

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gonabla/gonabla/internal/testkit/api"
)

func TestCommandsAndFlagsAreAsRecorded(t *testing.T) {
	root := newRoot()
	root.InitDefaultVersionFlag()
	var lines []string
	for _, command := range append([]*cobra.Command{root}, root.Commands()...) {
		lines = append(lines, command.CommandPath())
		if command.Short == "" {
			t.Errorf("%s has no help", command.CommandPath())
		}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			for _, spelling := range []string{"--" + flag.Name, "-" + flag.Shorthand} {
				if spelling != "-" {
					lines = append(lines, strings.Join([]string{command.CommandPath(), spelling, flag.Value.Type()}, " "))
				}
			}
		})
	}
	api.Compare(t, "commands.txt", lines)
}
