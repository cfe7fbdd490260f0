package display

import (
	"io"
	"os"

	"github.com/gonabla/gonabla/internal/core/scope"
)

// An Area is a place for output other than the running cell: a subshell's cell, or the picture under a slider.
type Area interface {
	Sink
	// Write takes what fmt.Print and its like print.
	io.Writer
}

// A Redirect sends to an Area the output of the goroutines that it is open on, which are the one
// that pushed it with scope.Push and those that this starts.
type Redirect struct {
	scope.Closable
	area    Area
	pending []func() // guarded by state
}

// NewRedirect returns a redirect to area. It must be closed.
func NewRedirect(area Area) *Redirect { return &Redirect{area: area} }

// Close implements scope.Handler. Later output goes to the front end.
func (r *Redirect) Close() {
	r.Closable.Close()
	state.Lock()
	defer state.Unlock()
	for id, owner := range state.redirected {
		if owner == r {
			delete(state.redirected, id)
		}
	}
}

func currentRedirect() *Redirect {
	for s := scope.Current(); s != nil; s = s.Outer {
		if r := scope.Innermost[*Redirect](s.Handlers); r != nil {
			return r
		}
	}
	return nil
}

// CurrentArea returns the area that gets the calling goroutine's output, or nil if the running cell does.
func CurrentArea() Area {
	if r := currentRedirect(); r != nil {
		return r.area
	}
	return nil
}

// Stdout returns where the calling goroutine prints.
func Stdout() io.Writer {
	if area := CurrentArea(); area != nil {
		return area
	}
	return os.Stdout
}

// sinkToShow returns the sink for a new output, and remembers a redirect for the output's updates, which
// may come from any goroutine.
func sinkToShow(id string) Sink {
	r := currentRedirect()
	state.Lock()
	defer state.Unlock()
	if r == nil || r.Closed() {
		return state.sink
	}
	if id != "" {
		if state.redirected == nil {
			state.redirected = map[string]*Redirect{}
		}
		state.redirected[id] = r
	}
	return r.area
}

func sinkToUpdate(id string) Sink {
	state.Lock()
	defer state.Unlock()
	if r := state.redirected[id]; r != nil {
		return r.area
	}
	return state.sink
}

// pendingCalls returns the list of AtCellEnd for the calling goroutine. state guards it.
func pendingCalls() *[]func() {
	if r := currentRedirect(); r != nil {
		return &r.pending
	}
	return &state.pending
}
