package named

import (
	"runtime"
	"sync"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// labels has what a variable's values mean, by its id: the classes of a classifier's last weight, or the alpha of an
// adapter. They go with the variable and not with its model, since a checkpoint may be given a mere list of variables.
var labels sync.Map

// SetLabels notes what a checkpoint must agree with to load into a variable.
func SetLabels(variable *tensor.Tensor, meaning []string) {
	if v := raw.Inner(variable).Variable(); v != nil && meaning != nil {
		labels.Store(v.ID(), meaning)
		runtime.AddCleanup(v, func(id uint64) { labels.Delete(id) }, v.ID())
	}
}

// Labels returns what SetLabels was given, or nil.
func Labels(variable *tensor.Tensor) []string {
	if v := raw.Inner(variable).Variable(); v != nil {
		if meaning, ok := labels.Load(v.ID()); ok {
			return meaning.([]string)
		}
	}
	return nil
}
