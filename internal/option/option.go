// Package option applies named options, and refuses those that a function would ignore.
// Each public package's Option is made of it, so that all behave alike.
package option

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/runtime/status"
)

// Setter is the underlying type of a package's Option.
type Setter[S any] = struct {
	name string
	set  func(*S)
}

// New returns an option that changes settings of type S.
func New[S any](name string, set func(*S)) Setter[S] { return Setter[S]{name, set} }

// Apply changes the settings of op by the options. It panics with a *status.Error
// at one whose name is not among the accepted.
func Apply[S any, O ~Setter[S]](op string, settings *S, options []O, accepted ...string) {
	for _, option := range options {
		setter := Setter[S](option)
		if !slices.Contains(accepted, setter.name) {
			panic(status.Errorf(status.InvalidArgument, op, "the option %s does not apply; these do: %s",
				cmp.Or(setter.name, "Option{}"), cmp.Or(strings.Join(accepted, ", "), "none")))
		}
		setter.set(settings)
	}
}

// Has reports whether one of the options has that name.
func Has[S any, O ~Setter[S]](options []O, name string) bool {
	return slices.ContainsFunc(options, func(option O) bool { return Setter[S](option).name == name })
}
