package generic_test

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"testing"

	ourheap "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/heap"
)

// A loggedHeap notes each call of its methods.
type loggedHeap struct {
	values []int
	log    []string
}

func (h *loggedHeap) note(call ...any) { h.log = append(h.log, fmt.Sprint(call...)) }

func (h *loggedHeap) Len() int { h.note("Len"); return len(h.values) }

func (h *loggedHeap) Less(i, j int) bool { h.note("Less", i, j); return h.values[i] < h.values[j] }

func (h *loggedHeap) Swap(i, j int) {
	h.note("Swap", i, j)
	h.values[i], h.values[j] = h.values[j], h.values[i]
}

func (h *loggedHeap) Push(x any) { h.note("Push"); h.values = append(h.values, x.(int)) }

func (h *loggedHeap) Pop() any {
	h.note("Pop")
	last := h.values[len(h.values)-1]
	h.values = h.values[:len(h.values)-1]
	return last
}

func TestHeapMakesTheSameCalls(t *testing.T) {
	type H = heap.Interface
	calls := func(initialise func(H), push func(H, any), pop func(H) any, remove func(H, int) any, fix func(H, int)) any {
		return func(size, seed int) string {
			random := rand.New(rand.NewPCG(uint64(seed), uint64(size)))
			h := &loggedHeap{values: random.Perm(random.IntN(20))}
			initialise(h)
			for range 50 {
				i := random.IntN(len(h.values)+2) - 1 // which may be out of range
				h.note(outcome(func() string {
					switch random.IntN(5) {
					case 0:
						return fmt.Sprint(pop(h))
					case 1:
						return fmt.Sprint(remove(h, i))
					case 2:
						h.values[i] = random.IntN(10)
						fix(h, i)
					default:
						push(h, random.IntN(10))
					}
					return ""
				}))
			}
			return fmt.Sprint(h.log)
		}
	}
	compare(t, calls(ourheap.Init, ourheap.Push, ourheap.Pop, ourheap.Remove, ourheap.Fix), calls(heap.Init, heap.Push, heap.Pop, heap.Remove, heap.Fix))
}
