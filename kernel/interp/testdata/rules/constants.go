package main

import (
	"fmt"
	"math"
	"time"
)

const (
	huge  = 1 << 200
	third = 1.0 / 3
	tiny  = -1e-1000
)

type weekday int

const (
	monday weekday = iota + 1
	_
	wednesday
)

func half[T int | float32]() T { return 5 / T(2) }

func main() {
	fmt.Println(huge>>198, third*3 == 1, float32(third), tiny, uint64(math.MaxUint64), 'a'+1, 2i*2i, wednesday, 1500*time.Millisecond)
	fmt.Println(half[int](), half[float32](), float32(16777217), len([wednesday]int{}), "é"[0])
}
