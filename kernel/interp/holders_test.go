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
		want := "state still holds the earlier " + held + "; make it again, as cell 2 did"
		n := notebookWithState(t)
		n.refuses(change+"\ntrain()", want)
		n.run("train()\n" + change)
		for _, use := range []string{saveCell, "for range 2 { train() }", "checkpoint.Resume(folder, state)", "func again() { save() }\nagain()"} {
			n.refuses(use, want)
		}
		n.run("old := state\ncheckpoint.Save(folder, old)")
	}
}

func TestAStateThatIsCurrentIsSaved(t *testing.T) {
	for _, cells := range [][]string{
		{"epoch = 0", "epoch += 2"},
		{modelCell, stateCell},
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
	n.refuses(`run.Log("accuracy", 0.5)`, "run still holds the earlier opt; make it again, as cell 2 did")
}
