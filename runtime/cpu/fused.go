package cpu

import (
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/gemm"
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

// An epilogue is the elementwise part of a FusedMatMul, such as a bias and a ReLU. It changes the product in place.
type epilogue struct {
	plan   plan
	launch backend.Launch
}

// newEpilogue returns nil for a plain product.
func newEpilogue(j *job) *epilogue {
	program, ok := j.Op.Program()
	if !ok {
		return nil
	}
	return &epilogue{fusedPlan(program), backend.Launch{Op: j.Op, In: slices.Concat(j.Out, j.In[2:]), Out: j.Out, Cancel: j.Cancel}}
}

func (e *epilogue) finishAll() {
	if e != nil {
		e.plan.run(&e.launch)
	}
}

// finish runs on a block of the matrix that has rows of a width, and begins at an element.
func (e *epilogue) finish(matrix, width int, block gemm.Block) {
	from, length, rows := matrix+block.Row*width+block.Col, block.Cols, block.Rows
	if length == width {
		e.plan.runRange(&e.launch, e.launch.Out[0].Shape.Size(), from, from+rows*width)
		return
	}
	out, w := &e.launch.Out[0], newWorkspace()
	w.addReaders(&e.launch, min(tile, length))
	e.plan.runTiles(w, advance(address(out), from, out.DType), from, from+length, rows, width)
	w.release()
}
