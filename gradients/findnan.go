package gradients

import (
	"github.com/gonabla/gonabla/gradients/internal/firstnan"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/core/scope"
)

// FindNaN turns anomaly detection, the search for the first NaN, on or off for the whole process.
//
// While it is on, an op that makes a NaN or an infinity, in the forward or the backward
// pass, panics with a *status.Error that gives its line, its inputs and the likely cure.
// Infinities that an op was given, such as a mask's, raise no alarm. An update that would
// spoil a variable is undone, and a variable that is spoilt already is named. Every result
// is looked at, so ops are several times slower.
func FindNaN(on bool) { firstnan.Set(on) }

// keepEvidence makes a node remember its line and hold its inputs, for a report on its gradient.
func (n *node) keepEvidence() {
	rule := *n.rule
	rule.Uses |= rules.Inputs
	n.rule, n.position = &rule, scope.Caller()
}
