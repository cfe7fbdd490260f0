package column

import (
	"math"
	"slices"
	"time"
)

// Missing returns a column of n missing values, which Concat joins to one of any type.
func Missing(name string, n int) *Column {
	return OfFloats(name, slices.Repeat([]float64{math.NaN()}, n))
}

// isBlank reports whether a column has no value that would give it a type.
func (c *Column) isBlank() bool {
	return c.Type == Float && !slices.ContainsFunc(c.Floats, func(v float64) bool { return v == v })
}

// Concat returns the rows of the parts in turn, in a type that holds all of them exactly.
func Concat(parts ...*Column) (*Column, error) {
	meta, err := commonMeta(parts)
	if err != nil {
		return nil, err
	}
	rows := 0
	for _, part := range parts {
		rows += part.Len()
	}
	if rows > MaxRows {
		return nil, Refuse("%d rows are more than the limit of %d", rows, MaxRows)
	}
	all := &Column{Meta: meta}
	if slices.ContainsFunc(parts, func(c *Column) bool { return c.Zone != nil && (c.Offsets != nil || !sameZone(c.Zone, meta.Zone)) }) {
		all.Zone, all.Offsets = time.UTC, Make[int32](rows)[:0]
		for _, part := range parts {
			for i := range part.Len() {
				all.Offsets = append(all.Offsets, part.offset(i))
			}
		}
	}
	for _, part := range parts {
		if part, err = part.convert(meta); err != nil {
			return nil, err
		}
		if part.Null != nil {
			if all.Null == nil {
				all.Null = make([]bool, rows)
			}
			copy(all.Null[len(all.Ints):], part.Null)
		}
		all.Wide = all.Wide || part.Wide
		all.Floats, all.Ints = appendUpTo(rows, all.Floats, part.Floats), appendUpTo(rows, all.Ints, part.Ints)
		all.Codes = appendUpTo(rows, all.Codes, part.Codes)
		for i := len(all.Codes) - len(part.Codes); i < len(all.Codes); i++ {
			all.Codes[i] += int32(len(all.Texts))
		}
		all.Texts = append(all.Texts, part.Texts...)
	}
	return all.Settled(), nil
}

// appendUpTo appends to a slice that will reach a total length.
func appendUpTo[T any](total int, all, part []T) []T {
	if len(part) == 0 {
		return all
	}
	if all == nil {
		all = Make[T](total)[:0]
	}
	return append(all, part...)
}

func commonMeta(parts []*Column) (Meta, error) {
	typed := slices.DeleteFunc(slices.Clone(parts), (*Column).isBlank)
	if len(typed) == 0 {
		return parts[0].Meta, nil
	}
	meta := typed[0].Meta
	for _, part := range typed[1:] {
		switch {
		case meta.IsNumeric() && part.IsNumeric():
			meta.Type = min(meta.Type, part.Type)
		case meta.Type != part.Type:
			return meta, Refuse("column %.60q would hold both %s and %s; convert one with AsNumbers or AsTimes, or load it with dataio.Text", parts[0].Name, meta.TypeName(), part.TypeName())
		case (meta.Zone == nil) != (part.Zone == nil):
			return meta, Refuse("column %.60q would hold times with a zone and times without one; give those their zone with AssumeZone", parts[0].Name)
		}
		meta.Narrow, meta.Padded, meta.DateOnly = meta.Narrow && part.Narrow, meta.Padded && part.Padded, meta.DateOnly && part.DateOnly
		meta.Nanos = meta.Nanos || part.Nanos
	}
	meta.Name = parts[0].Name
	return meta, nil
}

// convert returns the column's values as a type that commonMeta chose.
func (c *Column) convert(to Meta) (*Column, error) {
	switch n := c.Len(); {
	case c.Type == Text && len(c.Texts) > n:
		return c.Compact(), nil
	case c.Type == Float && to.Type == Text:
		return &Column{Meta: to, Codes: make([]int32, n), Texts: []string{""}}, nil
	case c.Type == Float && to.Type != Float:
		return &Column{Meta: to, Ints: make([]int64, n), Null: slices.Repeat([]bool{true}, n)}, nil
	case to.Type == Float:
		if i := c.FirstInexact(); i >= 0 {
			return nil, Refuse("column %.60q would hold both floats and %d, which float64 would change", to.Name, c.Ints[i])
		}
		return c.asFloats(), nil
	case to.Nanos && !c.Nanos:
		return c.inNanos(nil)
	}
	return c, nil
}

// Accepts reports whether another column's type can share one column with c's.
func (c *Column) Accepts(other *Column) bool {
	return c.Type == other.Type || c.IsNumeric() && other.IsNumeric() || c.isBlank()
}
