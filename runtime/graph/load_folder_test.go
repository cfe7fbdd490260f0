package graph_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
)

func TestLoadingAFolderNamesTheCure(t *testing.T) {
	for name, want := range map[string]string{
		"model.onnx": `model.onnx")`, "onnx/model.onnx": `model.onnx")`, "saved_model.pb": "freeze it", "config.json": "pretrained.Load",
	} {
		folder := t.TempDir()
		file := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, nil, 0o666); err != nil {
			t.Fatal(err)
		}
		if _, err := graph.Load(folder); status.CodeOf(err) != status.FailedPrecondition || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s, got %v, want %q", name, err, want)
		}
	}
}
