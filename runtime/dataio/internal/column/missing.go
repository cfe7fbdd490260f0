package column

import (
	"math"
	"slices"
	"strconv"
)

// WithMissing makes missing what some spellings stand for, in a column that nothing shares yet.
// A number is matched by its value, so "-999" matches what a file has as -999.0.
func (c *Column) WithMissing(spellings []string) *Column {
	for k, text := range c.Texts {
		if slices.Contains(spellings, text) {
			c.Texts[k] = ""
		}
	}
	for _, spelling := range spellings {
		number, err := strconv.ParseFloat(spelling, 64)
		if err != nil {
			continue
		}
		if c.Narrow {
			number = float64(float32(number))
		}
		for i, v := range c.Floats {
			if v == number {
				c.Floats[i] = math.NaN()
			}
		}
		if integer, err := strconv.ParseInt(spelling, 10, 64); c.Type == Int && (err == nil || number == math.Trunc(number) && math.Abs(number) < 1<<53) {
			if err != nil {
				integer = int64(number)
			}
			c.markNull(integer)
		}
	}
	return c.Settled()
}

func (c *Column) markNull(value int64) {
	if c.Null == nil {
		c.Null = make([]bool, len(c.Ints))
	}
	for i, v := range c.Ints {
		c.Null[i] = c.Null[i] || v == value
	}
}
