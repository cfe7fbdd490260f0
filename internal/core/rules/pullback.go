package rules

// PullBack calls f under a tape, and returns the gradients of the wanted inputs, in
// order, with nil where there is none. seeds has the gradient of each result, or nil.
// Package gradients sets it, for the rules of the packages below it.
var PullBack func(f func([]T) []T, inputs []T, wanted []bool, seeds []T) []T
