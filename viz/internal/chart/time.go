package chart

import (
	"math"
	"time"
)

const (
	day = 24 * time.Hour
	// maxSeconds is about the year 9999. A time axis that reaches further is marked in seconds.
	maxSeconds = 2.5e11
)

// A timeStep is the distance between the ticks of a time axis, which is some months or else a duration.
type timeStep struct {
	months   int
	duration time.Duration
	// layout spells a tick. The first, and each that starts a new day or year, has fullLayout.
	layout, fullLayout string
}

// stepFor returns the shortest usual step of at least some seconds.
func stepFor(seconds float64) timeStep {
	for _, unit := range []struct {
		timeStep
		multiples []int
	}{
		{timeStep{0, time.Millisecond, "05.000", "15:04:05.000"}, []int{1, 2, 5, 10, 20, 50, 100, 200, 500}},
		{timeStep{0, time.Second, "15:04:05", "Jan 2 15:04:05"}, []int{1, 2, 5, 10, 15, 30}},
		{timeStep{0, time.Minute, "15:04", "Jan 2 15:04"}, []int{1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720}},
		{timeStep{0, day, "Jan 2", "Jan 2 2006"}, []int{1, 2, 4, 7, 14}},
		{timeStep{1, 31 * day, "Jan", "Jan 2006"}, []int{1, 2, 3, 6}},
	} {
		for _, m := range unit.multiples {
			if step := unit.timeStep; float64(m)*step.duration.Seconds() >= seconds {
				return timeStep{m * step.months, time.Duration(m) * step.duration, step.layout, step.fullLayout}
			}
		}
	}
	return timeStep{months: 12 * int(max(roundStep(1.2*seconds/(365*day).Seconds()), 1)), layout: "2006", fullLayout: "2006"}
}

// timeTicks calls add for about n round times, in the axis's zone.
func (r ruler) timeTicks(n int, add func(v float64, label string)) {
	step := stepFor(0.9 * (r.high - r.low) / float64(n))
	start := time.UnixMilli(int64(math.Floor(1000 * r.low))).In(r.Zone)
	year, month, date := start.Date()
	// tick returns the k-th round time, from one that is not after the start.
	tick := func(k int) time.Time {
		switch midnight := time.Date(year, month, date, 0, 0, 0, 0, r.Zone); {
		case step.months > 0:
			return time.Date(0, time.Month(((12*year+int(month)-1)/step.months+k)*step.months+1), 1, 0, 0, 0, 0, r.Zone)
		case step.duration >= day:
			return midnight.AddDate(0, 0, k*int(step.duration/day))
		default:
			return midnight.Add((start.Sub(midnight)/step.duration + time.Duration(k)) * step.duration)
		}
	}
	var last time.Time
	for k := range 2*n + 3 {
		t := tick(k)
		v, layout := float64(t.UnixMilli())/1000, step.layout
		if v < r.low {
			continue
		}
		if last.IsZero() || t.Year() != last.Year() || step.months == 0 && step.duration < day && t.Day() != last.Day() {
			layout = step.fullLayout
		}
		add(v, t.Format(layout))
		last = t
	}
}
