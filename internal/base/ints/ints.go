// Package ints has the functions on integers that Go lacks.
package ints

// OneIf returns 1 for true and 0 for false.
func OneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
