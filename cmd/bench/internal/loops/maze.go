package loops

type point struct{ x, y int }

// Maze searches a grid breadth first, with maps whose keys are structs.
func Maze() int {
	const size = 300
	g, walls := generator{6}, map[point]bool{}
	for range size * size / 5 {
		walls[point{g.below(size), g.below(size)}] = true
	}
	start, total := point{size / 2, size / 2}, 0
	steps := map[point]int{start: 0}
	for frontier := []point{start}; len(frontier) > 0; frontier = frontier[1:] {
		p := frontier[0]
		total += steps[p]
		for _, d := range []point{{1, 0}, {0, 1}, {-1, 0}, {0, -1}} {
			next := point{p.x + d.x, p.y + d.y}
			if next.x < 0 || next.y < 0 || next.x >= size || next.y >= size || walls[next] {
				continue
			}
			if _, seen := steps[next]; !seen {
				steps[next] = steps[p] + 1
				frontier = append(frontier, next)
			}
		}
	}
	return total
}
