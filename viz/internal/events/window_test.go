package events

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gonabla/gonabla/viz/internal/history"
)

func needNil(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// addSteps adds a loss that is its step times a scale.
func addSteps(w *Writer, from, to int, scale float64) {
	for step := from; step <= to; step++ {
		w.Scalar(Scalar{Name: history.Loss, Step: step, Value: float64(step) * scale})
	}
}

func needSteps(t *testing.T, record history.Record, from, to int, scale func(step int) float64) {
	t.Helper()
	values := record.Series[0].Values()
	if len(values) != to-from+1 {
		t.Fatalf("steps %d to %d have %d values", from, to, len(values))
	}
	for i, v := range values {
		if want := (history.Value{Step: from + i, Number: float64(from+i) * scale(from+i)}); v != want {
			t.Fatalf("got %v, want %v", v, want)
		}
	}
}

func readAll(t *testing.T, uri string) *Reader {
	t.Helper()
	reader := NewReader(uri)
	_, err := reader.Update()
	needNil(t, err)
	return reader
}

func TestAWindowHasEachStepThatWasNotUndone(t *testing.T) {
	folder := t.TempDir()
	w, err := NewWriter(folder, "", sampleParams)
	needNil(t, err)
	addSteps(w, 1, 60_000, 0.1)
	w.Restart(30_001)
	addSteps(w, 30_001, 40_000, 0.7)
	scale := func(step int) float64 {
		if step > 30_000 {
			return 0.7
		}
		return 0.1
	}
	for _, from := range []int{1, 29_000, 38_001} {
		record, err := w.Window(from, from+1999)
		needNil(t, err)
		needSteps(t, record, from, from+1999, scale)
	}
	if record, err := w.Window(55_000, 56_000); len(record.Series) > 0 || err != nil {
		t.Errorf("steps that were undone have %d series: %v", len(record.Series), err)
	}

	// Only the blocks that have the steps are read, so damage elsewhere is not met.
	files, _ := filepath.Glob(filepath.Join(folder, "*"))
	file, err := os.OpenFile(files[0], os.O_WRONLY, 0)
	needNil(t, err)
	_, err = file.WriteAt([]byte("damage"), 1000)
	needNil(t, err)
	needNil(t, file.Close())
	record, err := w.Window(35_000, 35_100)
	needNil(t, err)
	needSteps(t, record, 35_000, 35_100, scale)
	if _, err := w.Window(1, 100); err == nil {
		t.Error("the damage was not reported")
	}
}

func TestAWindowOfAnotherProgramsRunThatWentBack(t *testing.T) {
	var file []byte
	for _, pass := range []struct {
		from, to int
		scale    float64
	}{{1, 30_000, 1}, {10_000, 20_000, 2}} {
		for step := pass.from; step <= pass.to; step++ {
			file = appendSummary(file, time.Now(), step, Scalar{Name: "a", Value: float64(step) * pass.scale}.value())
		}
	}
	path := filepath.Join(t.TempDir(), "tfevents")
	needNil(t, os.WriteFile(path, file, 0o600))
	record, err := readAll(t, path).Window(0, 19_000, 21_000)
	needNil(t, err)
	needSteps(t, record, 19_000, 20_000, func(int) float64 { return 2 })
}
