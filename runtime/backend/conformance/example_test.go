package conformance_test

import (
	"testing"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/backend/conformance"
	"github.com/gonabla/gonabla/runtime/cpu"
)

func ExampleRun() {
	var (
		t    *testing.T      // the test's
		mine backend.Backend // the backend to test
	)
	conformance.Run(t, mine, cpu.New("CPU:0"))
}
