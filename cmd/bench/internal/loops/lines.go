package loops

import (
	"fmt"
	"strconv"
	"strings"
)

// Lines writes lines of comma-separated values, parses them, and sums by group.
func Lines() int {
	g := generator{4}
	var text strings.Builder
	for i := range 50000 {
		fmt.Fprintf(&text, "%d, city%d, %d.%d\n", i, g.below(50), g.below(100), g.below(10))
	}
	totals := map[string]float64{}
	for line := range strings.Lines(text.String()) {
		fields := strings.Split(line, ",")
		id, err := strconv.Atoi(fields[0])
		if err != nil || id%10 == 0 {
			continue
		}
		amount, _ := strconv.ParseFloat(strings.TrimSpace(fields[2]), 64)
		totals[strings.ToUpper(strings.TrimSpace(fields[1]))] += amount
	}
	return int(totals["CITY7"])
}
