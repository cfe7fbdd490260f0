package tensorbytes

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func TestReadFullOverSeveralPieces(t *testing.T) {
	want := bytes.Repeat([]byte{1, 2, 3, 4, 5, 6, 7}, chunkBytes/3)
	got := make([]byte, len(want))
	if err := ReadFull(bytes.NewReader(want), got); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the bytes differ, with error %v", err)
	}
	err := ReadFull(bytes.NewReader(want[:chunkBytes+5]), got)
	if place := fmt.Sprintf("after %d of %d", chunkBytes+5, len(want)); err == nil || !strings.Contains(err.Error(), place) {
		t.Errorf("a cut file gave %v, want %q in it", err, place)
	}
}
