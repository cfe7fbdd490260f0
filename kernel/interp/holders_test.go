package interp

import (
	"strconv"
	"testing"
)

const (
	modelCell = "model := nn.Linear(2, 1)\nopt := optim.SGD(nn.Params(model), 0.1)"
	stateCell = `state := checkpoint.State{"model": model, "opt": opt, "epoch": &epoch}`
	saveCell  = "checkpoint.Save(folder, state)"
)

func notebookWithState(t *testing.T) *notebook {
	n := newNotebook(t)
	n.run("folder := " + strconv.Quote(t.TempDir()) + "\nepoch := 0\n" + modelCell)
	n.run(stateCell + "\nfunc save() { " + saveCell + " }\ntrain := func() { epoch++; save() }")
	n.run("train()")
	return n
}

func TestAStateOfEarlierValuesIsRefused(t *testing.T) {
	for change, held := range map[string]string{
		modelCell: "model and opt", "model = nn.Linear(2, 1)": "model", "model := nn.ReLU()": "model", "epoch := 0": "epoch", "var epoch int": "epoch",
	} {
		want := "state still holds the earlier " + held + "; make it again"
		n := notebookWithState(t)
		n.refuses(change+"\ntrain()", want)
		n.run("train()\n" + change)
		for _, use := range []string{saveCell, "for range 2 { train() }", "checkpoint.Resume(folder, state)", "func again() { save() }\nagain()"} {
			n.refuses(use, want)
		}
		n.run("old := state\ncheckpoint.Save(folder, old)")
	}
}

func TestAStateIsFollowedThroughHelpersAndEdits(t *testing.T) {
	const helpers = `func saveAny(s checkpoint.State) { checkpoint.Save(folder, s) }
		func newState() checkpoint.State { return checkpoint.State{"model": model} }
		func setUp() { state = newState() }
		type experiment struct{ states []checkpoint.State }`
	for _, c := range []struct{ setup, change, use, want string }{
		{"", modelCell, "saveAny(state)", "state still holds the earlier model and opt"},
		{"state := newState()", modelCell, saveCell, "state still holds the earlier model;"},
		{"setUp()", modelCell, saveCell, "state still holds the earlier model;"},
		{"e := &experiment{[]checkpoint.State{newState()}}", modelCell, "saveAny(e.states[0])", "e still holds the earlier model"},
		{"best := 1.0\n" + `state["best"] = &best`, "best := 2.0", saveCell, "the earlier best;"},
		{"best := 1.0\nfresh := checkpoint.State{}\n" + `fresh["best"] = &best`, "best := 2.0", "saveAny(fresh)", "the earlier best;"},
		{modelCell + "\n" + `state["model"], state["opt"] = model, opt`, "epoch := 0", saveCell, "the earlier epoch;"},
	} {
		n := notebookWithState(t)
		for _, cell := range []string{helpers, c.setup, c.use, c.change} {
			n.run(cell)
		}
		n.refuses(c.use, c.want)
	}
}

func TestAStateThatIsCurrentIsSaved(t *testing.T) {
	for _, cells := range [][]string{
		{"epoch = 0", "epoch += 2"},
		{modelCell, stateCell},
		{modelCell + "\n" + `second := checkpoint.State{"model": model, "opt": opt}`},
		{"kept, keptOpt := model, opt", modelCell, `state["model"], state["opt"] = kept, keptOpt`},
		{modelCell + "\n" + stateCell + "\ntrain()"},
		{modelCell, `state["model"], state["opt"] = model, opt`},
		{modelCell + "\n" + `state = checkpoint.State{"model": model}`},
		{"func refresh() { " + `state = checkpoint.State{"model": model}` + " }", modelCell, "refresh()"},
		{`var state = checkpoint.State{"steps": &steps}` + "\nvar steps = len(folder)"},
	} {
		n := notebookWithState(t)
		for _, cell := range cells {
			n.run(cell)
		}
		n.expect(saveCell+" == nil", "true")
	}
}

func TestARunOfAnEarlierOptimiserIsRefused(t *testing.T) {
	n := newNotebook(t)
	n.run(modelCell)
	n.run("run := viz.Watch(opt)\ndefer run.Close()")
	n.run(`run.Log("accuracy", 0.5)`)
	n.run(modelCell)
	n.refuses(`run.Log("accuracy", 0.5)`, "run still holds the earlier opt; make it again")
}
