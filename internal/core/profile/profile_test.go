package profile

import (
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/display"
)

func TestUnits(t *testing.T) {
	for seconds, want := range map[float64]string{0: "0 ns", 1.234e-6: "1.23 µs", 0.99996: "1 s", 0.0125: "12.5 ms", 4321: "4321 s"} {
		if got := FormatSeconds(seconds); got != want {
			t.Errorf("%v s is %s, want %s", seconds, got, want)
		}
	}
	for bytes, want := range map[int]string{0: "-", 64: "64 B", 999_600: "1 MB", 1 << 30: "1.07 GB"} {
		if got := size(bytes); got != want {
			t.Errorf("%d bytes are %s, want %s", bytes, got, want)
		}
	}
}

func TestNestedTimeCountsOnce(t *testing.T) {
	p, err := Start(true)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Start(false); err == nil {
		t.Error("a second profile began")
	}
	stopOuter, stopInner := measure(&Op{Name: "outer"}), measure(&Op{Name: "inner"})
	time.Sleep(time.Millisecond)
	stopInner()
	stopOuter()
	p.Stop()
	inner, outer := p.ops[opKey{name: "inner"}].time(), p.ops[opKey{name: "outer"}].time()
	if whole := p.events[1].duration; inner < time.Millisecond || inner+outer != whole {
		t.Errorf("%v within and %v without do not make up %v", inner, outer, whole)
	}
	if busy := p.elapsed - p.idle; busy != inner+outer {
		t.Errorf("the summary has %v in ops, and the table %v", busy, inner+outer)
	}
}

func TestSpansOfALaneNest(t *testing.T) {
	var l lanes
	for _, span := range []struct{ start, end, lane int }{{0, 10, 0}, {1, 4, 0}, {2, 6, 1}, {5, 12, 2}, {7, 9, 0}, {10, 20, 0}} {
		if got := l.place(time.Duration(span.start), time.Duration(span.end)); got != span.lane {
			t.Errorf("%v is in lane %d", span, got)
		}
	}
}

func TestSourceStaysText(t *testing.T) {
	p, err := Start(false)
	if err != nil {
		t.Fatal(err)
	}
	measureOne := func() { measure(&Op{Name: "<i>"})() }
	source := "first\nx := \"<script>\"\nthird"
	Charging(scope.Position{File: "<b>", Line: 2, Source: &source}, false, measureOne)
	p.Stop()
	page := p.Report()[display.HTML]
	if !strings.Contains(page, "x := &#34;&lt;script&gt;&#34;<") || strings.Contains(page, "<b>") || strings.Contains(page, "<i>") {
		t.Error(page)
	}
}
