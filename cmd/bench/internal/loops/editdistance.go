package loops

// EditDistance fills the table of Levenshtein distances between two texts.
func EditDistance() int {
	g := generator{2}
	var a, b string
	for range 130 {
		a, b = a+g.word(4), b+g.word(4)
	}
	table := make([][]int, len(a)+1)
	for i := range table {
		table[i] = make([]int, len(b)+1)
		table[i][0] = i
	}
	for j := range table[0] {
		table[0][j] = j
	}
	for i := 1; i <= len(a); i++ {
		for j := 1; j <= len(b); j++ {
			cost := 1
			if a[i-1] == b[j-1] {
				cost = 0
			}
			table[i][j] = min(table[i-1][j]+1, table[i][j-1]+1, table[i-1][j-1]+cost)
		}
	}
	return table[len(a)][len(b)]
}
