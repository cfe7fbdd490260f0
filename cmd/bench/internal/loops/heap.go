package loops

import (
	"container/heap"
	"math"
)

type (
	edge  struct{ to, length int }
	visit struct{ distance, node int }
	queue []visit
)

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].distance < q[j].distance }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(x any)        { *q = append(*q, x.(visit)) }

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

// Heap finds shortest paths by Dijkstra's method, with package container/heap.
func Heap() int {
	const nodes = 20000
	g := generator{5}
	edges, distances := make([][]edge, nodes), make([]int, nodes)
	for from := range edges {
		distances[from] = math.MaxInt
		for range 5 {
			edges[from] = append(edges[from], edge{g.below(nodes), 1 + g.below(100)})
		}
	}
	distances[0] = 0
	total, pending := 0, &queue{{}}
	for pending.Len() > 0 {
		next := heap.Pop(pending).(visit)
		if next.distance > distances[next.node] {
			continue
		}
		total += next.distance
		for _, e := range edges[next.node] {
			if distance := next.distance + e.length; distance < distances[e.to] {
				distances[e.to] = distance
				heap.Push(pending, visit{distance, e.to})
			}
		}
	}
	return total
}
