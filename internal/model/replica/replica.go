// Package replica lets layers and losses work on a whole batch that parallel.Replicas has split
// among devices or processes. BatchNorm, for example, needs the mean over every replica's rows.
package replica

import (
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Share is a handler that is open while a replica works on its shard of a batch.
// Its methods implement the functions of the same names.
type Share interface {
	scope.Handler
	Divisor(own *tensor.Tensor) *tensor.Tensor
	Mean(own *tensor.Tensor) *tensor.Tensor
	Count(own int) float64
}

// current returns the innermost open Share, or nil.
func current() Share { return scope.Innermost[Share](scope.Current().Handlers) }

// Divisor serves a weighted mean, such as a loss with class weights. Given the sum of this shard's
// weights, it returns what to divide the shard's sum by, so that averaging the replicas'
// results by their rows gives the whole batch's weighted mean. Outside a replica it returns own.
func Divisor(own *tensor.Tensor) *tensor.Tensor {
	if share := current(); share != nil {
		return share.Divisor(own)
	}
	return own
}

// Mean turns a mean over this shard into that over the whole batch, with its
// gradient. Every replica must call it. Outside a replica it returns own.
func Mean(own *tensor.Tensor) *tensor.Tensor {
	if share := current(); share != nil {
		return share.Mean(own)
	}
	return own
}

// Count turns a count that is in proportion to this shard's rows into the whole batch's.
func Count(own int) float64 {
	if share := current(); share != nil {
		return share.Count(own)
	}
	return float64(own)
}

// Sharing reports whether a replica is at work on its rows, so that
// the variables that it changes will be averaged afterwards.
func Sharing() bool { return current() != nil }
