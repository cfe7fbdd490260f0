// Package bounds has the errors for an index or a label that is out of range, so that all backends give the same.
package bounds

import (
	"fmt"
	"math"

	"github.com/gonabla/gonabla/runtime/status"
)

// Rejected is the index that a layer or a loss takes in place of a value that it must refuse.
// The device then does the checking, and nothing has to wait for it.
const Rejected int64 = math.MinInt32

// IndexError is for an index, which is an int64 or a uint64, that an axis does not have.
func IndexError(index any, length int64) *status.Error {
	if index == Rejected {
		return status.Errorf(status.OutOfRange, "", "an index, a label or a target is negative or too large; to see which, call the layer or the loss on the CPU, outside a compiled function")
	}
	return status.Errorf(status.OutOfRange, "", "index %d is out of range for an axis of length %d", index, length)
}

// LabelError is for a label that is no class. Its position is -1 if the device does not know it.
func LabelError(label int64, position int, classes int64) *status.Error {
	var place, advice string
	if position >= 0 {
		place = fmt.Sprintf(", at position %d,", position)
	}
	if label < 0 {
		advice = fmt.Sprintf("; to leave such rows out, pass nn.IgnoreLabel(%d)", label)
	}
	return status.Errorf(status.OutOfRange, "", "label %d%s is out of range for %d classes%s", label, place, classes, advice)
}
