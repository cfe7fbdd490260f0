// Package option applies named options, and refuses those that a function would ignore.
package option

import (
	"slices"

	"github.com/gonabla/gonabla/runtime/status"
)

// Setter is the underlying type of a package's Option.
type Setter[S any] = struct {
	name string
	set  func(*S)
}

// New returns an option that changes settings of type S.
func New[S any](name string, set func(*S)) Setter[S] { return Setter[S]{name, set} }

// Apply changes the settings of op by the options, whose names must be among the accepted.
func Apply[S any, O ~Setter[S]](op string, settings *S, options []O, accepted ...string) {
	for _, option := range options {
		setter := Setter[S](option)
		if !slices.Contains(accepted, setter.name) {
			panic(status.Errorf(status.InvalidArgument, op, "option %q does not apply; those that do are %v", setter.name, accepted))
		}
		setter.set(settings)
	}
}
