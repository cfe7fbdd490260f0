package partition

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cluster"
	"github.com/gonabla/gonabla/runtime/graph/internal/exec"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// outline lists a graph's steps, with those of a part in brackets.
func outline(g *ir.Graph) string {
	var names []string
	for _, n := range g.Nodes {
		switch n.Kind {
		case ir.Call:
			names = append(names, "["+outline(n.Functions[0])+"]")
		case ir.Primitive:
			names = append(names, n.OpName())
		}
	}
	return strings.Join(names, " ")
}

func TestAValueIsSentOnceAndUpdatesStayTogether(t *testing.T) {
	token := cluster.Token("a token for tests alone")
	worker, err := cluster.Listen("localhost:0", token)
	if err == nil {
		defer worker.Close()
		err = cluster.Connect(cluster.Workers(worker.Address(), worker.Address()), token, cluster.Timeout(time.Minute))
	}
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Disconnect()
	first, second := cluster.Device("worker", 0, "CPU:0"), cluster.Device("worker", 1, "CPU:0")
	v, w := tensor.Variable(tensor.Ones(1, 2).To(first)), tensor.Variable(tensor.Ones(1, 2).To(second))
	g, _ := trace.Record(func([]*eager.Tensor) []*eager.Tensor {
		a := v.Add(1).Square()     // 4
		b := w.Mul(a).Add(a).Neg() // -8
		c := a.Mul(b)              // -32
		aView, bView := a.Reshape(1, 2), b.Reshape(1, 2)
		raw.ApplyAll(backend.NewOp("AssignAdd"), v, aView)
		raw.ApplyAll(backend.NewOp("AssignAdd"), w, bView)
		return raw.Inners([]*tensor.Tensor{c})
	}, nil)

	split := Split(Place(g))
	const want = "ReadVariable ReadVariable [Add Square] Transfer [Mul Add Neg] Transfer [Mul] Reshape Reshape AssignAdd AssignAdd"
	if got := outline(split); !Spans(g) || got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	c := raw.Public(exec.NewRunner(split, nil).Run(nil)[0])
	if got := tensor.Concat(0, c, v, w).Float32s(); !slices.Equal(got, []float32{-32, -32, 5, 5, -7, -7}) {
		t.Errorf("got %v", got)
	}
}
