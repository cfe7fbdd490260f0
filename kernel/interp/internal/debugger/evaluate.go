package debugger

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/session"
)

// Evaluate gives use the values of an expression, which sees some locals and the session's names.
func Evaluate(withSession func(func(*session.Session)), expression string, locals []machine.Local, use func(values []any)) (err error) {
	var evaluate func() []any
	withSession(func(s *session.Session) { evaluate, err = s.Evaluator(expression, locals) })
	if err != nil {
		return err
	}
	var values []any
	if err := runAside(func() { values = evaluate() }); err != nil {
		return err
	}
	return runAside(func() { use(values) })
}

// asideTasks are those of the debugger's own goroutines, which never stop.
var asideTasks sync.Map

func isAside() bool {
	_, ok := asideTasks.Load(scope.Current().Task)
	return ok
}

// asideLimit bounds an evaluation, since the request for an interrupt would wait behind it.
const asideLimit = 10 * time.Second

// runAside runs the user's code, or reads their values, on a goroutine whose failure is only an error.
func runAside(body func()) error {
	task, done := scope.NewTask(), make(chan error, 2)
	asideTasks.Store(task, true)
	defer asideTasks.Delete(task)
	go func() {
		scope.Set(scope.State{Task: task})
		machine.Run(body, func(failure *machine.Failure) { done <- errors.New(failure.Message) })
		done <- nil
	}()
	select {
	case err := <-done:
		return err
	case <-time.After(asideLimit):
		task.Cancel()
		return fmt.Errorf("that took longer than %v, and was stopped", asideLimit)
	}
}
