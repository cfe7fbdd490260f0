package batching

import (
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
)

func init() {
	broadcasting := func(c *call) []T { return raw.ApplyAll(c.op, c.all(c.aligned)...) }
	for _, def := range backend.Defs() {
		if def.Elementwise() != 0 {
			define(broadcasting, def.Name)
		}
	}
}
