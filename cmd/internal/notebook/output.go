package notebook

import (
	"sync"

	"github.com/gonabla/gonabla/internal/display"
)

// The kinds of output.
const (
	streamOutput  = "stream"
	displayOutput = "display_data"
	resultOutput  = "execute_result"
	errorOutput   = "error"
)

// An Output is one item in a cell's output area.
type Output struct {
	kind      string
	name      string         // of the stream or the error
	text      []byte         // the stream's text, or the error's message
	traceback []string       // of an error
	bundle    display.Bundle // of a display or a result
	count     int            // of a result
}

// MarshalJSON writes the fields that the output's kind has.
func (o *Output) MarshalJSON() ([]byte, error) {
	fields := map[string]any{"output_type": o.kind}
	switch o.kind {
	case streamOutput:
		fields["name"], fields["text"] = o.name, Text(o.text)
	case errorOutput:
		fields["ename"], fields["evalue"], fields["traceback"] = o.name, string(o.text), append([]string{}, o.traceback...)
	case resultOutput:
		fields["execution_count"] = o.count
		fallthrough
	case displayOutput:
		data := map[string]any{}
		for mime, value := range o.bundle {
			data[mime] = Text(value)
			if mime == display.PNG || mime == display.PDF {
				data[mime] = value
			}
		}
		fields["data"], fields["metadata"] = data, struct{}{}
	}
	return encode(fields)
}

// A Recorder puts outputs into the cell that ran last, as Jupyter would. It is
// a display.Sink, and any goroutine may call it.
type Recorder struct {
	mu       sync.Mutex
	cell     *Cell
	count    int
	displays map[string][]*Output
}

// Begin directs outputs to cell, and returns its execution count.
func (r *Recorder) Begin(cell *Cell) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count++
	r.cell, cell.Count = cell, r.count
	return r.count
}

// Stop ends the recording, after which the notebook is safe to read even if a
// cell's goroutines still print.
func (r *Recorder) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cell, r.displays = nil, nil
}

// Stream records text that was printed.
func (r *Recorder) Stream(name, text string) {
	r.add("", &Output{kind: streamOutput, name: name, text: []byte(text)})
}

// Result records the value of the cell's final expression.
func (r *Recorder) Result(bundle display.Bundle) {
	r.add("", &Output{kind: resultOutput, bundle: bundle})
}

// Error records the cell's failure.
func (r *Recorder) Error(name, message string, traceback []string) {
	r.add("", &Output{kind: errorOutput, name: name, text: []byte(message), traceback: traceback})
}

// Show implements display.Sink.
func (r *Recorder) Show(id string, bundle display.Bundle) {
	r.add(id, &Output{kind: displayOutput, bundle: bundle})
}

// Update implements display.Sink.
func (r *Recorder) Update(id string, bundle display.Bundle) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, output := range r.displays[id] {
		output.bundle = bundle
	}
}

func (r *Recorder) add(id string, output *Output) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cell == nil {
		return
	}
	if n := len(r.cell.Outputs); n > 0 && output.kind == streamOutput {
		if last := r.cell.Outputs[n-1]; last.kind == streamOutput && last.name == output.name {
			last.text = append(last.text, output.text...)
			return
		}
	}
	output.count = r.count
	r.cell.Outputs = append(r.cell.Outputs, output)
	if id != "" {
		if r.displays == nil {
			r.displays = map[string][]*Output{}
		}
		r.displays[id] = append(r.displays[id], output)
	}
}
