package viz

import "sync/atomic"

type titledSVG struct {
	title string
	svg   []byte
}

var latestTape atomic.Pointer[titledSVG]

// publishTape gives the dashboard the picture of the tape that was displayed last.
// The SVG is shown as an image, on a light or a dark page.
func publishTape(title string, svg []byte) { latestTape.Store(&titledSVG{title, svg}) }
