package firstnan

import (
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

var everywhere atomic.Bool

// Set turns anomaly detection on or off for the process.
func Set(on bool) {
	switch was := everywhere.Swap(on); {
	case on && !was:
		eager.AnomalyDetection.Enable(run, watches)
	case was && !on:
		eager.AnomalyDetection.Disable()
	}
}

// A searchScope turns anomaly detection on for one goroutine, and for those that it starts.
type searchScope struct{ scope.Lasting }

// Search runs f with anomaly detection on for the calling goroutine alone, and hidden from its
// tapes and scopes. It returns the report, or nil if f makes no NaN or fails for another reason.
func Search(f func()) error {
	eager.AnomalyDetection.Enable(run, watches)
	defer eager.AnomalyDetection.Disable()
	err := tensor.Try(func() { scope.WithHandlers([]scope.Handler{new(searchScope)}, f) })
	if status.CodeOf(err) != status.OutOfRange {
		return nil
	}
	return err
}

// On reports whether the calling goroutine's results are being checked. A trace has none to check.
func On() bool {
	return !eager.CanSkip(eager.AnomalyDetection, eager.Execution) && eager.OpenTracer() == nil
}

// A ruleScope marks the ops of gradient rules.
type ruleScope struct{ scope.Lasting }

// InRules runs f, which applies gradient rules. Their ops are not checked one by one, since
// a rule may make a NaN that it then discards. [Gradient] checks each rule's result instead.
func InRules(f func()) {
	if On() {
		scope.Within(new(ruleScope), f)
	} else {
		f()
	}
}

func watches(state *scope.State) bool {
	return everywhere.Load() || slices.ContainsFunc(state.Handlers, scope.Is[*searchScope])
}

// run is the dispatch stage.
func run(c *eager.Call) {
	if watches(c.State) && !slices.ContainsFunc(c.State.Handlers, scope.Is[*ruleScope]) {
		inspect(c)
	} else {
		c.Next()
	}
}
