package viz

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/display/tapegraph"
)

// A folded tape has at most mostGroups. A way of folding that leaves fewer than fewestGroups says too little.
const (
	mostGroups   = 32
	fewestGroups = 4
)

// An opGroup is a run of consecutive ops, so the groups of a tape never form a cycle.
type opGroup struct {
	name string
	ops  []tapegraph.Node
}

// fold groups the ops by layer, as finely as fits; or else by source line; or else evenly.
func (t *tapeView) fold() (groups []opGroup, how string) {
	depth := 0
	for _, v := range t.values {
		depth = max(depth, strings.Count(v.Name, "."))
	}
	for ; depth > 0; depth-- {
		coarser := t.runs(func(op tapegraph.Node) string { return t.layerOf(op, depth) })
		if len(coarser) < fewestGroups && (groups != nil || len(coarser) < 2) {
			break
		}
		if groups = coarser; len(groups) <= mostGroups {
			break
		}
	}
	if len(groups) >= fewestGroups {
		return merged(groups), "by layer"
	} else if groups != nil {
		return divided(groups, max(mostOps, len(t.ops)/(mostGroups-fewestGroups)+1)), "by layer"
	}
	if groups = t.runs(lineOf); len(groups) >= fewestGroups {
		return merged(groups), "by line"
	}
	groups = nil
	for i := range t.ops {
		groups = append(groups, opGroup{fmt.Sprint("op ", i+1), t.ops[i : i+1]})
	}
	return merged(groups), "evenly"
}

// layerOf returns the path, cut to a depth, of the layer whose variable an op uses, or "".
// The layer of "Blocks.0.Weight" is "Blocks.0".
func (t *tapeView) layerOf(op tapegraph.Node, depth int) string {
	for _, input := range op.Inputs {
		if name := t.values[input].Name; name != "" {
			path := strings.Split(name, ".")
			return "layer " + strings.Join(path[:max(1, min(depth, len(path)-1))], ".")
		}
	}
	return ""
}

// runs starts a group wherever the name changes. An op with no name joins the group before it.
func (t *tapeView) runs(nameOf func(tapegraph.Node) string) (groups []opGroup) {
	start := 0
	for i, op := range t.ops {
		if name := nameOf(op); i == 0 || name != "" && name != groups[len(groups)-1].name {
			start, groups = i, append(groups, opGroup{name: cmp.Or(name, "input")})
		}
		groups[len(groups)-1].ops = t.ops[start : i+1]
	}
	return groups
}

// divided cuts long groups into parts, so that a gradient can be followed through a recurrent layer.
func divided(groups []opGroup, longest int) (parts []opGroup) {
	for _, group := range groups {
		for i, ops := range slices.Collect(slices.Chunk(group.ops, longest)) {
			part := opGroup{group.name, ops}
			if len(group.ops) > longest {
				part.name += fmt.Sprint(", part ", i+1)
			}
			parts = append(parts, part)
		}
	}
	return parts
}

// merged joins neighbours evenly, until there are at most mostGroups.
func merged(groups []opGroup) (fewer []opGroup) {
	each := (len(groups) + mostGroups - 1) / mostGroups
	for first := 0; first < len(groups); first += each {
		part := groups[first:min(first+each, len(groups))]
		joined := opGroup{name: part[0].name}
		if len(part) > 1 {
			joined.name += " to " + part[len(part)-1].name
		}
		for _, group := range part {
			joined.ops = append(joined.ops, group.ops...)
		}
		fewer = append(fewer, joined)
	}
	return fewer
}
