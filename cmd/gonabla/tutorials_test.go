package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/cmd/internal/notebook"
	"github.com/gonabla/gonabla/internal/testkit/mpitest"
	"github.com/gonabla/gonabla/internal/testkit/peer"
)

const fashionMNIST = "/usr/share/datasets/fashion-mnist"

// results has, for each tutorial, patterns for the outputs that its prose relies on,
// in their order. They leave room for the rounding of other processors.
var results = map[string][]string{
	"01-tour.ipynb":          {`-3\.14159265359`, `4,547 parameters`, `test accuracy: (9[89]|100)\.\d%`},
	"02-fashion-mnist.ipynb": {`loss before training: 2\.3`, `\ntest accuracy: 8[5-9]\.\d%`},
	"03-convolutions.ipynb":  {`\[1 28 28 3\]`, `\[1 14 14 3\]`, `\ntest accuracy: 9\d\.\d%`},
	"04-gpt.ipynb":           {`107,547 parameters`, `answered (9\d|100)% of 45 unseen stories`},
	"05-debugging.ipynb": {
		`loss: 0\.69`, `layer 0 .* vanishing`, `loss: 0\.0`, `warning: at step 1, Sqrt: its gradient made the first NaN`, `24 NaN`,
		`Sqrt: its gradient made the first NaN`, `Sqrt: its gradient made the first NaN`, `loss: [\d.]+e-`,
	},
	"06-graphs.ipynb": {
		`Fused\[program=Exp,Add,Tanh\]`, `FusedMatMul\[program=Add,GELU`, `\n2 calls`, `\[10 10\] \[10 10\]`, `\[0 5\]`,
		`\[-0\.5 0\.5\]\n.* has no value`,
		`1\.41421356237 0\.25 0\.1\n`, `\[\[6 8\]\]`, `return Square`, `\[1 0 1\]`, `\n0\.1  float64`, `\ntrue  bool`,
	},
	"07-derivatives.ipynb": {
		`the series gives 0\.160\d, and the sine 0\.156\d`, `determinant: 2\.000000`,
		`descent is at \(0\.743, 0\.511\)`, `method is at \(1\.000, 1\.000\)`,
		`predicted 0\.291 and simulated 0\.290`,
		`wrong: .* is 1, but central differences give 0\.333`, `right: <nil>`, `largest error: 0\.0[0-4]`,
	},
	"08-gpu.ipynb": {`logits: bfloat16\nloss: float32 weights: float32`, `step 40: loss 0\.00`, `out of memory`, `training goes on: loss 0\.00`},
	"09-files.ipynb": {
		`7 rows × 4 columns, 1 value missing`, `\[apple lemon plum\] \[0 1 2 0 2 1\]`, `\[\[172 7\.4 7\.1\]`,
		`npy .* 100%`, `gz .* 100%`, `png .* 100%`, `jpg .* [1-4]?\d%`,
		`from step 100 to 200\n.* weights: 0\n`, `from step 150 to 200\n.* weights: 0\n`,
	},
	"10-scaling.ipynb": {
		`"CPU:0": 30, "CPU:1": 30`, `"CPU:0": -5, "CPU:1": -25`, `their mean: -15\none device: -15\n`,
		`one device: ` + sharedLosses, `two devices: ` + sharedLosses, `two workers: ` + sharedLosses,
	},
	"11-chat.ipynb": {`France is Paris`, `Italy is Rome`, `the likeliest is " Mary"`, `head 4 of block 24 gives Mary 5\d%`},
	"12-fine-tuning.ipynb": {
		`before training: [1-5]\d%`, `adapters: 147456`, `after training: (8\d|9\d|100)%`, `bug\n.* crashes`, `request\n.* please`, `question\n.* how`,
		`\[bug request question\]\nthe same logits: true`,
	},
	"13-tables.ipynb": {
		`4000 rows × 7 columns\n.*\n +time +string +string +bool +float64 +string +float64`, `0  - +\d+`, `max .* 1440`,
		`the line is off by [2-4]\.\d minutes`, `the network is off by [01]\.\d minutes`, `from \w+: \d+ minutes, predicted \d+`,
	},
}

const sharedLosses = `the loss fell from 0\.713\d to 0\.14[78]\d`

func TestNbclientExecutesTheTutorials(t *testing.T) {
	if testing.Short() {
		t.Skip("this test trains models")
	}
	j := newJupyter(t, "nbclient")
	eachTutorial(t, func(t *testing.T, name string, content []byte) {
		data := cmp.Or(os.Getenv("FASHION_MNIST_DIR"), fashionMNIST)
		if _, err := os.Stat(data); err != nil && bytes.Contains(content, []byte(fashionMNIST)) {
			peer.Missing(t, "Fashion-MNIST is not in "+data)
		}
		peer.HubModelsIn(t, string(content))
		text, _ := outputsOf(t, j.run(t, "execute_notebook.py", content))
		needInOrder(t, text, results[name]...)
	})
}

func TestTutorialsAreSavedWithTheirOutputs(t *testing.T) {
	machinePath := regexp.MustCompile(`.*(/(home|Users|root|tmp|var|usr|opt)/|\b[A-Z]:\\).*`)
	eachTutorial(t, func(t *testing.T, name string, content []byte) {
		text, pictures := outputsOf(t, content)
		needInOrder(t, text, results[name]...)
		if line := machinePath.FindString(text); line != "" {
			t.Errorf("an output has a path of the machine that ran it: %s", line)
		}
		if name == "01-tour.ipynb" && pictures < 3 {
			t.Errorf("the tour has %d pictures, want at least 3", pictures)
		}
	})
}

func TestTheManualListsTheTutorials(t *testing.T) {
	contents, err := os.ReadFile(glob(t, "docs", "README.md")[0])
	if err != nil {
		t.Fatal(err)
	}
	for name := range results {
		if !bytes.Contains(contents, []byte("(../notebooks/"+name+")")) {
			t.Errorf("docs/README.md has no link to %s", name)
		}
	}
}

func TestTheScalingTutorialRunsOnRanks(t *testing.T) {
	if testing.Short() {
		t.Skip("this test trains models")
	}
	const name = "10-scaling.ipynb"
	out, err := mpitest.Command(t, 2, "gonabla", "run", glob(t, "notebooks", name)[0]).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	needInOrder(t, string(out), results[name]...)
	needInOrder(t, string(out), `rank 0 of 2`)
}

// eachTutorial runs a subtest on each notebook, as it is saved.
func eachTutorial(t *testing.T, test func(t *testing.T, name string, content []byte)) {
	t.Helper()
	for _, path := range glob(t, "notebooks", "*.ipynb") {
		name := filepath.Base(path)
		t.Run(name, func(t *testing.T) {
			if len(results[name]) == 0 {
				t.Fatal("no results are listed for this tutorial")
			}
			content, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			test(t, name, content)
		})
	}
}

// outputsOf returns the text of a notebook's outputs, and how many are pictures.
// Its cells must have run once each, from the top.
func outputsOf(t *testing.T, content []byte) (text string, pictures int) {
	t.Helper()
	var file struct {
		Cells []struct {
			Kind    string `json:"cell_type"`
			Count   int    `json:"execution_count"`
			Outputs []struct {
				Text      notebook.Text
				Traceback []string
				Data      struct {
					Plain notebook.Text `json:"text/plain"`
					SVG   notebook.Text `json:"image/svg+xml"`
				}
			}
		}
	}
	if err := json.Unmarshal(content, &file); err != nil {
		t.Fatal(err)
	}
	var texts []string
	count := 0
	for _, cell := range file.Cells {
		if cell.Kind != notebook.Code {
			continue
		}
		if count++; cell.Count != count {
			t.Errorf("code cell %d has the execution count %d", count, cell.Count)
		}
		for _, output := range cell.Outputs {
			texts = append(texts, string(output.Text+output.Data.Plain)+strings.Join(output.Traceback, "\n"))
			if output.Data.SVG != "" {
				pictures++
			}
		}
	}
	if text = strings.Join(texts, "\n"); strings.Contains(text, "never checked") {
		t.Errorf("a cell is warned of an unchecked error:\n%s", text)
	}
	return text, pictures
}

func needInOrder(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		found := regexp.MustCompile(pattern).FindStringIndex(text)
		if found == nil {
			t.Fatalf("nothing matches %#q in the rest of the outputs:\n%s", pattern, text)
		}
		text = text[found[1]:]
	}
}
