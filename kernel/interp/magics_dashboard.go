package interp

import (
	"errors"
	"sync"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/kernel/interp/internal/assist"
	"github.com/gonabla/gonabla/viz"
	"github.com/gonabla/gonabla/viz/live"
)

// opened is the dashboard of %dashboard. Like what it shows, it belongs to the process.
var opened struct {
	sync.Mutex
	server  *live.Server
	address string
}

func dashboard(run *execution, argument string) error {
	opened.Lock()
	defer opened.Unlock()
	previous := opened.server
	if argument == "off" {
		if previous == nil {
			return errors.New("no dashboard is open")
		}
		opened.server = nil
		return previous.Close()
	}
	board.SetVariables(run.engine.tensors)
	if previous != nil && (argument == "" || argument == opened.address) {
		display.Show("", board.Link(previous.URL()))
		return nil
	}
	server, err := viz.Dashboard(argument)
	if err != nil {
		return err // and the previous one stays
	}
	opened.server, opened.address = server, argument
	if previous != nil {
		return previous.Close()
	}
	return nil
}

// tensors lists the tensors that cells have named. It may be called while a cell runs.
func (e *Engine) tensors() (variables []board.Variable) {
	_ = e.assist("", func(a assist.Assistant) { variables = a.Tensors() })
	return variables
}
