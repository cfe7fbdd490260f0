package events

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gonabla/gonabla/viz/internal/history"
)

// What TensorBoard has no form for is stored as tensors of a plugin of our own, which it ignores.
const (
	plugin = "gonabla"
	// runTag has a description in JSON, at the start of each file.
	runTag = "gonabla/run"
	// sampleTag has the rate, and then each parameter's sizes of gradient, weight and
	// update. It comes first in an event that has the sample's scalars and histograms too.
	sampleTag = "gonabla/sample"
	// absent is the size of a gradient that a parameter does not have.
	absent  = -1
	version = 1
)

// The tags, and the starts of tags, under which TensorBoard draws a sample.
const (
	RateTag      = "learning rate"
	SizeTags     = "gradient size/"
	RatioTags    = "update ratio/"
	weightTags   = "weights/"
	gradientTags = "gradients/"
)

type description struct {
	Version int     `json:"version"`
	Title   string  `json:"title"`
	Params  []param `json:"params"`
	// settings are stored beside the JSON, where TensorBoard finds them.
	settings []history.Setting
}

type param struct {
	Name   string `json:"name"`
	Size   int    `json:"size"`
	Frozen bool   `json:"frozen,omitempty"`
}

// histogramTags returns a tag for each parameter, though some may share a name.
func histogramTags(params []history.Param) []string {
	tags, taken := make([]string, len(params)), map[string]bool{}
	for i, p := range params {
		for tags[i] = text(p.Name); taken[tags[i]]; {
			tags[i] += fmt.Sprintf(" (%d)", i)
		}
		taken[tags[i]] = true
	}
	return tags
}

// text returns a name as a protocol buffer's string must be.
func text(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }

func event(at time.Time, step int) message {
	return message{}.WithDouble(eventTime, float64(at.UnixMicro())/1e6).WithInts(eventStep, step)
}

func tagged(tag string) message { return message{}.With(valueTag, []byte(text(tag))) }

func appendSummary(file []byte, at time.Time, step int, values ...message) []byte {
	var summary message
	for _, value := range values {
		summary = summary.With(summaryValue, value)
	}
	return appendRecord(file, event(at, step).With(eventSummary, summary))
}

func ownValue(tag string, tensor message) message {
	metadata := message{}.With(metadataPlugin, message{}.With(pluginName, []byte(plugin)))
	return tagged(tag).With(valueTensor, tensor).With(valueMetadata, metadata)
}

// preamble returns the start of a file.
func preamble(title string, params []history.Param, settings ...history.Setting) []byte {
	d := description{Version: version, Title: title}
	for _, p := range params {
		d.Params = append(d.Params, param{text(p.Name), p.Size, p.Frozen})
	}
	described, _ := json.Marshal(d) // strings and ints cannot fail
	now := time.Now()
	file := appendRecord(nil, event(now, 0).With(eventVersion, []byte("brain.Event:2")))
	var values []message
	if settings != nil {
		values = append(values, encodeSettings(settings))
	}
	// Readers know the preamble by its last value.
	values = append(values, ownValue(runTag, message{}.WithInts(tensorType, typeString).With(tensorStrings, described)))
	return appendSummary(file, now, 0, values...)
}

// appendRestart adds the event that voids all earlier ones from a step on.
func appendRestart(file []byte, step int) []byte {
	return appendRecord(file, event(time.Now(), step).With(eventSession, message{}.WithInts(sessionStatus, sessionStart)))
}

// A Scalar is a named number at a step.
type Scalar struct {
	Name  string
	Step  int
	Value float64
	Time  time.Time
}

func (s Scalar) value() message {
	value := tagged(s.Name).WithFloat(valueNumber, float32(s.Value))
	if float64(float32(s.Value)) != s.Value && !math.IsNaN(s.Value) {
		value = value.WithDouble(valueExact, s.Value)
	}
	return value
}

// LoggedSuffix keeps a user's series apart from a tag that samples have.
const LoggedSuffix = " (logged)"

func isReserved(name string) bool {
	group, _, isGrouped := strings.Cut(name, "/")
	return name == RateTag || isGrouped && slices.Contains([]string{plugin + "/", SizeTags, RatioTags, weightTags, gradientTags}, group+"/")
}

// tagOf returns the tag of a user's series, and nameOf undoes it.
func tagOf(name string) string {
	if isReserved(name) {
		return name + LoggedSuffix
	}
	return name
}

func nameOf(tag string) string {
	if name, cut := strings.CutSuffix(tag, LoggedSuffix); cut && isReserved(name) {
		return name
	}
	return tag
}

func appendSample(file []byte, at time.Time, sample history.Sample, tags []string, derived []Scalar) []byte {
	sizes, values := []float64{sample.Rate}, []message{nil}
	for _, scalar := range derived {
		values = append(values, scalar.value())
	}
	for i, r := range sample.Readings {
		if r.Absent {
			r.Gradient = absent
		}
		sizes = append(sizes, r.Gradient, r.Weight, r.Update)
		if r.Weights.Counts != nil {
			values = append(values, tagged(weightTags+tags[i]).With(valueHistogram, encodeHistogram(r.Weights)))
		}
		if r.Gradients.Counts != nil {
			values = append(values, tagged(gradientTags+tags[i]).With(valueHistogram, encodeHistogram(r.Gradients)))
		}
	}
	shape := message{}.With(shapeAxis, message{}.WithInts(axisSize, len(sizes)))
	values[0] = ownValue(sampleTag, message{}.WithInts(tensorType, typeDouble).With(tensorShape, shape).WithDoubles(tensorDoubles, sizes))
	return appendSummary(file, at, sample.Step, values...)
}

// encodeHistogram takes each value to be at the middle of its bin for the sums.
func encodeHistogram(h history.Histogram) message {
	var (
		limits, buckets     []float64
		total, sum, squares float64
	)
	at := func(bins float64) float64 {
		t := bins / float64(len(h.Counts))
		return h.Min*(1-t) + h.Max*t
	}
	for i, count := range h.Counts {
		n, middle := float64(count), at(float64(i)+0.5)
		limits, buckets = append(limits, at(float64(i+1))), append(buckets, n)
		total, sum, squares = total+n, sum+n*middle, squares+n*middle*middle
	}
	return message{}.WithDouble(histogramMin, h.Min).WithDouble(histogramMax, h.Max).
		WithDouble(histogramCount, total).WithDouble(histogramSum, sum).WithDouble(histogramSquares, squares).
		WithDoubles(histogramLimits, limits).WithDoubles(histogramBuckets, buckets)
}
