package delimited

import (
	"slices"
	"strings"

	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
)

// A field is a column while it is read.
type field struct {
	name string
	// seen has the forms of the cells so far. Once one is words, the rest are not parsed.
	seen form
	// isText is set if the user says so. If keepsText is set, a scan fills texts.
	isText, keepsText bool
	numbers           []float64
	texts             column.Dictionary
}

// scan fills the fields. The sample shows which need their text, so a second pass is seldom needed.
func (r *reader) scan() error {
	sampled := r.sampled[:min(len(r.sampled), r.mostRows())]
	for j := range r.fields {
		hasWords := func(row row) bool { return j < len(row.cells) && IsWords(r.blanked(row.cells[j].text)) }
		if r.fields[j].isText || slices.ContainsFunc(sampled, hasWords) {
			r.fields[j].seen, r.fields[j].keepsText = words, true
		}
	}
	for {
		if err := r.scanOnce(); err != nil || !r.keepMoreText() {
			return err
		}
	}
}

// scanOnce goes through the text in batches of rows. While one core cuts a batch, the others parse the columns of the last.
func (r *reader) scanOnce() (err error) {
	room := min(strings.Count(r.data.rest, "\n"), len(r.data.rest)/r.width, r.mostRows()) + 1
	if err := stream.CheckLimit("the table", 8*int64(room)*int64(r.width+1), 0, false); err != nil {
		return err
	}
	r.Lines = column.Make[int32](room)[:0]
	for j := range r.fields {
		r.fields[j].reset(room)
	}
	var batch, next []cell
	for s := r.data; err == nil; batch, next = next, batch {
		column.Each(r.width+1, len(batch), func(job int) {
			if job == 0 {
				next, err = r.cutBatch(&s, next[:0])
				return
			}
			f := r.fields[job-1] // a copy, since its neighbours are another core's
			for k := job - 1; k < len(batch); k += r.width {
				r.add(&f, batch[k])
			}
			r.fields[job-1] = f
		})
		if len(next) == 0 {
			break
		}
	}
	return err
}

func (r *reader) cutBatch(s *scanner, batch []cell) ([]cell, error) {
	const batchCells, leastRows = 1 << 15, 16
	for len(batch) < max(batchCells, leastRows*r.width) && len(r.Lines) < r.mostRows() {
		cells, err := s.next(batch[len(batch):])
		if cells == nil {
			return batch, err
		} else if !fits(cells, r.width) {
			return nil, errRowWidth(cells, s.line, r.width, "mend it, stop above it with dataio.MaxRows(%d), or name the dataio.Separator or the dataio.Decimal mark", len(r.Lines))
		}
		batch, r.Lines = append(batch, cells[:r.width]...), append(r.Lines, int32(s.line))
	}
	return batch, nil
}

// reset empties the field, and makes room for some rows.
func (f *field) reset(room int) {
	if f.numbers, f.texts = nil, (column.Dictionary{}); !f.seen.has(words) {
		f.numbers = column.Make[float64](room)[:0]
	}
	if f.keepsText {
		f.texts.Codes = column.Make[int32](room)[:0]
	}
}

func (r *reader) add(f *field, c cell) {
	text := r.blanked(c.text)
	if f.keepsText {
		f.texts.Add(text)
	}
	if !f.seen.has(words) {
		value, form := parse(text)
		if form == commaOrList && (r.AllNumbers || r.data.separator == ';' && !c.quoted) {
			form = comma
		}
		f.seen, f.numbers = f.seen|form, append(f.numbers, value)
	}
}
