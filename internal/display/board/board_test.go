package board

import (
	"encoding/json"
	"math"
	"slices"
	"testing"
)

func titles(messages []Message) (texts []string) {
	for _, m := range messages {
		if m.Removed {
			texts = append(texts, "removed")
		} else {
			texts = append(texts, m.Figure.Title)
		}
	}
	return texts
}

func TestFollowersGetWhatTheyLack(t *testing.T) {
	board.entries = nil
	add := func(title string) string { return Add("figure", 2, Fixed(Message{Figure: &Picture{Title: title}})) }
	expect := func(f *Follower, want ...string) {
		t.Helper()
		if got := titles(f.Next(Query{})); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	early := Follow()
	expect(early)
	add("a")
	b := add("b")
	<-early.Changed()
	expect(early, "a", "b")
	expect(early)
	for range 1000 { // nobody is listening, and nothing piles up
		Changed(b)
	}
	expect(early, "b")
	add("c")
	expect(early, "removed", "c")
	late := Follow()
	expect(late, "b", "c")
}

func TestNumbersSurviveJSON(t *testing.T) {
	got, err := json.Marshal(Numbers{0.1, float64(float32(0.1)), 1234567.125, 1 << 40, 1e-300, math.NaN(), math.Inf(1), math.Inf(-1)})
	if want := `[0.1,0.1,1.234567125e+06,1.099511627776e+12,1e-300,"NaN","Infinity","-Infinity"]`; err != nil || string(got) != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}
