package dataio

import (
	"iter"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/status"
)

// prefetch runs produce on a goroutine of its own, at most depth+1 values ahead of the
// loop, and ends with its error if it has one. No tape, trace or device scope sees its ops.
//
// However the loop ends, the goroutine is ended as an interrupted cell is, inside send
// or at its next op, and is waited for. The values that the loop did not get go to discard.
func prefetch[V any](depth int, discard func(V), produce func(send func(V)) error) iter.Seq2[V, error] {
	return func(yield func(V, error) bool) {
		values, task := make(chan V, depth), scope.NewTask()
		var failure error
		go func() {
			defer close(values)
			defer recoverAsError(&failure)
			scope.Set(scope.State{Task: task})
			failure = produce(func(value V) {
				select {
				case values <- value:
				case <-task.Done():
					discard(value)
					scope.Exit()
				}
			})
		}()
		defer func() {
			task.Cancel()
			for value := range values {
				discard(value)
			}
		}()
		for {
			scope.ExitIfCancelled()
			select {
			case <-scope.Current().Task.Done():
			case value, open := <-values:
				if !open && failure != nil {
					yield(value, failure)
				}
				if !open || !yield(value, nil) {
					return
				}
			}
		}
	}
}

// rescue, when deferred, turns any panic into an error. In the background it would end the process.
func recoverAsError(err *error) {
	switch value := recover().(type) {
	case nil:
	case *status.Error:
		*err = value
	default:
		*err = status.Errorf(status.Internal, "", "panic while reading ahead: %v", value)
	}
}
