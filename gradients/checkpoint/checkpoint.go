// Package checkpoint saves training and resumes it: weights, running statistics,
// optimisers, random numbers and small values of your own.
//
//	state := checkpoint.State{"model": model, "opt": opt, "epoch": &epoch}
//	resumed, err := checkpoint.Resume("runs/mnist", state) // if there is a checkpoint
//	err = checkpoint.Save("runs/mnist", state)             // after each epoch
//
// A URI that ends in .safetensors names one checkpoint. Any other names a folder,
// which holds the last few. [LoadPyTorch] reads weights that PyTorch saved.
//
// Among the ranks of an MPI job, only rank 0 writes. All must call [Load] or [Resume]
// together, and they get what rank 0 reads.
package checkpoint

import (
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/internal/system/mpi"
	"github.com/gonabla/gonabla/runtime/status"
)

// A State names the parts of a checkpoint. Each is one of:
//
//   - a model, as nn.Params takes it, or a variable. Its fields are saved with it: optimisers,
//     tensors, numbers, bools, strings, and slices and maps of those. A field with the
//     tag `checkpoint:"-"` is left out, apart from the variables in it;
//   - a dataio.Dataset;
//   - an optimiser;
//   - a pointer to a tensor, such as &order;
//   - a pointer to a Go value, such as &epoch, made of numbers, bools, strings, tensors,
//     slices, maps, structs and types that marshal themselves, as time.Time does.
//
// A name is not empty, and has no slash.
type State map[string]any

// An Option adjusts [Save] or [LoadPyTorch]. One that does not apply is an error.
type Option option.Setter[settings]

type settings struct {
	keep   int
	rename []func(string) string
	// excepted are the patterns of the model's paths that need no key.
	excepted []*regexp.Regexp
	// These say how the features of PyTorch's layers are ordered.
	flattened, unflattened map[string]int
	sameOrder              []string
	assumeSameOrder        bool
}

// Keep sets how many of its run's checkpoints [Save] leaves in a folder. A later Save
// with no Keep removes none of those, and leaves the last 3 of the ones that follow.
func Keep(n int) Option {
	return Option(option.New("Keep", func(s *settings) {
		if s.keep = n; n < 1 {
			failf("Keep(%d) would leave no checkpoint", n)
		}
	}))
}

// Save writes a checkpoint of the state and of the random numbers. To a folder, which it
// makes, it adds a numbered file, and once that is durable it removes all but the last
// few of its own run: those that were saved from the same variables, or by the run that
// they resumed. If it fails, or is interrupted or killed, the earlier ones stay whole.
// It refuses to add weights that are NaN. It takes the option [Keep].
//
// If another goroutine is in a training step of the state's variables, Save waits for that to end.
func Save(uri string, state State, options ...Option) error {
	return attempt("Save", uri, func(device *devices.Device) error {
		var s settings
		if isFile(uri) && len(options) > 0 {
			failf("options apply to a folder of checkpoints, and this names one file")
		}
		option.Apply("", &s, options, "Keep")
		parts := partsOf(state, device)
		if !mpi.Writes() {
			return nil
		}
		taken := newSnapshot()
		defer taken.release()
		if err := taken.take(parts.toSave()); err != nil {
			return err
		}
		if isFile(uri) {
			return taken.write(uri, run{})
		}
		parts.needNoNaN(taken)
		return addToFolder(uri, parts.identity(), s.keep, taken.write)
	})
}

// Load gives the state the values of a checkpoint, or of a folder's newest. It changes
// everything or nothing, and its error names the keys that are missing and the shapes
// that are wrong. Variables keep their dtypes and devices.
//
// The state may leave parts out, so as to load only a model. If it has an optimiser, the random
// numbers are restored, and so is which variables are frozen. If a folder's newest checkpoint is damaged,
// Load says so on standard error and takes the one before.
func Load(uri string, state State) error {
	return attempt("Load", uri, func(device *devices.Device) error {
		parts := partsOf(state, device)
		found, err := load(uri, loader{parts: parts, training: len(parts.optimizers) > 0})
		if err == nil && !found {
			return status.Errorf(status.NotFound, "", "%w", missing{})
		}
		return err
	})
}

// missing is the absence of a checkpoint.
type missing struct{}

func (missing) Error() string        { return "there is no checkpoint" }
func (missing) Is(target error) bool { return target == os.ErrNotExist }

// Resume is [Load] if there is a checkpoint, and reports whether it loaded one. It
// always restores the random numbers and which variables are frozen. A checkpoint that does not load is an error.
// So is a dataio.Split of data outside the state that divides the rows differently from the saved run's.
func Resume(uri string, state State) (resumed bool, err error) {
	err = attempt("Resume", uri, func(device *devices.Device) (err error) {
		resumed, err = load(uri, loader{parts: partsOf(state, device), training: true, resuming: true})
		return err
	})
	return resumed, err
}

// List returns the URIs of the checkpoints in a folder, the newest last. A folder
// that does not exist has none.
func List(folder string) (uris []string, err error) {
	err = attempt("List", folder, func(*devices.Device) error {
		found, err := scan(folder)
		uris = found.checkpoints
		return err
	})
	return uris, err
}

// loadNewest returns the URI of the file that it loads, or "".
func loadNewest(uri string, l loader) (loaded string, err error) {
	if isFile(uri) {
		err := l.read(uri)
		switch {
		case err == nil:
			return uri, nil
		case status.CodeOf(err) == status.NotFound:
			return "", nil
		}
		return "", err
	}
	held, err := scan(uri)
	if err != nil {
		return "", err
	}
	var damage error
	for _, file := range slices.Backward(held.checkpoints) {
		err := l.read(file)
		switch {
		case err == nil && damage != nil:
			fmt.Fprintf(os.Stderr, "checkpoint: loaded %s, since a newer one is damaged: %v\n", file, damage)
			return file, nil
		case err == nil:
			return file, nil
		case status.CodeOf(err) != status.DataLoss:
			return "", inFile(file, err)
		case damage == nil:
			damage = inFile(file, err)
		}
	}
	return "", damage
}

// attempt runs f where no tape sees it, and gives its error or panic the op and the URI.
// Device scopes are hidden too, so f is told the default device.
func attempt(op, uri string, f func(*devices.Device) error) error {
	err := func() (err error) {
		defer status.Catch(&err)
		if uri == "" {
			failf("the URI is empty")
		}
		if !scope.Flush() {
			failf("a function from graph.Trace would not do this when it is called; call it between steps")
		}
		device := devices.Default()
		raw.Unhandled(func() { err = f(device) })
		return err
	}()
	if err == nil {
		return nil
	}
	return status.Errorf(status.CodeOf(err), "checkpoint."+op, "%w", inFile(uri, err))
}

func failf(format string, args ...any) {
	panic(status.Errorf(status.InvalidArgument, "", format, args...))
}
