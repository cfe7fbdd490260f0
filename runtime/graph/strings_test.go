package graph_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestATraceOrdersStringsOnlyAgainstKnownWords(t *testing.T) {
	words := tensor.Of([]string{"oak", "ash"})
	vocabulary := words.Unique()
	for _, f := range []func(T) T{func(x T) T { return x.Less("elm") }, vocabulary.SearchSorted, func(x T) T { return x.Equal(x) }} {
		prints(t, graph.Compile(f)(words), fmt.Sprint(f(words)))
	}
	for k, f := range []func(T) T{
		func(x T) T { return x.Less(x) }, func(x T) T { return x.Greater("2024-01-31") },
		func(x T) T { return x.Sort(0) }, func(x T) T { return x.Max() }, func(x T) T { return x.SearchSorted(x) },
	} {
		if _, err := graph.Trace(f, words); err == nil || !strings.Contains(err.Error(), "in a trace") {
			t.Errorf("function %d gave %v", k, err)
		}
	}
}
