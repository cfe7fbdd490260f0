package loops

type pair struct{ left, right int }

// BPE learns the merges of a byte-pair tokenizer.
func BPE() int {
	g := generator{1}
	var tokens []int
	for range 3000 {
		for _, letter := range []byte(g.word(12) + " ") {
			tokens = append(tokens, int(letter))
		}
	}
	for id := 256; id < 296; id++ {
		tokens = merge(tokens, commonestPair(tokens), id)
	}
	return len(tokens)
}

func commonestPair(tokens []int) (best pair) {
	counts := map[pair]int{}
	for i := 1; i < len(tokens); i++ {
		counts[pair{tokens[i-1], tokens[i]}]++
	}
	most := 0
	for p, count := range counts {
		if count > most || count == most && (p.left > best.left || p.left == best.left && p.right > best.right) {
			best, most = p, count
		}
	}
	return best
}

func merge(tokens []int, p pair, id int) (merged []int) {
	for i := 0; i < len(tokens); i++ {
		if i+1 < len(tokens) && tokens[i] == p.left && tokens[i+1] == p.right {
			merged = append(merged, id)
			i++
		} else {
			merged = append(merged, tokens[i])
		}
	}
	return merged
}
