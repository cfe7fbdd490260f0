// Package liveoutput keeps a display, such as a progress bar or the plots of a run, up to date.
package liveoutput

import (
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/display"
)

// An Output is a display that follows something as it changes. It is drawn on
// a goroutine of its own, seldom enough to cost little, and once more when the cell ends.
type Output struct {
	// Render gives the present forms. Those of a draft will be replaced soon.
	Render func(draft bool) display.Bundle
	// Interval is the least time between two drafts.
	Interval time.Duration

	drawing sync.Mutex // keeps updates in order

	mu    sync.Mutex
	id    string
	cells []*scope.Task // the latest cells that have changed it
	// running is set until the cell that holds the display ends.
	running bool
	timer   *time.Timer
	rest    time.Duration
}

const (
	// A draft is followed by a rest of restFactor times its cost, up to longestRest.
	restFactor  = 100
	longestRest = 2 * time.Second
)

// Changed has the display redrawn soon. A change from a new cell opens a new
// display there, whereas an old cell's goroutines keep to the one that they have.
func (o *Output) Changed() {
	task := scope.Current().Task
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.running && (task == nil || !slices.Contains(o.cells, task)) {
		if !display.Attached() {
			return
		}
		o.id, o.running, o.rest = rand.Text(), true, o.Interval/2
		o.cells = append(o.cells[max(len(o.cells)-15, 0):], task)
		display.Show(o.id, display.Bundle{display.Text: ""})
		display.AtCellEnd(o.endCell)
	}
	if o.timer == nil {
		o.timer = time.AfterFunc(o.rest, func() {
			scope.Set(scope.State{})
			o.draw(false)
		})
	}
}

// draw updates the display now.
func (o *Output) draw(final bool) {
	o.drawing.Lock()
	defer o.drawing.Unlock()
	o.mu.Lock()
	id, due := o.id, o.timer != nil
	if due {
		o.timer.Stop()
	}
	o.timer = nil
	o.mu.Unlock()
	if id == "" || !due && !final {
		return
	}
	start := time.Now()
	display.Update(id, o.Render(!final))
	o.mu.Lock()
	defer o.mu.Unlock()
	o.rest = min(max(o.Interval, restFactor*time.Since(start)), longestRest)
}

func (o *Output) endCell() {
	// The cell may have been interrupted, which must not stop its last picture.
	defer scope.Restore(scope.Current())
	scope.Set(scope.State{})
	o.draw(true)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.running = false
}

// AsValue returns the forms to show as a value, or none if the running cell has the display already.
func (o *Output) AsValue() display.Bundle {
	o.mu.Lock()
	running := o.running
	o.mu.Unlock()
	if running {
		return display.Bundle{}
	}
	return o.Render(false)
}
