package tensor

import (
	"slices"
	"strings"

	_ "github.com/gonabla/gonabla/gpu" // registers the driver, which loads nothing until it is asked
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/system/mpi"
	"github.com/gonabla/gonabla/runtime/backend"
)

func init() { backend.RegisterDriver("auto", autoDriver{}) }

// autoDriver has no devices. It makes "auto" an alias of the first GPU, or else of the CPU.
type autoDriver struct{}

func (autoDriver) Devices() []string                    { return nil }
func (autoDriver) Open(string) (backend.Backend, error) { return nil, nil }

func (autoDriver) Resolve(name string) (string, error) {
	if name != "auto" {
		return name, nil
	}
	gpus := slices.DeleteFunc(devices.Names(), func(name string) bool { return !strings.HasPrefix(name, "GPU:") })
	if len(gpus) == 0 {
		return devices.Host.Name(), nil
	}
	return gpus[mpi.LocalRank()%len(gpus)], nil // the ranks on a machine take one each
}
