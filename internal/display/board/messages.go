package board

import (
	"math"
	"strconv"
)

// The types here are the protocol. viz/live/assets/protocol.d.ts is the browser's side of it.

// A Query says which tensor, which runs and which steps a browser is looking at.
type Query struct {
	// Open is set while the browser shows tensors at all.
	Open bool   `json:"open"`
	Name string `json:"name"`
	// Slice is as in NumPy: "0, :, 2:10".
	Slice string `json:"slice"`
	Zoom  Zoom   `json:"zoom"`
	// Hidden has the numbers of the runs whose curves are not wanted, and Chosen that of the one whose samples are.
	Hidden []int `json:"hidden"`
	Chosen int   `json:"chosen"`
}

// A Zoom is the steps in view, both ends included. The zero Zoom shows whole runs.
type Zoom struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// A Message has its topic's key and one other field.
type Message struct {
	Topic   string   `json:"topic"`
	Removed bool     `json:"removed,omitzero"`
	Run     *Run     `json:"run,omitzero"`
	Series  *Series  `json:"series,omitzero"`
	Samples *Samples `json:"samples,omitzero"`
	Figure  *Picture `json:"figure,omitzero"`
	Tape    *Picture `json:"tape,omitzero"`
	Tensors []Listed `json:"tensors,omitzero"`
	View    *View    `json:"view,omitzero"`
	// Dropped counts the runs that the dashboard has had no room for.
	Dropped int `json:"dropped,omitzero"`
	// CaughtUp follows the history, and has no topic.
	CaughtUp bool `json:"caughtUp,omitzero"`
}

// A Run is the present state of a training run. It comes before its series and samples.
type Run struct {
	Number  int    `json:"number"`
	Title   string `json:"title"`
	Step    int    `json:"step"`
	Warning string `json:"warning"`
	// Settings are numbers, strings and bools. Last has the latest value of each of the run's series, which Names names.
	Settings map[string]any `json:"settings"`
	Names    []string       `json:"names"`
	Last     Numbers        `json:"last"`
	// Layers names the entries of a sample's Sizes and Ratios. Marks labels each layer's latest gradient as
	// "vanishing", "exploding", "absent" or "".
	Layers []string `json:"layers"`
	Marks  []string `json:"marks"`
	// Params name a sample's histograms.
	Params []string `json:"params"`
	// These count what the model has, which may be more than is sent.
	AllLayers int `json:"allLayers"`
	AllParams int `json:"allParams"`
	// Reset has the browser forget the run's series and samples, which follow anew.
	Reset bool `json:"reset"`
	// Foreign is set if another program wrote the run. It then has no layers, and no histograms of gradients.
	Foreign bool `json:"foreign"`
}

// A Series replaces the end of a curve.
type Series struct {
	Name string `json:"name"`
	// These are values that occurred, and their steps, from the one at index ValuesFrom on.
	ValuesFrom int     `json:"valuesFrom"`
	Steps      []int   `json:"steps"`
	Values     Numbers `json:"values"`
	// These are for smoothing. They describe buckets of steps, from the one at index
	// From on: the mean step, the mean and the count of each one's finite values.
	From    int     `json:"from"`
	Centers Numbers `json:"centers"`
	Means   Numbers `json:"means"`
	Counts  []int   `json:"counts"`
}

// Samples replace a run's samples, from the one at index From on.
type Samples struct {
	From  int      `json:"from"`
	Added []Sample `json:"added"`
}

// A Sample measures a model at one step.
type Sample struct {
	Step int `json:"step"`
	// For each layer, the size of its gradient and the ratio of its update to its weights.
	Sizes  Numbers `json:"sizes"`
	Ratios Numbers `json:"ratios"`
	// For each parameter, the spread of its elements.
	Weights   []Histogram `json:"weights"`
	Gradients []Histogram `json:"gradients"`
}

// A Histogram counts finite values in equal bins. It may have none.
type Histogram struct {
	Low    float64 `json:"low"`
	High   float64 `json:"high"`
	Counts []int   `json:"counts,omitempty"`
}

// A Picture has an SVG, or a PNG in base64, or neither if it was too large.
type Picture struct {
	Title string `json:"title"`
	SVG   string `json:"svg,omitzero"`
	PNG   string `json:"png,omitzero"`
}

// LargestPicture is the most bytes that a picture has.
const LargestPicture = 4 << 20

// NewPicture returns the SVG if there is one and it fits, and else the PNG if that does.
func NewPicture(title, svg, png string) *Picture {
	picture := &Picture{Title: title}
	if svg != "" && len(svg) <= LargestPicture {
		picture.SVG = svg
	} else if len(png) <= LargestPicture {
		picture.PNG = png
	}
	return picture
}

// Listed is a tensor that a query can name.
type Listed struct {
	Name string `json:"name"`
	// Group says where it comes from.
	Group  string `json:"group"`
	DType  string `json:"dtype"`
	Device string `json:"device"`
	Shape  []int  `json:"shape"`
}

// A View answers a query.
type View struct {
	Name    string `json:"name"`
	Slice   string `json:"slice"`
	Error   string `json:"error,omitzero"`
	Summary string `json:"summary"`
	Note    string `json:"note"`
	// Text stands for values that are not numbers.
	Text string `json:"text"`
	// Values are row-major over at most two Axes. Origin is the index of the first in the whole tensor.
	Values Numbers `json:"values"`
	// Integers has the same values in full, if float64 would round any.
	Integers []string `json:"integers,omitempty"`
	Axes     []Axis   `json:"axes,omitempty"`
	Origin   []int    `json:"origin,omitempty"`
}

// An Axis of a view has Count positions, Step apart, of the tensor's axis Of.
type Axis struct {
	Of    int `json:"of"`
	Count int `json:"count"`
	Step  int `json:"step"`
}

// Numbers may be NaN or infinite, which JSON lacks. Those are sent as the strings
// that JavaScript's Number function reads.
type Numbers []float64

// isFloat32 reports whether a value seems to have been a float32. A round binary number, such as 1234567.125 or 2⁻²⁰,
// fits one too, but may as well be a float64 that needs all its digits.
func isFloat32(v float64) bool {
	mantissa, _ := math.Frexp(v)
	isRound := func(x float64) bool { return x*1024 == math.Trunc(x*1024) }
	return float64(float32(v)) == v && !isRound(v) && !isRound(mantissa)
}

// MarshalJSON implements json.Marshaler.
func (numbers Numbers) MarshalJSON() ([]byte, error) {
	out := append(make([]byte, 0, 12*len(numbers)+2), '[')
	for i, v := range numbers {
		if i > 0 {
			out = append(out, ',')
		}
		switch {
		case math.IsNaN(v):
			out = append(out, `"NaN"`...)
		case math.IsInf(v, 1):
			out = append(out, `"Infinity"`...)
		case math.IsInf(v, -1):
			out = append(out, `"-Infinity"`...)
		case isFloat32(v): // half the digits, for the usual dtype
			out = strconv.AppendFloat(out, v, 'g', -1, 32)
		default:
			out = strconv.AppendFloat(out, v, 'g', -1, 64)
		}
	}
	return append(out, ']'), nil
}
