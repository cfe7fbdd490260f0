// Package errors stands in for the generic part of the standard package.
package errors

import "errors"

// AsType returns the first error of type E in the tree of err.
func AsType[E error](err error) (E, bool) {
	var target, zero E
	if errors.As(err, any(&target)) {
		return target, true
	}
	return zero, false
}
