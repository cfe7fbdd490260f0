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
