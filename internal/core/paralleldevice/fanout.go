package paralleldevice

import (
	"errors"
	"fmt"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// worthAThread is the number of elements from which work takes longer than waking a thread for it.
const worthAThread = 1 << 15

// A fanOut does something on each component of a parallel device.
type fanOut struct {
	components []*devices.Device
	// inTurn has the calling goroutine do it all, one component after another.
	inTurn bool
	// cancel is nil for work that must run to its end everywhere. Otherwise it
	// stops the work, and so does the failure of one component.
	cancel backend.Canceller
}

// An outcome is how one component's work ended.
type outcome struct {
	index int
	err   error
	fault any // a panic that is no error of the runtime's
}

// run returns when all the work has ended, with the first error other than a cancellation.
func (f fanOut) run(work func(i int, cancel backend.Canceller) error) error {
	stoppable := f.cancel != nil
	if !stoppable {
		f.cancel = (*scope.Task)(nil)
	}
	if f.inTurn || len(f.components) == 1 {
		for i := range f.components {
			if err := devices.Try(func() { devices.Check("", work(i, f.cancel)) }); err != nil {
				return blame(f.components, i, err)
			}
		}
		return nil
	}
	peers, ended := scope.NewTask(), make(chan outcome, len(f.components))
	for i, d := range f.components {
		go func() {
			o := outcome{index: i, err: status.Errorf(status.Cancelled, "", "interrupted")} // if the goroutine is ended
			defer func() {
				o.fault = recover()
				ended <- o
			}()
			defer status.Catch(&o.err)
			cancel := f.cancel
			// A queue would take a cancelled op for an interrupt, and skip the updates after it.
			if stoppable && d.IsSynchronous() {
				scope.Change(func(s *scope.State) { s.Task, cancel = peers, peers })
			}
			o.err = work(i, cancel)
		}()
	}
	outcomes, interrupt := make([]outcome, len(f.components)), f.cancel.Done()
	for left := len(outcomes); left > 0; {
		select {
		case <-interrupt:
			interrupt = nil
			peers.Cancel()
		case o := <-ended:
			if outcomes[o.index], left = o, left-1; o.err != nil {
				peers.Cancel()
			}
		}
	}
	return f.firstError(outcomes)
}

func (f fanOut) firstError(outcomes []outcome) (err error) {
	for _, o := range outcomes {
		if o.fault != nil {
			panic(o.fault)
		}
		if o.err != nil && (err == nil || status.CodeOf(err) == status.Cancelled) {
			err = blame(f.components, o.index, o.err)
		}
	}
	return err
}

// blame adds to an error the component that it came from.
func blame(components []*devices.Device, i int, err error) error {
	failure, ok := errors.AsType[*status.Error](err)
	if !ok {
		failure = status.Errorf(status.Unknown, "", "%w", err)
	}
	blamed := *failure
	blamed.Message = fmt.Sprintf("%s (in component %d, on %s)", failure.Message, i, components[i].Name())
	return &blamed
}
