package loops

import (
	"cmp"
	"slices"
)

type row struct {
	name  string
	group int
	score float64
}

// Rows sorts records by three columns, with slices.SortFunc.
func Rows() int {
	g := generator{7}
	rows := make([]row, 30000)
	for i := range rows {
		rows[i] = row{g.word(26), g.below(20), float64(g.below(1000)) / 10}
	}
	slices.SortFunc(rows, func(a, b row) int {
		if a.group != b.group {
			return a.group - b.group
		}
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.name, b.name))
	})
	total := 0
	for i, r := range rows {
		total += i * len(r.name)
	}
	return total
}
