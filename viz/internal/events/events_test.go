package events

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/viz/internal/history"
)

var sampleParams = []history.Param{{Name: "w", Size: 3}, {Name: "w", Size: 1}}

func sampleFile() []byte {
	h := history.Histogram{Min: -1, Max: 1, Counts: []int{1, 2}}
	sample := history.Sample{Step: 1, Readings: []history.Reading{{Gradient: math.NaN(), Weights: h}, {Absent: true}}}
	file := appendRestart(preamble("title", sampleParams), 1)
	file = appendSample(file, time.Now(), sample, histogramTags(sampleParams), nil)
	file = appendSummary(file, time.Now(), 2, tagged("h").With(valueHistogram, encodeHistogram(h)))
	return appendSummary(file, time.Now(), 2, Scalar{Name: "loss", Value: 0.5}.value())
}

func read(file []byte, visit func(message)) (offset int64, err error) {
	err = readRecords(bytes.NewReader(file), &offset, int64(len(file)), visit)
	return offset, err
}

func TestNoRecordIsReadPastACutOrAFlippedBit(t *testing.T) {
	file := sampleFile()
	for i := range file {
		cut, err := read(file[:i], func(message) {})
		if err != nil || cut > int64(i) {
			t.Fatalf("cut at %d, read to %d: %v", i, cut, err)
		}
		file[i] ^= 1
		if end, err := read(file, func(message) {}); err == nil || end != cut {
			t.Fatalf("flipped at %d, read to %d and not %d: %v", i, end, cut, err)
		}
		file[i] ^= 1
	}
}

func TestALengthBeyondTheFileAllocatesNothing(t *testing.T) {
	file := binary.LittleEndian.AppendUint64(nil, math.MaxUint64-3)
	file = append(binary.LittleEndian.AppendUint32(file, checksum(file)), make([]byte, 20)...)
	if end, err := read(file, func(message) { t.Error("read a record") }); end != 0 || err != nil {
		t.Errorf("read to %d: %v", end, err)
	}
}

func TestANewerVersionIsRefused(t *testing.T) {
	file := appendSummary(nil, time.Now(), 0, ownValue(runTag, message{}.With(tensorStrings, []byte(`{"params": 1, "version": 2}`))))
	reader := NewReader("")
	feed(reader, "file", file)
	if reader.refusal == nil || !strings.Contains(reader.refusal.Error(), "version 2") {
		t.Errorf("got %v", reader.refusal)
	}
}

// feed gives a reader a file's bytes.
func feed(r *Reader, uri string, file []byte) {
	r.files[uri] = &progress{}
	_, _ = read(file, func(event message) { r.add(uri, r.files[uri], event) })
}

// The input is also taken as one event, since a fuzzer cannot find checksums.
func FuzzRead(f *testing.F) {
	f.Add(sampleFile())
	_, _ = read(sampleFile(), func(event message) { f.Add(bytes.Clone(event)) })
	f.Fuzz(func(t *testing.T, data []byte) {
		foreign, ours := NewReader(""), NewReader("")
		feed(ours, "first", sampleFile())
		for _, reader := range []*Reader{foreign, ours} {
			feed(reader, "second", data)
			reader.add("second", reader.files["second"], data)
		}
		for _, record := range append(foreign.Records(), ours.Records()...) {
			for _, sample := range record.Samples {
				if len(sample.Readings) != len(record.Params) {
					t.Fatalf("%d readings of %d parameters", len(sample.Readings), len(record.Params))
				}
				for _, r := range sample.Readings {
					if sum := r.Weights.Min*0 + r.Weights.Max*0; sum != 0 {
						t.Fatalf("a histogram's ends are not finite: %v", r.Weights)
					}
				}
			}
		}
	})
}
