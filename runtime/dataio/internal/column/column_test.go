package column

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// Tables of up to some hundred rows are compared with pandas. Those beyond the cache take other paths.
func TestLongColumns(t *testing.T) {
	rows := cachedRows + 1000
	if testing.Short() {
		rows = 5000
	}
	random := rand.New(rand.NewPCG(1, 2))
	x, n, words := OfFloats("x", make([]float64, rows)), OfInts("n", make([]int64, rows)), make([]string, rows)
	for i := range rows {
		x.Floats[i] = []float64{math.NaN(), 0, random.NormFloat64(), 1 + random.Float64()/1e12}[random.IntN(4)]
		n.Ints[i], words[i] = random.Int64N(int64(rows)), fmt.Sprint("a word ", random.IntN(rows/2))
	}
	text := OfTexts("text", words)

	order := Order(rows, []*Column{x, text}, false)
	rank := func(i int32) float64 {
		if x.IsMissing(int(i)) {
			return math.Inf(1)
		}
		return x.Floats[i]
	}
	for k, b := range order[1:] {
		if a := order[k]; cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(words[a], words[b]), cmp.Compare(a, b)) >= 0 {
			t.Fatalf("row %d comes before row %d", a, b)
		}
	}

	selection := NewSelection(order, 4, rows)
	if !slices.Equal(selection.Take(n).Ints, n.Take(order).Ints) || !slices.Equal(selection.Take(text).Codes, text.Take(order).Codes) {
		t.Error("a selection differs from Take")
	}

	checkJoin(t, n, n.Take(order[:rows/4]))
	checkJoin(t, n, n.Take(Group(rows/4, []*Column{n.Take(Sequence(rows / 4))}, false).Firsts)) // which has each key once
}

func checkJoin(t *testing.T, n, right *Column) {
	lefts, rights, err := Match([]*Column{n}, []*Column{right}, false, func(int) error { return nil })
	places := map[int64][]int32{}
	for k, key := range right.Ints {
		places[key] = append(places[key], int32(k))
	}
	var wantLefts, wantRights []int32
	for i, key := range n.Ints {
		wantLefts, wantRights = append(wantLefts, slices.Repeat([]int32{int32(i)}, len(places[key]))...), append(wantRights, places[key]...)
	}
	if err != nil || !slices.Equal(lefts, wantLefts) || !slices.Equal(rights, wantRights) {
		t.Errorf("the join has %d pairs, and should have %d: %v", len(lefts), len(wantLefts), err)
	}
}

func TestMatchOfIntegers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(base int64) *Column {
		c := OfInts("", make([]int64, random.IntN(6)))
		for i := range c.Ints {
			c.Ints[i] = base + random.Int64N(8) // which may wrap around
		}
		return c
	}
	for trial := range 3000 {
		base, keepLeft := []int64{-3, math.MaxInt64 - 5, math.MinInt64}[trial%3], trial%2 == 0
		left, right := draw(base), draw(base)
		var wantLeft, wantRight []int32
		for i, key := range left.Ints {
			for k, other := range right.Ints {
				if key == other {
					wantLeft, wantRight = append(wantLeft, int32(i)), append(wantRight, int32(k))
				}
			}
			if keepLeft && !slices.Contains(right.Ints, key) {
				wantLeft, wantRight = append(wantLeft, int32(i)), append(wantRight, -1)
			}
		}
		gotLeft, gotRight, err := Match([]*Column{left}, []*Column{right}, keepLeft, func(int) error { return nil })
		if gotLeft == nil {
			gotLeft = Sequence(left.Len())
		}
		if err != nil || !slices.Equal(gotLeft, wantLeft) || !slices.Equal(gotRight, wantRight) {
			t.Fatalf("%v and %v gave %v, %v and %v", left.Ints, right.Ints, gotLeft, gotRight, err)
		}
	}
}

func TestPlainTimesAgreeWithPackageTime(t *testing.T) {
	for want := time.Date(2, 1, 1, 0, 0, 0, 0, time.UTC); want.Year() < 10_000; want = want.Add(97*24*time.Hour + 3671*time.Second) {
		if got, _, ok := ParseTime(want.Format(time.DateTime), false); !ok || !got.Equal(want) {
			t.Fatalf("%v is read as %v", want, got)
		}
	}
	for _, text := range []string{"2023-02-29", "1900-02-29", "2024-04-31", "2024-1x-01", "2024-01-01 24:00:00"} {
		if got := PlainTime(text); !math.IsNaN(got) {
			t.Errorf("%s is read as %v", text, got)
		}
	}
}
