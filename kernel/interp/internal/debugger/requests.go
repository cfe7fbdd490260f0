package debugger

import (
	"cmp"
	"encoding/json"
	"errors"
	"go/token"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/session"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// arguments has those of all requests.
type arguments struct {
	Code, Expression, VariableName string
	Source                         struct{ Path string }
	Breakpoints                    []struct{ Line int }
	Filters                        []string
	FrameID, VariablesReference    int
}

const nanFilter = "nan"

var capabilities = Object{
	"supportsConfigurationDoneRequest": true, "supportsModulesRequest": true, "supportsEvaluateForHovers": true,
	"exceptionBreakpointFilters": []Object{
		{"filter": "panic", "label": "Panics", "description": "Stop at a panic that nothing recovers", "default": false},
		{"filter": nanFilter, "label": "The first NaN", "description": "Stop at the op that makes the first NaN or infinity", "default": false},
	},
}

// Handle answers one request. Events go to emit, then or later, from any goroutine.
func (d *Debugger) Handle(request []byte, emit func(Object)) Object {
	var r struct {
		Seq       int
		Command   string
		Arguments arguments
	}
	var body Object
	err := json.Unmarshal(request, &r)
	if err == nil {
		d.locked(func() { d.emit = emit })
		body, err = d.answer(r.Command, r.Arguments)
	}
	response := Object{"type": "response", "request_seq": r.Seq, "command": r.Command, "success": err == nil, "body": Object{}}
	if err != nil {
		response["message"] = err.Error()
	} else if body != nil {
		response["body"] = body
	}
	d.locked(func() { d.sequence++; response["seq"] = d.sequence })
	return response
}

func (d *Debugger) locked(f func()) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.sources == nil {
		d.sources, d.breakpoints = map[string]*syntax.Source{}, map[string][]int{}
	}
	f()
}

// answer has the requests that compile or run code, which they do without the lock.
func (d *Debugger) answer(command string, a arguments) (body Object, err error) {
	switch command {
	case "initialize":
		d.WithSession(func(s *session.Session) { s.SetDebugging(true) })
		d.locked(func() { d.isStarted = true })
		machine.Attach(d)
		return capabilities, nil
	case "disconnect":
		machine.Attach(nil)
		d.locked(d.disconnect)
		d.WithSession(func(s *session.Session) { s.SetDebugging(false) })
		return nil, nil
	case "modules":
		return d.modules(), nil
	case "scopes":
		return d.scopes(a.FrameID), nil
	case "inspectVariables":
		d.locked(func() {
			if d.stopped == nil {
				d.values = nil
			}
		})
		return d.list(d.globals)
	case "variables":
		members := func() []variable { return nil }
		d.locked(func() {
			if i := a.VariablesReference - 1; 0 <= i && i < len(d.values) {
				members = d.values[i]
			}
		})
		return d.list(members)
	case "evaluate":
		err = Evaluate(d.WithSession, a.Expression, d.locals(a.FrameID), func(values []any) { body = d.result(values) })
		return body, err
	case "richInspectVariables":
		if body = (Object{"data": Object{}, "metadata": Object{}}); token.IsIdentifier(a.VariableName) {
			// A view asks again at each stop, when the variable may be out of scope.
			_ = Evaluate(d.WithSession, a.VariableName, d.locals(a.FrameID), func(values []any) {
				if bundle := display.Render(machine.Displayable(values[0])); len(bundle) > 0 {
					body["data"] = bundle
				}
			})
		}
		return body, nil
	}
	d.locked(func() { body, err = d.control(command, a) })
	return body, err
}

// control has the other requests.
func (d *Debugger) control(command string, a arguments) (Object, error) {
	switch command {
	case "debugInfo":
		return d.info(), nil
	case "attach":
		d.event("initialized", Object{})
	case "configurationDone":
	case "dumpCell":
		return Object{"sourcePath": d.pathOf(&syntax.Source{Text: a.Code})}, nil
	case "source":
		if source := d.sourceAt(a.Source.Path); source != nil {
			return Object{"content": source.Text, "mimeType": "text/x-go"}, nil
		}
		return nil, errors.New("there is no source at " + a.Source.Path)
	case "setBreakpoints":
		var lines []int
		for _, breakpoint := range a.Breakpoints {
			lines = append(lines, breakpoint.Line)
		}
		return Object{"breakpoints": d.setBreakpoints(a.Source.Path, lines)}, nil
	case "setExceptionBreakpoints":
		d.setFilters(a.Filters)
	case "threads":
		return Object{"threads": []Object{{"id": threadID, "name": "cell"}}}, nil
	case "stackTrace":
		return d.stackTrace(), nil
	case "pause":
		if d.stopped == nil {
			d.resume(step{reason: "pause"})
		}
	case "continue":
		d.resume(step{})
		return Object{"allThreadsContinued": true}, nil
	case "next", "stepIn", "stepOut":
		if d.stopped == nil {
			return nil, errors.New("nothing is stopped")
		}
		next := d.stopped.from
		next.depth = map[string]int{"next": next.depth, "stepIn": math.MaxInt, "stepOut": next.depth - 1}[command]
		d.resume(next)
	default:
		return nil, errors.New("gonabla's debugger has no request " + command)
	}
	return nil, nil
}

func (d *Debugger) disconnect() {
	d.setFilters(nil)
	d.resume(step{})
	d.isStarted, d.sources, d.breakpoints, d.values = false, nil, nil, nil
	d.generation.Add(1)
}

func (d *Debugger) setFilters(filters []string) {
	if on := slices.Contains(filters, nanFilter); on != slices.Contains(d.filters, nanFilter) {
		gradients.FindNaN(on)
	}
	d.filters = filters
}

func (d *Debugger) info() Object {
	breakpoints, stopped := []Object{}, []int{}
	for path, lines := range d.breakpoints {
		var all []Object
		for _, line := range lines {
			all = append(all, Object{"line": line})
		}
		breakpoints = append(breakpoints, Object{"source": path, "breakpoints": all})
	}
	if d.stopped != nil {
		stopped = append(stopped, threadID)
	}
	return Object{
		"isStarted": d.isStarted, "breakpoints": breakpoints, "stoppedThreads": stopped, "richRendering": true, "exceptionPaths": []string{"Panics"},
		"hashMethod": "Murmur2", "hashSeed": uint32(hashSeed), "tmpFilePrefix": cellPrefix, "tmpFileSuffix": cellSuffix,
	}
}

// sourceAt prefers the text that is running. A breakpoint may also be set in a file before it is imported.
func (d *Debugger) sourceAt(path string) *syntax.Source {
	if d.sources[path] == nil && filepath.Ext(path) == ".go" {
		if text, err := os.ReadFile(path); err == nil {
			return &syntax.Source{Name: path, Text: string(text)}
		}
	}
	return d.sources[path]
}

func (d *Debugger) modules() Object {
	var files map[string]*syntax.Source
	d.WithSession(func(s *session.Session) { files = s.Library.Files() })
	modules := []Object{}
	d.locked(func() {
		for i, name := range slices.Sorted(maps.Keys(files)) {
			modules = append(modules, Object{"id": i, "name": name, "path": d.pathOf(files[name])})
		}
	})
	return Object{"modules": modules, "totalModules": len(modules)}
}

func (d *Debugger) stackTrace() Object {
	frames := []Object{}
	if d.stopped != nil {
		for i, at := range d.stopped.stack {
			name := cmp.Or(at.Function, at.Source.Name)
			frames = append(frames, Object{"id": i + 1, "name": name, "line": at.Line, "column": 1, "source": Object{"path": d.pathOf(at.Source), "sourceReference": 0}})
		}
	}
	return Object{"stackFrames": frames, "totalFrames": len(frames)}
}

func (d *Debugger) locals(frameID int) (locals []machine.Local) {
	d.locked(func() {
		if d.stopped != nil && 0 < frameID && frameID <= len(d.stopped.stack) {
			locals = d.stopped.stack[frameID-1].Locals
		}
	})
	return locals
}

// scopes leaves out empty locals, since JupyterLab shows only the first scope until another is chosen.
func (d *Debugger) scopes(frameID int) Object {
	scopes := []Object{{"name": "Globals", "variablesReference": d.reference(d.globals), "expensive": false}}
	if locals := d.locals(frameID); len(locals) > 0 {
		members := func() []variable { return localVariables(d.WithSession, locals) }
		scopes = slices.Insert(scopes, 0, Object{"name": "Locals", "variablesReference": d.reference(members), "expensive": false})
	}
	return Object{"scopes": scopes}
}
