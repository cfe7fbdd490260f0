package main

import (
	"fmt"
	"unsafe"
)

var table [1000]int

type node struct {
	name     string
	children []node
}

func main() {
	for i := range table {
		table[i] = i * i
	}
	p := &table
	p[3]++
	q := &p[4]
	*q = -1
	fmt.Println(p[3], table[4], len(p[:]), cap(p[10:20]), p[997:], cap(p[1:2:3]))

	var grid [100][100]int8
	grid[7][8] = 9
	copied := grid
	grid[7][8]++
	fmt.Println(grid[7][7:10], copied[7][8])

	var nodes [50]node
	nodes[49].children = nodes[:2]
	nodes[1].name = "second"
	fmt.Println(nodes[49].children[1].name)

	mapped := struct{ view *[1 << 40]int }{(*[1 << 40]int)(unsafe.Pointer(&table))}
	mapped.view[2], mapped.view[p[2]] = 5, 6
	fmt.Printf("%T %v %v\n", mapped, mapped.view[1:6:6], len(mapped.view))

	for _, fault := range []func(){
		func() { i := 1000; p[i] = 0 },
		func() { p = nil; p[1] = 0 },
		func() { _ = p[:] },
	} {
		func() {
			defer func() { fmt.Println(recover()) }()
			fault()
		}()
	}
}
