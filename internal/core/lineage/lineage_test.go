package lineage_test

import (
	"fmt"
	"testing"

	"github.com/gonabla/gonabla/internal/core/lineage"
	"github.com/gonabla/gonabla/internal/core/scope"
)

func TestATapeLearnsOnlyWhatItMissed(t *testing.T) {
	seeing, blind := new(scope.Lasting), new(scope.Lasting)
	seeingID, blindID := lineage.Register(seeing), lineage.Register(blind)
	ids := lineage.Bypassed(nil, &scope.State{Handlers: []scope.Handler{seeing}})
	var watched, variable, first, second lineage.Tag
	watched.AddMark(lineage.Mark{Owner: seeingID, Index: 3})
	watched.AddMark(lineage.Mark{Owner: blindID, Index: 5})
	first.Inherit((*lineage.Set)(nil).With(&watched, 0, ids).With(&variable, 42, ids))
	second.Inherit((*lineage.Set)(nil).With(&first, 0, ids))
	if got := fmt.Sprint(second.Missed(blindID)) + ", " + fmt.Sprint(second.Missed(seeingID)); got != "[5] [42], [] []" {
		t.Error("the tapes missed", got)
	}
	lineage.Unregister(seeingID)
	if lineage.Unregister(blindID); lineage.AnyTape() != nil {
		t.Error("a tape is still open")
	}
}
