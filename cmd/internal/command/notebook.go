package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gonabla/gonabla/cmd/internal/notebook"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/console"
	"github.com/gonabla/gonabla/internal/system/stdio"
	"github.com/gonabla/gonabla/kernel/interp"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// mayFailTag marks a cell whose error is part of the notebook, as in nbclient.
const mayFailTag = "raises-exception"

func runNotebook(ctx context.Context, file string, flags notebookFlags) error {
	n, err := notebook.Read(file)
	if err != nil {
		return err
	}
	r := &notebookRun{file: file, stdout: os.Stdout, stderr: os.Stderr, screen: console.New(os.Stdout, os.Stderr), parameters: flags.parameters}
	if flags.parameters != nil {
		if r.injected, err = n.InjectParameters(); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	output := flags.output
	dir, isLocal, err := absolute(vfs.Dir(file))
	if err != nil {
		return err
	}
	if output != "" {
		if output, err = checkOutput(output); err != nil {
			return err
		}
	}
	if isLocal {
		if err := os.Chdir(dir); err != nil {
			return err
		}
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	outcome := r.execute(ctx, n)
	if output == "" {
		return outcome
	}
	// The outputs up to an error are worth keeping, and show the error too.
	var data []byte
	if isNotebook(output) {
		data, err = n.JSON()
	} else {
		data, err = n.HTML(strings.TrimSuffix(vfs.Base(file), filepath.Ext(file)), vfs.FS(dir))
	}
	if err != nil {
		return err
	}
	if err := vfs.WriteFile(output, data); err != nil {
		return err
	}
	fmt.Fprintln(r.stderr, "Wrote", output)
	return outcome
}

// checkOutput refuses an output before the notebook has run for an hour. It
// returns a path that holds wherever the cells change directory to.
func checkOutput(output string) (string, error) {
	if extension := strings.ToLower(filepath.Ext(output)); extension != ".ipynb" && extension != ".html" {
		return "", fmt.Errorf("cannot write %s: the output must end in .ipynb or .html", output)
	}
	trial := errors.New("only a trial")
	if err := vfs.Replace(output, func(io.Writer) error { return trial }); err != trial {
		return "", err
	}
	output, _, err := absolute(output)
	return output, err
}

// absolute returns a URI that does not depend on the working folder.
func absolute(uri string) (_ string, isLocal bool, err error) {
	scheme, path, err := vfs.Resolve(uri)
	if err != nil || scheme != "" {
		return uri, false, err
	}
	path, err = filepath.Abs(path)
	return path, true, err
}

// A notebookRun sends the output of cells both to the terminal and into the notebook.
type notebookRun struct {
	file           string
	stdout, stderr *os.File
	screen         *console.Console
	recorder       notebook.Recorder
	capture        *stdio.Capture
	// injected is the cell that sets the parameters, if there are any.
	injected   *notebook.Cell
	parameters []string
}

func (r *notebookRun) execute(ctx context.Context, n *notebook.Notebook) (err error) {
	defer r.recorder.Stop()
	if r.capture, err = stdio.CaptureOutput(r.print); err != nil {
		return err
	}
	defer r.capture.Close()
	display.SetSink(r)
	engine := interp.New()
	for _, c := range n.Cells {
		if c == r.injected {
			if err := r.writeParameters(engine); err != nil {
				return fmt.Errorf("%s: %w", r.file, err)
			}
		}
		if !c.Runs() {
			continue
		}
		if err := r.capture.Reopen(); err != nil {
			return err
		}
		number := r.recorder.Begin(c)
		var result interp.Result
		r.screen.Cell(func() {
			result = engine.Execute(ctx, number, string(c.Source))
			r.capture.Drain()
		})
		if len(result.Value) > 0 {
			r.recorder.Result(result.Value)
			r.screen.Show("", result.Value)
		}
		if failure := result.Err; failure != nil {
			r.recorder.Error(failure.Name, failure.Message, failure.Traceback(true))
			if status := report(r.stderr, failure); failure.Interrupted || !c.HasTag(mayFailTag) {
				fmt.Fprintf(r.stderr, "%s stopped at cell %d\n", r.file, number)
				return status
			}
		}
		if ctx.Err() != nil {
			return exitStatus(interruptedStatus)
		}
	}
	return nil
}

// writeParameters fills the injected cell. It is called once the defaults have run, since their types say how to read the values.
func (r *notebookRun) writeParameters(engine *interp.Engine) error {
	source := "// Parameters"
	for _, parameter := range r.parameters {
		name, value, _ := strings.Cut(parameter, "=")
		declaration, _, _ := strings.Cut(engine.Inspect(name, len(name))[display.Text], "\n")
		statement, err := notebook.Parameter{Name: name, Value: value}.Statement(declaration)
		if err != nil {
			return err
		}
		source += "\n" + statement
	}
	r.injected.Source = notebook.Text(source)
	return nil
}

func (r *notebookRun) print(stream, text string) {
	r.recorder.Stream(stream, text)
	file := r.stdout
	if stream == stdio.Stderr {
		file = r.stderr
	}
	fmt.Fprint(file, text)
}

// Show implements display.Sink.
func (r *notebookRun) Show(id string, bundle display.Bundle) {
	r.capture.Drain()
	r.recorder.Show(id, bundle)
	r.screen.Show(id, bundle)
}

// Update implements display.Sink.
func (r *notebookRun) Update(id string, bundle display.Bundle) {
	r.recorder.Update(id, bundle)
	r.screen.Update(id, bundle)
}

func newExport() *cobra.Command {
	return &cobra.Command{
		Use:   "export FILE.ipynb",
		Short: "Print a notebook as a Go program",
		Long: `Export prints a notebook's code as one program that go build accepts, or says why
it cannot be one. Cells tagged skip-execution are left out, and the program goes on
after a panic in one that is tagged ` + mayFailTag + `.`,
		Example: "  gonabla export model.ipynb > main.go",
		Args:    oneFile("a notebook", 0),
		RunE: func(cmd *cobra.Command, args []string) error {
			n, err := notebook.Read(args[0])
			if err != nil {
				return err
			}
			var cells []interp.Cell
			for _, c := range n.Cells {
				if c.Runs() {
					cells = append(cells, interp.Cell{Text: string(c.Source), MayFail: c.HasTag(mayFailTag)})
				}
			}
			dir, isLocal, err := absolute(vfs.Dir(args[0]))
			if err == nil && isLocal {
				err = os.Chdir(dir) // the module there has the versions of its imports
			}
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			program, err := interp.Export(ctx, cells)
			if err != nil {
				return fmt.Errorf("cannot export %s: %w", args[0], err)
			}
			_, err = fmt.Print(program)
			return err
		},
	}
}
