// Package heap stands in for the functions of the standard package, and calls
// an Interface's methods in the same order.
package heap

import "container/heap"

// Init makes a heap of the elements.
func Init(h heap.Interface) {
	size := h.Len()
	for parent := size/2 - 1; parent >= 0; parent-- {
		siftDown(h, parent, size)
	}
}

// Push adds x.
func Push(h heap.Interface, x any) {
	h.Push(x)
	siftUp(h, h.Len()-1)
}

// Pop removes the least element.
func Pop(h heap.Interface) any {
	last := h.Len() - 1
	h.Swap(0, last)
	siftDown(h, 0, last)
	return h.Pop()
}

// Remove removes element i.
func Remove(h heap.Interface, i int) any {
	if last := h.Len() - 1; i != last {
		h.Swap(i, last)
		if siftDown(h, i, last) == i {
			siftUp(h, i)
		}
	}
	return h.Pop()
}

// Fix moves element i to where its new value belongs.
func Fix(h heap.Interface, i int) {
	if siftDown(h, i, h.Len()) == i {
		siftUp(h, i)
	}
}

func siftUp(h heap.Interface, child int) {
	for parent := (child - 1) / 2; parent != child && h.Less(child, parent); parent = (child - 1) / 2 {
		h.Swap(parent, child)
		child = parent
	}
}

// siftDown returns where the element comes to rest.
func siftDown(h heap.Interface, parent, size int) int {
	for child := 2*parent + 1; 0 < child && child < size; child = 2*parent + 1 {
		if child+1 < size && h.Less(child+1, child) {
			child++
		}
		if !h.Less(child, parent) {
			break
		}
		h.Swap(parent, child)
		parent = child
	}
	return parent
}
