// Package standard registers the standard library of the Go that builds it. Each
// release has a generated folder, whose tables only that release compiles.
package standard

import (
	_ "github.com/gonabla/gonabla/kernel/interp/internal/bindings/standard/go126"
	_ "github.com/gonabla/gonabla/kernel/interp/internal/bindings/standard/go127"
)
