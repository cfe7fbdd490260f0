package column

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// Sizes returns the number of rows in each group.
func (g Grouping) Sizes(name string) *Column {
	sizes := make([]int64, len(g.Firsts))
	for _, group := range g.Of {
		if group >= 0 {
			sizes[group]++
		}
	}
	return OfInts(name, sizes)
}

// Count returns the number of values in each group. Like each aggregate, it skips those that are missing.
func (g Grouping) Count(c *Column) *Column {
	counts := make([]int64, len(g.Firsts))
	for i, group := range g.Of {
		if group >= 0 && !c.IsMissing(i) {
			counts[group]++
		}
	}
	return OfInts(c.Name, counts)
}

// CountDistinct returns the number of different values in each group.
func (g Grouping) CountDistinct(c *Column) *Column {
	groups := OfInts("", make([]int64, len(g.Of)))
	for i, group := range g.Of {
		groups.Ints[i] = int64(group)
	}
	pairs := Group(len(g.Of), []*Column{groups, c}, false)
	return Grouping{Gather(g.Of, pairs.Firsts), g.Firsts}.Sizes(c.Name)
}

// A total is a compensated (Neumaier) sum.
type total struct{ sum, lost, count float64 }

func (t *total) add(v float64) {
	sum := t.sum + v
	added := sum - t.sum
	t.lost += (t.sum - (sum - added)) + (v - added)
	t.sum, t.count = sum, t.count+1
}

func (t total) value() float64 {
	if t.lost != t.lost { // the sum is infinite
		return t.sum
	}
	return t.sum + t.lost
}

// reduce adds up each group's values, and returns f of each total.
func (g Grouping) reduce(name string, values []float64, f func(total) float64) *Column {
	totals, results := Make[total](len(g.Firsts)), make([]float64, len(g.Firsts))
	for i, group := range g.Of {
		if v := values[i]; group >= 0 && v == v {
			totals[group].add(v)
		}
	}
	for k, t := range totals {
		results[k] = f(t)
	}
	return OfFloats(name, results)
}

// Sum returns the sums of a numeric column. Those of integers are exact, or else an error.
func (g Grouping) Sum(c *Column) (*Column, error) {
	if c.Type == Float {
		return g.reduce(c.Name, c.Floats, total.value), nil
	}
	sums, carries := make([]int64, len(g.Firsts)), make([]int64, len(g.Firsts))
	for i, group := range g.Of {
		if v := c.Ints[i]; group >= 0 && !c.IsMissing(i) {
			sum, carry := bits.Add64(uint64(sums[group]), uint64(v), 0)
			sums[group] = int64(sum)
			carries[group] += int64(carry) + v>>63
		}
	}
	for k, sum := range sums {
		if carries[k] != sum>>63 {
			return nil, Refuse("a sum of column %.60q is too large for int64; convert it with With and As(tensor.Float64)", c.Name)
		}
	}
	return OfInts(c.Name, sums), nil
}

// Mean returns the means of a numeric column.
func (g Grouping) Mean(c *Column) *Column {
	return g.reduce(c.Name, c.Numbers(), func(t total) float64 { return t.value() / t.count })
}

// Std returns the sample standard deviations of a numeric column.
func (g Grouping) Std(c *Column) *Column {
	means, squares := g.Mean(c).Floats, slices.Clone(c.Numbers())
	for i, group := range g.Of {
		if group >= 0 {
			squares[i] = (squares[i] - means[group]) * (squares[i] - means[group])
		}
	}
	deviations := g.reduce(c.Name, squares, func(t total) float64 { return math.Sqrt(t.value() / max(t.count-1, 0)) })
	for k, mean := range means {
		if math.IsInf(mean, 0) {
			deviations.Floats[k] = math.NaN()
		}
	}
	return deviations
}

// Extreme returns the least or the greatest value in each group, of a column of any type.
func (g Grouping) Extreme(c *Column, greatest bool) *Column {
	rows, best := slices.Repeat([]int32{-1}, len(g.Firsts)), make([]uint64, len(g.Firsts))
	for i, key := range c.keys() {
		if greatest {
			key = ^key
		}
		if group := g.Of[i]; group >= 0 && (key < best[group] || rows[group] < 0) && !c.IsMissing(i) {
			rows[group], best[group] = int32(i), key
		}
	}
	return c.TakeOrMissing(rows)
}

// Quantile returns the value that a share q of each group lies below, by linear interpolation.
func (g Grouping) Quantile(c *Column, q float64) *Column {
	rows, starts := members(g.Of, len(g.Firsts))
	all, results := Gather(c.Numbers(), rows), make([]float64, len(g.Firsts))
	for k := range results {
		values := slices.DeleteFunc(all[starts[k]:starts[k+1]], math.IsNaN)
		if results[k] = math.NaN(); len(values) == 0 {
			continue
		}
		whole, weight := math.Modf(q * float64(len(values)-1))
		rank := int(whole)
		selectRank(values, rank)
		if results[k] = values[rank]; weight > 0 {
			if above := slices.Min(values[rank+1:]); above != values[rank] {
				results[k] = (1-weight)*values[rank] + weight*above
			}
		}
	}
	return OfFloats(c.Name, results)
}

// selectRank is quickselect: it puts the value of a rank in its sorted place, with no greater one before it.
func selectRank(values []float64, rank int) {
	for len(values) > 12 {
		pivot, i, j := values[rand.IntN(len(values))], 0, len(values)-1
		for i <= j {
			for values[i] < pivot {
				i++
			}
			for values[j] > pivot {
				j--
			}
			if i <= j {
				values[i], values[j] = values[j], values[i]
				i, j = i+1, j-1
			}
		}
		switch {
		case rank <= j:
			values = values[:j+1]
		case rank >= i:
			values, rank = values[i:], rank-i
		default:
			return
		}
	}
	slices.Sort(values)
}

// Correlation returns Pearson's coefficient, over the rows in which both values are finite.
func Correlation(x, y []float64) float64 {
	var n, firstX, firstY, meanX, meanY, xx, yy, xy float64
	for i, a := range x {
		if b := y[i]; a-a == 0 && b-b == 0 { // Welford's update
			if n++; n == 1 {
				firstX, firstY = a, b
			}
			a, b = a-firstX, b-firstY // which keeps the digits of values that are far from zero
			dx, dy := a-meanX, b-meanY
			meanX, meanY = meanX+dx/n, meanY+dy/n
			xx, yy, xy = xx+dx*(a-meanX), yy+dy*(b-meanY), xy+dx*(b-meanY)
		}
	}
	if xx == yy { // so that a column's with itself is exactly 1
		return min(max(xy/xx, -1), 1)
	}
	return min(max(xy/(math.Sqrt(xx)*math.Sqrt(yy)), -1), 1)
}
