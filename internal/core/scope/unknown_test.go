package scope

import (
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/abi"
)

type idleHandler struct{}

func (idleHandler) Close()       {}
func (idleHandler) Closed() bool { return false }

func TestNoHandlerOpensUnderAnUnknownGo(t *testing.T) {
	if errLabels != nil {
		t.Fatal(errLabels)
	}
	errLabels = &abi.UnknownGoError{Part: "profiler labels"}
	defer func() {
		errLabels = nil
		if err, _ := recover().(error); err == nil || !strings.Contains(err.Error(), "GOTOOLCHAIN="+abi.Toolchain) {
			t.Errorf("opening a handler gave %v", err)
		}
	}()
	Set(State{})
	if abi.Labels() != nil {
		t.Error("the profiler was given a label that it cannot read")
	}
	Push(idleHandler{})
}
