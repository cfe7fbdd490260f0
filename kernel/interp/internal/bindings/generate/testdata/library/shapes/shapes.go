// Package shapes is a library to bind.
package shapes

import (
	"cmp"
	. "math"
	"slices"

	"example.com/library/internal/secret"
)

// Sides belongs to a square.
const Sides = 4

var Made, hidden int

// A Square has equal sides.
type Square struct {
	Side float64 // in metres
	id   int
}

// Area is the side squared.
func (s Square) Area() float64 { return s.Side * s.Side }

func New(side float64) Square { return Square{Side: side} }

type Stack[T any] struct{ Items []T }

type number interface{ ~int | ~float64 }

func square[N number](n N) Square { return New(Abs(float64(n))) }

func Areas[N number](sides ...N) (areas []float64) {
	type pair struct{ shape Square }
	for _, side := range sides {
		Made++
		areas = append(areas, pair{shape: square(side)}.shape.Area())
	}
	slices.SortFunc(areas, cmp.Compare)
	return areas
}

func UsesVariable[T any]() int    { return hidden }
func UsesField[T any]() int       { return New(1).id }
func UsesInternal[T any]() int    { return secret.Factor }
func UsesTheUnusable[T any]() int { return UsesField[T]() }
