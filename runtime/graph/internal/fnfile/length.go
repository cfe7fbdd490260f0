package fnfile

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
)

// A savedLength is an integer that may be an open length. In JSON it is a
// number, a name, or a list of an operator and its operands: ["*", "batch", 64].
type savedLength int

var operators = []string{dims.Sum: "+", dims.Product: "*", dims.Quotient: "/", dims.Least: "min"}

func (n savedLength) MarshalJSON() ([]byte, error) { return json.Marshal(treeOf(int(n))) }

func treeOf(n int) any {
	e, isOpen := dims.Lookup(n)
	switch {
	case !isOpen:
		return n
	case e.Operator == dims.Name:
		return e.Name
	}
	return append([]any{operators[e.Operator]}, lists.Map(e.Operands, treeOf)...)
}

func (n *savedLength) UnmarshalJSON(text []byte) error {
	var tree any
	reader := json.NewDecoder(bytes.NewReader(text))
	reader.UseNumber()
	err := reader.Decode(&tree)
	if err == nil {
		*n = savedLength(lengthOf(tree))
	}
	return err
}

func lengthOf(tree any) int {
	switch tree := tree.(type) {
	case json.Number:
		if n, err := strconv.Atoi(tree.String()); err == nil && !dims.IsOpen(n) {
			return n
		}
	case string:
		if tree != "" {
			return dims.Named(tree)
		}
	case []any:
		if len(tree) < 3 {
			break
		}
		name, _ := tree[0].(string)
		if operator := slices.Index(operators, name); operator > int(dims.Name) {
			return dims.Apply(dims.Operator(operator), lists.Map(tree[1:], lengthOf)...)
		}
	}
	raw.Failf("", "%.80v is not an integer or an open length, or needs a newer gonabla", tree)
	return 0
}

// converted changes the type of a list's integers.
func converted[To, From ~int](list []From) []To {
	return lists.Map(list, func(n From) To { return To(n) })
}
