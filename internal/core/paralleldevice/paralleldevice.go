// Package paralleldevice is one device that stands for several, its components. An op on
// "Parallel(CPU:0,CPU:1)" runs on both CPUs, each with its own part of the inputs.
//
// It is a driver (this file), a backend that hands each launch to every component (backend.go),
// and two dispatch stages (stages.go). runtime/parallel builds the collectives on [Pack] and [Unpack].
package paralleldevice

import (
	"slices"
	"strings"
	"sync"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

func init() { backend.RegisterDriver("Parallel", driver{}) }

// A parallel device's name lists its components.
const prefix, suffix = "Parallel(", ")"

// mostNameBytes bounds the components of a device, and how deep they nest.
const mostNameBytes = 1 << 16

// New returns the device over the named ones.
func New(op string, names []string) *devices.Device {
	if len(names) == 0 {
		panic(status.Errorf(status.InvalidArgument, op, "a parallel device needs at least one component"))
	}
	return devices.Open(op, define(op, names))
}

var (
	backends     sync.Map // a *parallel by its canonical name
	enableStages sync.Once
)

// define opens the components, and returns the canonical name of the device over them.
func define(op string, names []string) string {
	p, canonical := new(parallel), make([]string, len(names))
	for i, name := range names {
		p.components = append(p.components, devices.Open(op, name))
		canonical[i] = p.components[i].Name()
	}
	p.name = prefix + strings.Join(canonical, ",") + suffix
	needShortName(op, p.name)
	enableStages.Do(func() {
		eager.ParallelInputs.Enable(placeInputs, nil)
		eager.ParallelKernels.Enable(runKernel, nil)
	})
	backends.LoadOrStore(p.name, p)
	return p.name
}

func needShortName(op, name string) {
	if len(name) > mostNameBytes {
		panic(status.Errorf(status.InvalidArgument, op, "the device has too many components: their names may take %d bytes", mostNameBytes))
	}
}

// driver does its work in Resolve, since Open is called under a lock and so cannot open components.
type driver struct{}

func (driver) Devices() []string { return nil }

func (driver) Open(name string) (backend.Backend, error) {
	p, _ := backends.Load(name)
	opened, _ := p.(backend.Backend)
	return opened, nil
}

func (driver) Resolve(name string) (_ string, err error) {
	defer status.Catch(&err)
	list, ok := strings.CutPrefix(name, prefix)
	if !ok {
		return name, nil
	}
	needShortName("", name)
	var names []string
	depth, start := 1, 0
	for i, letter := range list {
		switch letter {
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth == 0 || depth == 1 && letter == ',' {
			names, start = append(names, strings.TrimSpace(list[start:i])), i+1
		}
		if depth == 0 {
			break
		}
	}
	if depth != 0 || start != len(list) || slices.Contains(names, "") {
		panic(status.Errorf(status.InvalidArgument, "", `%q is no name of a parallel device, such as "Parallel(CPU:0,CPU:1)"`, name))
	}
	return define("", names), nil
}
