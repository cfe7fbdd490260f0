package conformance_test

import (
	"fmt"
	"strings"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/backend/conformance"
	"github.com/gonabla/gonabla/runtime/cpu"
)

// faulty is a backend with one op, Abs, for which it runs the wrong kernel.
type faulty struct{ backend.Backend }

func (faulty) Supports(op backend.Op, in []backend.Spec) bool {
	return op.Name() == "Abs" && in[0].DType == backend.Float32
}

func (f faulty) Run(l *backend.Launch) error {
	if l.Op.Name() == "Abs" {
		l.Op = backend.Lookup("Neg").In(backend.Float32)
	}
	return f.Backend.Run(l)
}

// In a test, call conformance.Run(t, mine, cpu.New("CPU:0")) instead.
func ExampleCheck() {
	err := conformance.Check(faulty{cpu.New("CPU:1")}, cpu.New("CPU:0"))
	first, _, _ := strings.Cut(fmt.Sprint(err), ": result")
	fmt.Println(first)
	// Output: Abs{dtype=float32} of [float32[19]] (strided: false)
}
