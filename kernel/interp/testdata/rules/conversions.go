package main

import (
	"fmt"
	"math"
)

type (
	letters []byte
	celsius float32
	tagged  struct {
		X int `json:"x"`
	}
)

func main() {
	big, negative, fraction := uint64(1<<63+1<<39+1), -129, -2.9
	fmt.Println(float32(big), float64(big), int8(negative), uint16(negative), uint64(negative), int(fraction), celsius(math.Pi))
	wide := int64(1<<32 + 'a')
	fmt.Printf("%q %q %q\n", string(rune(negative)), string(rune(wide)), string([]rune{'世', -1}))
	text := "a\xffé"
	fmt.Println(letters(text), []rune(text), string(letters(text)) == text, complex64(complex(fraction, 0.1)))
	fmt.Printf("%#v\n", tagged(struct{ X int }{1}))
}
