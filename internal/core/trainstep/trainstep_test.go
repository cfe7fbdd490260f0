package trainstep_test

import (
	"testing"
	"testing/synctest"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/trainstep"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func variables() []*eager.Tensor {
	return []*eager.Tensor{(*eager.Tensor)(tensor.Variable(tensor.Zeros(1)))}
}

func TestAPauseWaitsOnlyForTheStepsOfItsVariables(t *testing.T) {
	own, others := variables(), variables()
	synctest.Test(t, func(t *testing.T) {
		finish, paused := make(chan struct{}), make(chan string, 2)
		go trainstep.Run(own, func() { <-finish })
		synctest.Wait()
		go trainstep.Between(own, func() { paused <- "own" })
		go trainstep.Between(others, func() { paused <- "others" })
		if synctest.Wait(); len(paused) != 1 || <-paused != "others" {
			t.Error("the wrong pause began during the step")
		}
		close(finish)
		<-paused
	})
	if trainstep.Last(own) != trainstep.Ended() || trainstep.Last(others) != 0 {
		t.Error("the last steps are", trainstep.Last(own), trainstep.Last(others))
	}
}

func TestAPauseInsideAStepDoesNotWaitForIt(t *testing.T) {
	own, paused := variables(), false
	if trainstep.Run(own, func() { trainstep.Between(own, func() { paused = true }) }); !paused {
		t.Error("the pause did not run")
	}
}
