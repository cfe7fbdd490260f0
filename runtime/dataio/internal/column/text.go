package column

import (
	"hash/maphash"
	"strings"
)

// mostInterned bounds a Dictionary's index. Text with more distinct values than this seldom repeats.
const mostInterned = 1 << 16

// A Dictionary builds a Text column, and stores a value that repeats only once.
type Dictionary struct {
	Codes []int32
	Texts []string
	// slots is a hash table with linear probing of the codes plus one. A Go map takes twice as long.
	slots []int32
	// isFull is set once each new row gets an entry of its own.
	isFull bool
}

var textSeed = maphash.MakeSeed()

// Add appends a row.
func (d *Dictionary) Add(text string) { d.Codes = append(d.Codes, d.codeOf(text)) }

// Fork returns an empty dictionary for rows that are to be appended to d, in the memory of a spare one.
func (d *Dictionary) Fork(spare Dictionary) Dictionary {
	return Dictionary{Codes: spare.Codes[:0], Texts: spare.Texts[:0], isFull: d.isFull}
}

// Append adds the rows of another dictionary.
func (d *Dictionary) Append(rows Dictionary) {
	codes := make([]int32, len(rows.Texts))
	for k, text := range rows.Texts {
		codes[k] = d.codeOf(text)
	}
	for _, code := range rows.Codes {
		d.Codes = append(d.Codes, codes[code])
	}
}

func (d *Dictionary) codeOf(text string) int32 {
	if !d.isFull {
		if 4*len(d.Texts) >= len(d.slots) {
			d.slots = make([]int32, max(4*len(d.slots), 16))
			for code, known := range d.Texts {
				*d.slotOf(known) = int32(code + 1)
			}
		}
		slot := d.slotOf(text)
		if *slot != 0 {
			return *slot - 1
		}
		*slot, d.isFull = int32(len(d.Texts)+1), len(d.Texts)+1 == mostInterned
	} else if len(d.Texts) == cap(d.Texts) { // each remaining row needs an entry
		d.Texts = append(Make[string](len(d.Texts) + max(cap(d.Codes)-len(d.Codes), len(d.Texts)/4))[:0], d.Texts...)
	}
	d.Texts = append(d.Texts, text)
	return int32(len(d.Texts) - 1)
}

func (d *Dictionary) slotOf(text string) *int32 {
	for at := maphash.String(textSeed, text); ; at++ {
		if slot := &d.slots[at&uint64(len(d.slots)-1)]; *slot == 0 || d.Texts[*slot-1] == text {
			return slot
		}
	}
}

// Column returns the rows that were added.
func (d *Dictionary) Column(name string) *Column {
	return &Column{Meta: Meta{Name: name, Type: Text}, Codes: d.Codes, Texts: d.Texts}
}

// OfTexts returns a Text column.
func OfTexts(name string, texts []string) *Column {
	d := Dictionary{Codes: make([]int32, 0, len(texts))}
	for _, text := range texts {
		d.Add(text)
	}
	return d.Column(name)
}

// Detach copies texts into one block of memory, so that they no longer keep a whole file alive.
func Detach(texts []string) {
	block := strings.Clone(strings.Join(texts, ""))
	for i, text := range texts {
		texts[i], block = block[:len(text)], block[len(text):]
	}
}

// Strings returns every value as Text gives it.
func (c *Column) Strings() []string {
	texts := make([]string, c.Len())
	for i := range texts {
		texts[i] = c.Text(i)
	}
	return texts
}

// Compact returns a Text column without the entries of its dictionary that no row uses.
// The rest are in the order of their first rows.
func (c *Column) Compact() *Column {
	compact := &Column{Meta: c.Meta, Codes: make([]int32, len(c.Codes))}
	renumbered := make([]int32, len(c.Texts)) // the new code plus one
	for i, code := range c.Codes {
		if renumbered[code] == 0 {
			compact.Texts = append(compact.Texts, c.Texts[code])
			renumbered[code] = int32(len(compact.Texts))
		}
		compact.Codes[i] = renumbered[code] - 1
	}
	return compact
}

// Expand takes a column with one value for each entry of a Text column's dictionary, and returns the
// value for each of its rows, under its name. So text is converted once for each distinct value.
func (c *Column) Expand(entries *Column) *Column {
	expanded := entries
	if len(c.Codes) != entries.Len() || !IsSequence(c.Codes) {
		expanded = entries.Take(c.Codes)
	}
	expanded.Name, expanded.Position = c.Name, c.Position
	return expanded.Settled()
}
