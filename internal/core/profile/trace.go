package profile

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"
)

// A traceEvent is a record of the Trace Event Format, which Perfetto and Chrome read.
type traceEvent struct {
	Name     string         `json:"name"`
	Phase    string         `json:"ph"`
	Category string         `json:"cat,omitempty"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Start    float64        `json:"ts"`
	Duration float64        `json:"dur,omitempty"`
	Details  map[string]any `json:"args"`
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// WriteTrace writes a stopped profile's events as JSON. Each device is a process,
// with a counter of its memory.
func (p *Profile) WriteTrace(w io.Writer) error {
	buffered := bufio.NewWriter(w) // keeps the first error for Flush
	encoder, separator := json.NewEncoder(buffered), ""
	write := func(e traceEvent) {
		_, _ = buffered.WriteString(separator)
		_ = encoder.Encode(e)
		separator = ","
	}
	_, _ = buffered.WriteString(`{"displayTimeUnit": "ns", "traceEvents": [` + "\n")

	type track struct {
		process, inUse int
		lanes          lanes
	}
	tracks := map[string]*track{}
	slices.SortFunc(p.events, func(a, b event) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.duration, a.duration))
	})
	for _, e := range p.events {
		t := tracks[e.Device]
		if t == nil {
			t = &track{process: len(tracks) + 1}
			tracks[e.Device] = t
			write(traceEvent{Name: "process_name", Phase: "M", Process: t.process, Details: map[string]any{"name": e.Device}})
		}
		pass := "forward"
		if e.charge.Backward {
			pass = "backward"
		}
		write(traceEvent{
			Name: e.Name, Phase: "X", Category: pass, Process: t.process,
			Thread: t.process*maxLanes + t.lanes.place(e.start, e.start+e.duration),
			Start:  microseconds(e.start), Duration: microseconds(max(e.duration, 1)),
			Details: map[string]any{"line": e.charge.Position.String(), "inputs": fmt.Sprint(e.Inputs), "allocated bytes": e.Allocated},
		})
		if e.InUse != t.inUse {
			t.inUse = e.InUse
			write(traceEvent{Name: "memory", Phase: "C", Process: t.process, Start: microseconds(e.start + e.duration), Details: map[string]any{"bytes": e.InUse}})
		}
	}
	_, _ = buffered.WriteString("]}\n")
	return buffered.Flush()
}

// maxLanes spaces the devices' thread numbers, which must all differ.
const maxLanes = maxEvents + 1

// lanes holds, for each thread of a trace, the ends of the spans that are open on it.
// Spans of one thread must nest, so ops that ran side by side need threads of their own.
type lanes [][]time.Duration

// place returns the lane of a span that starts no earlier than those before it.
func (l *lanes) place(start, end time.Duration) int {
	for i, open := range *l {
		for len(open) > 0 && open[len(open)-1] <= start {
			open = open[:len(open)-1]
		}
		if len(open) == 0 || end <= open[len(open)-1] {
			(*l)[i] = append(open, end)
			return i
		}
	}
	*l = append(*l, []time.Duration{end})
	return len(*l) - 1
}
