package main

import (
	"fmt"
)

type (
	tree struct {
		value    int
		children []tree
	}
	nest  []nest
	graph map[string]graph
	loop  *loop
	keyed struct{ seen *map[keyed]int }
)

func (t tree) sum() int {
	total := t.value
	for _, child := range t.children[0:] {
		total += child.sum()
	}
	return total
}

func main() {
	t := tree{1, []tree{{2, nil}, {3, make([]tree, 2)}}}
	t.children = append(t.children, tree{value: 4})
	t.children[1].children[1].value = 5
	copy(t.children, t.children[2:])
	fmt.Println(t, t.sum(), len(t.children), t.children[0].children == nil)
	fmt.Printf("%#v %v\n", append(nest{nil}, nest{{}}), graph{"a": {"b": nil}})
	var l loop
	l = &l
	fmt.Printf("%v %T\n", **l == l, l)
	k := keyed{&map[keyed]int{}}
	(*k.seen)[k]++
	fmt.Println((*k.seen)[k], any(k) == k)
}
