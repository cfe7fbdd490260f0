package machine

import (
	"context"
	"runtime/pprof"

	"github.com/gonabla/gonabla/internal/core/scope"
)

// A goroutine's tapes, scopes and task are stored in its profiler labels, which
// package pprof would replace. Cells call these two in its place.

// setGoroutineLabels is pprof.SetGoroutineLabels.
func setGoroutineLabels(ctx context.Context) { scope.SetLabels(ctx) }

// doLabelled is pprof.Do.
func doLabelled(ctx context.Context, labels pprof.LabelSet, f func(context.Context)) {
	defer setGoroutineLabels(ctx)
	labelled := pprof.WithLabels(ctx, labels)
	setGoroutineLabels(labelled)
	f(labelled)
}
