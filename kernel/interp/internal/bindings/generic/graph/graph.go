// Package graph stands in for the generic part of gonabla's package.
package graph

import "github.com/gonabla/gonabla/runtime/graph"

// Compile is CompileAny with the type of f.
func Compile[F any](f F) F { return graph.CompileAny(f).(F) }
