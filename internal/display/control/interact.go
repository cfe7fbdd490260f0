package control

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/display"
)

// patience is how long a call may run once its values are out of date. A quick function thus
// finishes, and its picture follows a dragged slider, whereas a slow one is cancelled.
const patience = 300 * time.Millisecond

// A drawing is the function of a panel. The registry guards it.
type drawing struct {
	draw   func(values []any)
	output string // the id of the display

	// stale is set if a value has changed since the last call began.
	stale bool
	// running is set during a call, which task cancels.
	running bool
	task    *scope.Task
	started time.Time
}

// A Runner is what the functions of panels are written for: compiled Go, or an interpreter.
type Runner interface {
	// Run calls body on the calling goroutine. If body fails, it gives failed a report, and may end the goroutine.
	Run(body func(), failed func(report string))
	// Render returns the forms of a function's result.
	Render(value any) display.Bundle
}

// SetRunner has an interpreter run the functions of panels, so that their results and failures read as a cell's do.
func SetRunner(runner Runner) {
	registry.Lock()
	defer registry.Unlock()
	registry.runner = runner
}

// ShowResult displays what the function of a panel has returned.
func ShowResult(value any) {
	registry.Lock()
	runner := registry.runner
	registry.Unlock()
	if bundle := runner.Render(value); len(bundle) > 0 {
		display.Show("", bundle)
	}
}

type compiled struct{}

func (compiled) Render(value any) display.Bundle { return display.Render(value) }

func (compiled) Run(body func(), failed func(report string)) {
	defer func() {
		if cause := recover(); cause != nil {
			failed(fmt.Sprint("panic: ", cause))
		}
	}()
	body()
}

// Interact shows the controls, and below them what draw displays and prints. It calls draw once itself,
// and passes on its panic. After each change another goroutine calls it again. The calls never overlap.
func Interact(controls []*Control, draw func(values []any)) *Panel {
	d := &drawing{draw: draw, output: rand.Text(), task: scope.NewTask()}
	first, drawn := new(canvas), false
	defer func() {
		if picture := first.picture(); !drawn && picture[display.Text] != "" {
			display.Show("", picture) // what it printed may explain its failure
		}
	}()
	values := valuesOf(controls)
	first.record(func() { draw(values) })
	drawn = true

	p, picture := Open(controls...), first.picture()
	display.Show("", p.View())
	display.Show(d.output, picture)
	registry.Lock()
	defer registry.Unlock()
	if !p.closed {
		p.drawing, p.picture, p.version = d, picture, 1
		if !slices.Equal(values, valuesOf(controls)) {
			p.invalidate()
		}
		registry.changed.Broadcast()
	}
	return p
}

// Drawing reports whether the calling goroutine is within the function of a panel.
func Drawing() bool {
	_, ok := display.CurrentArea().(*canvas)
	return ok
}

// Interrupt cancels the calls that are under way.
func Interrupt() {
	registry.Lock()
	defer registry.Unlock()
	for _, p := range registry.panels {
		if p.drawing != nil {
			p.drawing.task.Cancel()
		}
	}
}

func valuesOf(controls []*Control) []any { return lists.Map(controls, (*Control).Value) }

// invalidate has the picture drawn again. The registry must be locked.
func (p *Panel) invalidate() {
	switch d := p.drawing; {
	case d == nil || d.stale:
	case d.running:
		d.stale = true
		time.AfterFunc(patience-time.Since(d.started), d.task.Cancel)
	default:
		p.start(d)
	}
}

// start begins a call. The registry must be locked.
func (p *Panel) start(d *drawing) {
	task, values, runner := scope.NewTask(), valuesOf(p.Controls), registry.runner
	d.stale, d.running, d.task, d.started = false, true, task, time.Now()
	go func() {
		scope.Set(scope.State{Task: task})
		c, report, completed := new(canvas), "", false
		defer func() { // also when the call ends its goroutine
			scope.Set(scope.State{})
			cancelled := !completed && task.Cancelled()
			if cancelled {
				report = "Interrupted: move a control to draw again"
			}
			if !completed {
				c.fail(cmp.Or(report, "runtime.Goexit ended the function"))
			}
			p.finish(d, c, cancelled)
		}()
		runner.Run(func() {
			c.record(func() { d.draw(values) })
			completed = true
		}, func(text string) { report = text })
	}()
}

// finish shows the outcome of a call, unless it gave way to newer values, and starts the next.
func (p *Panel) finish(d *drawing, c *canvas, cancelled bool) {
	picture := c.picture()
	registry.Lock()
	dropped := p.closed || cancelled && d.stale
	if !dropped {
		p.picture = picture
		p.version++
		registry.changed.Broadcast()
	}
	registry.Unlock()
	if !dropped {
		display.Update(d.output, picture)
	}
	registry.Lock()
	defer registry.Unlock()
	if d.running = false; d.stale && !p.closed {
		p.start(d)
	}
}
