package machine

import (
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/gonabla/gonabla/internal/core/scope"
)

// HasSubstitute reports whether an imported package may leave a function to the machine: one that it
// has in assembly, by its own full name, or one that it reaches by go:linkname, by the other's.
func HasSubstitute(name string) bool { return substitutes()[name] != nil }

var processStart = time.Now()

var substitutes = sync.OnceValue(func() map[string]any {
	all := map[string]any{
		"runtime.fastrand": rand.Uint32,
		"runtime.nanotime": func() int64 { return int64(time.Since(processStart)) },
	}
	maps.Copy(all, systemSubstitutes())
	return all
})

// doOnce is Once.Do. An interrupt waits for an imported package's function, since the
// Once would count it as done, and the package would go on with half of its tables.
func doOnce(once *sync.Once, f func()) {
	once.Do(func() {
		if t := currentThread(); t != nil && t.top != nil && t.top.code.Package != "main" && t.top.code.Source != nil {
			shielded := *scope.Current()
			defer scope.Restore(scope.Current())
			shielded.Task = nil
			scope.Set(shielded)
		}
		f()
	})
}
