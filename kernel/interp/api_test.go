package interp

import (
	"testing"

	"github.com/gonabla/gonabla/internal/testkit/api"
)

func TestMagicsAreAsRecorded(t *testing.T) {
	var lines []string
	for _, m := range magics() {
		lines = append(lines, m.usage())
	}
	api.Compare(t, "magics.txt", lines)
}
