package lazyregexp

import "testing"

func TestNothingIsCompiledBeforeItsUse(t *testing.T) {
	New("(") // which would panic
	digits := New(`\d+`)
	if first := digits(); first != digits() || first.FindString("a12") != "12" {
		t.Error("the pattern must be compiled once, and match")
	}
}
