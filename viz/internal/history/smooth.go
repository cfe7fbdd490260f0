package history

import "slices"

const (
	// A window is smoothed only if fewestSmoothed values lie in its earlier half, so a
	// sparse series, such as one value an epoch, is drawn as it is.
	fewestSmoothed = 3
	// A median takes up to medianReach points each way.
	medianReach = 25
)

// Smooth returns the trend of some points, for drawing at their centers. With a share of 0.05, the window
// at step 1,000 covers the steps 950 to 1,050. It depends on the step alone, so neither a run's length nor
// how often a series is logged changes it.
//
// The trend is the median of the nearest points, kept between the means of the window's two halves (an
// FIR-median hybrid filter). That evens out noise, yet leaves a curve that only falls or only rises exactly
// where it is. A trailing average would lag, and a centred one would round off a sharp drop.
//
// smooth.js, in the dashboard's page, does the same.
func Smooth(points []Point, share float64) []float64 {
	trend := make([]float64, len(points))
	var before, after half
	for i, p := range points {
		before.gather(points, i, -1, share)
		after.gather(points, i, 1, share)
		if trend[i] = p.Mean; p.Finite == 0 || before.count < fewestSmoothed || after.count == 0 {
			continue
		}
		reach := min(len(before.nearest), len(after.nearest))
		nearest := append(append(before.nearest[:reach], p.Mean), after.nearest[:reach]...)
		slices.Sort(nearest)
		trend[i] = min(max(nearest[reach], min(before.mean, after.mean)), max(before.mean, after.mean))
	}
	return trend
}

// A half is the finite values on one side of a window.
type half struct {
	mean  float64
	count int
	// nearest has the means of the points that are closest to the middle.
	nearest []float64
}

func (h *half) gather(points []Point, middle, direction int, share float64) {
	*h = half{nearest: h.nearest[:0]}
	center := points[middle].Center
	for i := middle + direction; i >= 0 && i < len(points) && float64(direction)*(points[i].Center-center) <= share*center; i += direction {
		if p := &points[i]; p.Finite > 0 {
			h.count += p.Finite
			if h.mean = mix(h.mean, p.Mean, float64(p.Finite)/float64(h.count)); len(h.nearest) < medianReach {
				h.nearest = append(h.nearest, p.Mean)
			}
		}
	}
}
