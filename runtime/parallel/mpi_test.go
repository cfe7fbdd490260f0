package parallel_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/testkit/mpitest"
	"github.com/gonabla/gonabla/runtime/parallel"
)

func TestOneProcessIsRankZeroOfOne(t *testing.T) {
	parallel.Finish()
	if rank, size := parallel.Rank(), parallel.Size(); rank != 0 || size != 1 {
		t.Errorf("this is rank %d of %d", rank, size)
	}
}

func TestRanks(t *testing.T) {
	if testing.Short() {
		t.Skip("starts MPI jobs")
	}
	for _, ranks := range []int{2, 4} {
		t.Run(strconv.Itoa(ranks), func(t *testing.T) {
			output, err := mpitest.Command(t, ranks, os.Args[0], "-test.run=^TestReplicas", "-test.failfast").CombinedOutput()
			if err != nil || strings.Count(string(output), "PASS") != ranks {
				t.Fatalf("%v\n%s", err, output)
			}
		})
	}
}
