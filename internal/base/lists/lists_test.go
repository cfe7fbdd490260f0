package lists

import (
	"slices"
	"strconv"
	"testing"
)

func TestMap(t *testing.T) {
	if got := Map([]int{1, 20}, strconv.Itoa); !slices.Equal(got, []string{"1", "20"}) {
		t.Errorf("got %q", got)
	}
	if Map(nil, strconv.Itoa) != nil || Map([]int{}, strconv.Itoa) == nil {
		t.Error("a nil list must stay nil, and an empty one empty")
	}
}

func TestSpan(t *testing.T) {
	if got := Span(2, 5); !slices.Equal(got, []int{2, 3, 4}) {
		t.Errorf("got %v", got)
	}
	if got := Span(2, 1); len(got) != 0 {
		t.Errorf("a span that ends before it starts is %v", got)
	}
}

func TestBytesSharesMemory(t *testing.T) {
	values := []uint16{1, 2, 3}
	if clear(Bytes(values)[2:]); !slices.Equal(values, []uint16{1, 0, 0}) {
		t.Errorf("got %v", values)
	}
}
