package interp

import (
	"context"
	"fmt"
	"go/types"
	"slices"
	"strings"
	"time"

	"github.com/gonabla/gonabla/internal/core/profile"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func startTime(run *execution, _ string) error {
	tensor.Sync()
	run.started = time.Now()
	return nil
}

func printElapsed(started time.Time) {
	tensor.Sync()
	fmt.Fprintln(display.Stdout(), "time:", profile.FormatSeconds(time.Since(started).Seconds()))
}

func timeCell(e *Engine, ctx context.Context, cell *syntax.Source, depth int) Result {
	_, rest := splitCellMagic(cell)
	started := time.Now()
	result := e.runSource(ctx, rest, depth)
	if result.Err == nil {
		result.Err = e.newExecution().run(ctx, func() { printElapsed(started) })
	}
	return result
}

// timeMany compiles a loop around a statement, and times batches of it.
func timeMany(e *Engine, ctx context.Context, statement string, _ int) Result {
	var loop func(int)
	run := e.newExecution()
	run.capture = func(value any) { loop = value.(func(int)) }
	statement = e.asStatement(statement) + "\n"
	if slices.ContainsFunc(strings.Fields(syntax.Fingerprint(statement)), leavesLoop) {
		statement = "func() { " + statement + "}()"
	}
	source := &syntax.Source{Name: "%timeit", Text: "func(_n int) { for range _n { " + statement + "}}"}
	body, err := e.compile(source, run)
	if err != nil {
		for i := range err.problems {
			err.problems[i].Source = nil // its lines are not the user's
		}
		return Result{Err: err}
	}
	return Result{Err: run.run(ctx, func() {
		body()
		timeLoop(loop)
	})}
}

// leavesLoop reports whether a token could reach past one run of the timed loop.
// Only a statement with one pays for a call of its own.
func leavesLoop(token string) bool { return token == "return" || token == "break" || token == "defer" }

// asStatement returns text, or if it is an expression that cannot stand alone, a
// statement that evaluates it.
func (e *Engine) asStatement(text string) string {
	bindings.Mutex.Lock()
	defer bindings.Mutex.Unlock()
	checked := e.session.Check(&syntax.Source{Text: text})
	if len(checked.Problems) > 0 || len(checked.Cell.Items) != 1 {
		return text
	}
	if final := checked.FinalExpression(); final != nil {
		if _, isTuple := checked.Info.TypeOf(final).(*types.Tuple); !isTuple {
			return "_ = " + text
		}
	}
	return text
}

func timeLoop(loop func(n int)) {
	const batchTime, totalTime, mostBatches = 100 * time.Millisecond, 3 * time.Second, 7
	batch := func(n int) time.Duration {
		started := time.Now()
		loop(n)
		tensor.Sync()
		return time.Since(started)
	}
	n := 1
	elapsed := batch(n) // this also warms up
	for elapsed < batchTime/2 {
		n *= int(min(max(batchTime/max(elapsed, 1), 2), 100))
		elapsed = batch(n)
	}
	times := make([]float64, min(max(int(totalTime/elapsed), 1), mostBatches))
	for i := range times {
		times[i] = batch(n).Seconds() / float64(n)
	}
	slices.Sort(times)
	fmt.Fprintf(display.Stdout(), "%s per run (median of %d batches of %d; %s to %s)\n", profile.FormatSeconds(times[len(times)/2]),
		len(times), n, profile.FormatSeconds(times[0]), profile.FormatSeconds(times[len(times)-1]))
}
