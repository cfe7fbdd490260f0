package machine

import (
	"reflect"
	"slices"
	"sync"
	"weak"

	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// keptCompiled is how many functions stay compiled between cells. Each holds
// about 70 KB of yaegi's, and takes under a millisecond to compile again.
const keptCompiled = 300

// compiled lists the codes that have a body, oldest first. It keeps none alive.
var compiled struct {
	sync.Mutex
	codes []weak.Pointer[Code]
}

// A body is yaegi's function for a Code.
type body = func([]reflect.Value) []reflect.Value

// loadBody returns the code's body, and compiles it if need be.
func (c *Code) loadBody() body {
	if loaded := c.body.Load(); loaded != nil {
		return *loaded
	}
	compiled.Lock()
	defer compiled.Unlock()
	if loaded := c.body.Load(); loaded != nil {
		return *loaded
	}
	function, err := c.Compile()
	if err != nil {
		return refusal("yaegi rejected this function, which is a fault of gonabla: " + err.Error())
	}
	made := rtype.MadeFrom(function)
	c.body.Store(&made)
	compiled.codes = append(compiled.codes, weak.Make(c))
	return made
}

// DropOldBodies keeps a long session's heap small, and so its collections quick.
// It is called between cells, so that no loop compiles one function twice.
func DropOldBodies() {
	compiled.Lock()
	defer compiled.Unlock()
	if len(compiled.codes) < 2*keptCompiled {
		return
	}
	live := slices.DeleteFunc(compiled.codes, func(code weak.Pointer[Code]) bool { return code.Value() == nil })
	old := max(len(live)-keptCompiled, 0)
	for _, pointer := range live[:old] {
		if code := pointer.Value(); code != nil {
			code.body.Store(nil)
		}
	}
	compiled.codes = slices.Delete(live, 0, old)
}
