package interp

import (
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/export"
)

// Export returns cells as one Go program that prints what they print, or says
// which cell prevents that and why. It runs none of them.
func Export(cells []string) (string, error) {
	bindings.Mutex.Lock()
	defer bindings.Mutex.Unlock()
	return export.Program(cells, misuse)
}
