package machine

import (
	"path"
	"reflect"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// An override is called as if it were the original, so a misspelt name would do
// nothing, and another signature would corrupt memory.
func TestOverridesMatchTheirOriginals(t *testing.T) {
	for name, replacement := range overrides() {
		if strings.HasPrefix(name, "(*sync.rlocker)") || HasSubstitute(name) { // these have no binding
			continue
		}
		if receiver, method, _ := strings.Cut(name, ")."); strings.HasPrefix(receiver, "(*testing.") && method != "Run" && method != "Fuzz" {
			name = "(*testing.T)." + method // the receivers share these
		}
		var original reflect.Value
		if receiver, method, isMethod := strings.Cut(strings.TrimLeft(name, "(*"), ")."); isMethod {
			dot := strings.LastIndex(receiver, ".")
			if linked := rtype.Linked(receiver[:dot], path.Base(receiver)); linked != nil {
				if strings.HasPrefix(name, "(*") {
					linked = reflect.PointerTo(linked)
				}
				found, _ := linked.MethodByName(method)
				original = found.Func
			}
		} else {
			dot := strings.LastIndex(name, ".")
			original, _ = bindings.Symbol(name[:dot], name[dot+1:])
		}
		if !original.IsValid() || original.Type() != reflect.TypeOf(replacement) {
			t.Errorf("%s is a %T, but the original is %v", name, replacement, original)
		}
	}
}
