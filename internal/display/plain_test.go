package display

import (
	"errors"
	"fmt"
	"math/big"
	"testing"
	"time"
)

func TestPlainValuesReadAsFmtPrintsThem(t *testing.T) {
	n := 3
	for _, value := range []any{
		nil, 1.5, "text", []byte("ab"), [][]int{{1}, nil}, []any{nil, time.Second, errors.New("e")}, big.NewInt(5), &n, []*int{&n, nil},
		map[int]string{10: "a", 9: "b"}, map[[2]int]bool{{2, 10}: true, {2, 9}: false}, &[]int{1}, make([]int, maxElements), (*time.Time)(nil),
	} {
		if got, want := Render(value)[Text], fmt.Sprint(value); got != want {
			t.Errorf("got %.100s, want %.100s", got, want)
		}
	}
}

func TestFieldsAreNamedAndHugeValuesAbridged(t *testing.T) {
	type point struct {
		X, y int
		Size *big.Int
	}
	counting, squares := make([]int, 1_000_000), map[int]int{}
	for i := range counting {
		counting[i] = i
	}
	for i := range 2000 {
		squares[i] = i * i
	}
	for want, value := range map[string]any{
		"&{X:1 y:2 Size:5}":      &point{1, 2, big.NewInt(5)},
		"[{X:0 y:0 Size:<nil>}]": []point{{}},
		"{All:[0 1 2 3 4 … 999990 more … 999995 999996 999997 999998 999999] Few:[0 1]}":                           struct{ All, Few []int }{counting, counting[:2]},
		"map[0:0 1:1 2:4 3:9 4:16 … 1990 more … 1995:3980025 1996:3984016 1997:3988009 1998:3992004 1999:3996001]": squares,
	} {
		if got := Render(value)[Text]; got != want {
			t.Errorf("got %.200s, want %s", got, want)
		}
	}
}
