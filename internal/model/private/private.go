// Package private lets gonabla's packages share a field of a public type without adding it to
// the API. Checkpoints, for example, need an optimiser's state, which users should not touch:
//
//	type shared = private.Field[optstate.State] // a lower-case name, so that the field is unexported
//	type Optimizer struct{ shared }
//
// Any package that may import this one then gets a *optstate.State from private.Of(opt).
package private

// A Field holds a value for [Of]. It has no exported members, so embedding it promotes none.
type Field[T any] struct{ value T } //nolint:unused // the linter does not follow a generic interface

func (f *Field[T]) field() *T { return &f.value } //nolint:unused // the linter does not follow a generic interface

// An Owner is a pointer to a struct that embeds a Field.
type Owner[T any] interface{ field() *T }

// Of returns the value of an owner's Field.
func Of[T any](owner Owner[T]) *T { return owner.field() }
