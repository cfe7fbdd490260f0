package cpu

import (
	"runtime"
	"sync"
	"weak"

	"github.com/gonabla/gonabla/runtime/backend"
)

func init() {
	register("Fused", func(j *job) {
		program, _ := j.Op.Program()
		fusedPlan(program).run(j.Launch)
	})
}

// A programKey is the identity of a program, which never changes.
type programKey struct {
	first         weak.Pointer[backend.Step]
	inputs, steps int
}

// fusedPlans holds the plan of each program for as long as the program lives.
var fusedPlans sync.Map

func fusedPlan(program backend.Program) plan {
	first := &program.Steps[0]
	key := programKey{weak.Make(first), program.Inputs, len(program.Steps)}
	if known, ok := fusedPlans.Load(key); ok {
		return known.(plan)
	}
	p := compile(program)
	fusedPlans.Store(key, p)
	runtime.AddCleanup(first, func(key programKey) { fusedPlans.Delete(key) }, key)
	return p
}
