// Generate writes the tables of package bindings.
//
// Within this module, it redoes the tables that are kept in the repository:
//
//	go run ./kernel/interp/internal/bindings/generate -standard -project
//
// For any other packages, it writes a folder of Go files and type data that
// register them. Importing that folder compiles them in:
//
//	go run ./kernel/interp/internal/bindings/generate -dir MODULE -out FOLDER -package NAME PACKAGE...
//
// It does not import what it writes, so it builds while the tables are stale.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	flags := flag.NewFlagSet("generate", flag.ExitOnError)
	standard := flags.Bool("standard", false, "redo the tables of the standard library")
	project := flags.Bool("project", false, "redo the tables of our own packages")
	dir := flags.String("dir", ".", "a `folder` of the module that provides the packages")
	out := flags.String("out", "", "the `folder` to write to")
	name := flags.String("package", "", "the `name` of the package to write")
	_ = flags.Parse(args) // it exits on an error

	if !*standard && !*project {
		if *out == "" || *name == "" || flags.NArg() == 0 {
			return errors.New("give -standard or -project, or else -out, -package and the packages to bind")
		}
		return bindAdded(*dir, *out, *name, flags.Args())
	}
	root, err := moduleRoot(*dir)
	if err == nil && *standard {
		err = bindStandard(root)
	}
	if err == nil && *project {
		err = bindProject(root)
	}
	return err
}
