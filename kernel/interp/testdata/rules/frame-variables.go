package main

import (
	"cmp"
	"fmt"
)

type (
	tiny  struct{ a, b int8 }
	odd   struct{ x, y, z int32 }
	mixed struct {
		flag  bool
		small int16
		name  string
		inner odd
		list  []int
	}
	link struct {
		value int
		next  *link
	}
)

func changed(m mixed, n int8) (mixed, int8) {
	before := m
	m.small--
	m.inner.y, n = int32(n), n-1
	fmt.Println(before, m.small, before.small)
	return m, n
}

func main() {
	// A variable starts afresh in each turn, and a copy does not follow it.
	var copies []mixed
	var last mixed
	for i := range 3 {
		var m mixed
		fmt.Println(m, last.small)
		m.small, m.name, m.inner.z = int16(-i), fmt.Sprint(i), int32(i)
		snapshot := m
		m.flag = true
		copies, last = append(copies, snapshot, m), m
	}
	fmt.Println(copies)
	fmt.Println(changed(last, -128))

	var grid [3][5]tiny
	for i := range grid {
		for j := range grid[i] {
			grid[i][j] = tiny{int8(100 * i), int8(-j)}
		}
	}
	for i, row := range grid {
		grid[2][1].b = 9
		fmt.Println(row[i], row[1].b, grid[i][4].a)
	}

	// Large values are copied from memory to memory, which may overlap.
	type block [40]int16
	blocks, sum := []block{{1}, {39: 2}}, func(b block) int16 { b[0]++; return b[0] + b[39] }
	for i, b := range blocks {
		blocks[1-i] = b
		b[0] = 50
		fmt.Print(sum(b), b[0], sum(blocks[i]), " ")
	}
	numbers := make([]int16, 41)
	numbers[0], numbers[1] = 7, 8
	shifted := (*block)(numbers[1:])
	*shifted = *(*block)(numbers)
	blocks[0] = block{}
	fmt.Println(numbers[:4], blocks[0][0], blocks[1][0])

	total := 0
	for _, d := range []odd{{1, 2, 3}, {4, 5, 6}}[1:] {
		total += int(d.x * d.z)
	}
	fmt.Println(total, cmp.Or("", last.name, "z"), cmp.Compare(last.small, -3), cmp.Compare(uint8(200), 3))

	for l := (link{1, &link{2, &link{3, nil}}}); ; l = *l.next {
		if fmt.Print(l.value, " "); l.next == nil {
			break
		}
	}

	// An address that leaves the function stays valid when the frame is used again.
	escape := func(n int) (*int32, []int) {
		o, list := odd{y: int32(n)}, [2]int{n}
		return &o.y, list[:]
	}
	var pointers []*int32
	var lists [][]int
	for n := range 8 {
		p, list := escape(n)
		pointers, lists = append(pointers, p), append(lists, list)
	}
	fmt.Println(*pointers[5], *pointers[6], lists)
}
