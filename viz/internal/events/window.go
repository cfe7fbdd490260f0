package events

import (
	"fmt"
	"maps"

	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/viz/internal/history"
)

// blockSize is how much of a file one entry of a run's index covers.
const blockSize = 256 << 10

// A span is the steps from one to another, both included.
type span struct{ from, to int }

func (s span) has(step int) bool { return s.from <= step && step <= s.to }

// A block is a stretch of records. A run's blocks are an index, by which a few
// steps can be read again without the rest.
type block struct {
	uri        string
	start, end int64
	steps      span
	// rewinds is set if it voids values of earlier blocks.
	rewinds bool
}

// addAt adds an event, and indexes it at its offset in a file.
func (r *run) addAt(uri string, offset int64, event message) {
	step, rewinds := stepOf(event), r.rewinds
	r.add(event)
	n := len(r.blocks)
	if n == 0 || r.blocks[n-1].uri != uri || r.blocks[n-1].end != offset || offset-r.blocks[n-1].start >= blockSize {
		r.blocks = append(r.blocks, block{uri: uri, start: offset, steps: span{step, step}})
	}
	b := &r.blocks[len(r.blocks)-1]
	b.end = offset + headerSize + int64(len(event)) + checksumSize
	b.steps, b.rewinds = span{min(b.steps.from, step), max(b.steps.to, step)}, b.rewinds || r.rewinds != rewinds
}

// reread returns the record of some steps alone, which is finer than the whole run's.
func (r *run) reread(steps span) (history.Record, error) {
	part := run{params: r.params, tags: r.tags, plugins: maps.Clone(r.plugins), window: &steps}
	if r.samples != nil {
		part.samples = &track{}
	}
	for _, name := range r.histograms.names {
		part.at(&part.histograms, mostHistograms, name) // in the same order
	}
	var wanted []block
	for _, b := range r.blocks {
		if b.steps.from > steps.to || b.steps.to < steps.from && !b.rewinds {
			continue
		}
		if n := len(wanted); n > 0 && wanted[n-1].uri == b.uri && wanted[n-1].end == b.start {
			wanted[n-1].end = b.end
		} else {
			wanted = append(wanted, b)
		}
	}
	for _, b := range wanted {
		if err := b.read(part.add); err != nil {
			return history.Record{}, fmt.Errorf("%s: %w", vfs.Base(b.uri), err)
		}
	}
	return part.record(), nil
}

func (b block) read(visit func(message)) error {
	file, err := vfs.Open(b.uri)
	if err != nil {
		return err
	}
	defer file.Close()
	return readRecords(file, &b.start, b.end, visit)
}
