package loops

// A generator gives the same pseudo-random numbers in Go and in Python.
type generator struct{ state uint32 }

func (g *generator) below(n int) int {
	g.state = g.state*1664525 + 1013904223
	return int(g.state>>8) % n
}

func (g *generator) word(letters int) string {
	word := make([]byte, 2+g.below(8))
	for i := range word {
		word[i] = byte('a' + g.below(letters))
	}
	return string(word)
}
