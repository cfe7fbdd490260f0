package session

import (
	"fmt"
	"go/types"

	"github.com/gonabla/gonabla/kernel/interp/internal/gotypes"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// The limits on the instances of generics that one cell needs. The bytes are those
// of their type arguments, written out in full.
const (
	maxInstances     = 10_000
	maxInstanceBytes = 8 << 20
)

// limitInstances runs work, which records its instances in a context, and stops it
// if they pass the limits. No text shows that beforehand: each call in
// pair(pair(pair(x))) doubles a type.
func limitInstances(context *types.Context, work func()) error {
	if gotypes.LimitInstances(context, maxInstances, maxInstanceBytes, work) {
		return nil
	}
	return fmt.Errorf("the generics of this cell expand past the limit of %d instances, or of %d MiB of type arguments", maxInstances, maxInstanceBytes>>20)
}

// limitReachableTypes refuses generic types whose fields lead to too many others.
// The checker leaves those unexpanded, but go/ssa visits them all.
func (c *Checked) limitReachableTypes() {
	seen := map[string]bool{}
	var visit func(types.Type)
	visit = func(t types.Type) {
		if named, ok := types.Unalias(t).(*types.Named); ok && named.TypeArgs().Len() > 0 && typemap.InCell(named.Obj()) {
			key := c.keys.Of(named) // refuses one that is too long
			if seen[key] {
				return
			}
			if seen[key] = true; len(seen) > typemap.MaxTypes {
				typemap.RefuseCount()
			}
			visit(named.Underlying())
		}
		for part := range typemap.Parts(t) {
			visit(part)
		}
	}
	for _, instance := range c.Info.Instances {
		visit(instance.Type)
	}
}
