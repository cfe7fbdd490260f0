package eager

import (
	"errors"
	"fmt"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// worthAThread is the number of elements from which work takes longer than waking a thread for it.
const worthAThread = 1 << 15

// A fanOut does something on each component of a parallel device.
type fanOut struct {
	devices []*Device
	// inTurn is set if the calling goroutine does it all.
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

// run returns when all the work has ended, with the first error that is no mere cancellation.
func (f fanOut) run(work func(i int, cancel backend.Canceller) error) error {
	stoppable := f.cancel != nil
	if !stoppable {
		f.cancel = (*scope.Task)(nil)
	}
	if f.inTurn || len(f.devices) == 1 {
		for i := range f.devices {
			if err := try(func() { check("", work(i, f.cancel)) }); err != nil {
				return blame(f.devices, i, err)
			}
		}
		return nil
	}
	peers, ended := scope.NewTask(), make(chan outcome, len(f.devices))
	for i, d := range f.devices {
		go func() {
			o := outcome{index: i, err: status.Errorf(status.Cancelled, "", "interrupted")} // if the goroutine is ended
			defer func() {
				o.fault = recover()
				ended <- o
			}()
			defer status.Catch(&o.err)
			cancel := f.cancel
			// A queue would take a cancelled op for an interrupt, and skip the updates after it.
			if stoppable && d.immediate() {
				state := *scope.Current()
				state.Task, cancel = peers, peers
				scope.Set(state)
			}
			o.err = work(i, cancel)
		}()
	}
	outcomes, interrupt := make([]outcome, len(f.devices)), f.cancel.Done()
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
	return f.verdict(outcomes)
}

func (f fanOut) verdict(outcomes []outcome) (err error) {
	for _, o := range outcomes {
		if o.fault != nil {
			panic(o.fault)
		}
		if o.err != nil && (err == nil || status.CodeOf(err) == status.Cancelled) {
			err = blame(f.devices, o.index, o.err)
		}
	}
	return err
}

// blame adds to an error the component that it came from.
func blame(devices []*Device, i int, err error) error {
	failure, ok := errors.AsType[*status.Error](err)
	if !ok {
		failure = status.Errorf(status.Unknown, "", "%w", err)
	}
	blamed := *failure
	blamed.Message = fmt.Sprintf("%s (in component %d, on %s)", failure.Message, i, devices[i].Name())
	return &blamed
}
