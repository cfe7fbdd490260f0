package protomsg

import (
	"fmt"
	"testing"
)

func TestFieldsRoundTrip(t *testing.T) {
	m := Message{}.WithInts(1, 150, -1).With(1, []byte{3, 0x8e, 2}).With(2, []byte("old")).With(2, []byte("new")).
		WithFloat(3, 0.5).WithDouble(4, 0.1).WithDoubles(4, []float64{2, 3})
	got := fmt.Sprintf("%x %v %s %v %v %v %v", []byte(m[:3]), m.Ints(1), m.Get(2), m.Floats(3), m.Doubles(4), m.Int(9), m.Valid())
	if want := "089601 [150 -1 3 270] new [0.5] [0.1 2 3] 0 true"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAMessageIsReadUpToItsFirstMalformedField(t *testing.T) {
	for name, rest := range map[string]string{"cut": "\x12\x05ab", "field 0": "\x00\x01", "a group": "\x13\x14", "no such type": "\x17"} {
		m := append(Message{}.WithInts(1, 7), rest...).WithInts(1, 8)
		if m.Valid() || m.Int(1) != 7 {
			t.Errorf("%s: Valid is %v, and the field %d", name, m.Valid(), m.Int(1))
		}
	}
}
