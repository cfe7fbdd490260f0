// Package collation gives a String tensor an order other than that of its bytes.
// A table's times are spelled as strings, but must compare as times, however the other side is spelled.
package collation

import (
	"runtime"
	"sync"
	"weak"

	"github.com/gonabla/gonabla/internal/core/eager"
)

// A Collation compares the values that a tensor's strings stand for.
type Collation interface {
	// Compare returns the result of an op such as "Less", or nil to have the strings compared after all.
	Compare(op string, operand any) *eager.Tensor
}

// collations is apart from the tensors, since so few have one.
var collations sync.Map // by weak.Pointer[eager.Tensor]

// Set gives a tensor a collation for as long as it lives. The collation must not refer to it.
func Set(x *eager.Tensor, c Collation) {
	key := weak.Make(x)
	collations.Store(key, c)
	runtime.AddCleanup(x, func(key weak.Pointer[eager.Tensor]) { collations.Delete(key) }, key)
}

// Of returns a tensor's collation, or nil.
func Of(x *eager.Tensor) Collation {
	value, _ := collations.Load(weak.Make(x))
	c, _ := value.(Collation)
	return c
}
