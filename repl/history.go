package repl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// maxHistory is how many of the newest entries a session loads.
const maxHistory = 10_000

// A history is a readline.History in a file that has one JSON string a line.
// The file is only appended to, so sessions can share it.
type history struct {
	path     string // empty once the file has failed
	entries  []string
	warnings io.Writer
}

func loadHistory(warnings io.Writer) *history {
	h := &history{path: os.Getenv("GONABLA_HISTORY"), warnings: warnings}
	if h.path == "" {
		dir, err := os.UserConfigDir()
		if err != nil {
			h.giveUp(err)
			return h
		}
		h.path = filepath.Join(dir, "gonabla", "history.jsonl")
	}
	data, err := os.ReadFile(h.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		h.giveUp(err)
	}
	lines := bytes.Split(data, []byte("\n"))
	for _, line := range lines[max(0, len(lines)-maxHistory-1):] {
		var entry string
		if json.Unmarshal(line, &entry) == nil { // a damaged line costs only itself
			h.entries = append(h.entries, entry)
		}
	}
	return h
}

func (h *history) giveUp(err error) {
	fmt.Fprintf(h.warnings, "gonabla: this session's history will not be saved: %v\n", err)
	h.path = ""
}

// Write implements readline.History.
func (h *history) Write(entry string) (int, error) {
	h.entries = append(h.entries, entry)
	if h.path != "" {
		if err := h.save(entry); err != nil {
			h.giveUp(err)
		}
	}
	return len(h.entries), nil
}

func (h *history) save(entry string) error {
	if err := os.MkdirAll(filepath.Dir(h.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(file)
	encoder.SetEscapeHTML(false)
	return errors.Join(encoder.Encode(entry), file.Close())
}

// GetLine implements readline.History.
func (h *history) GetLine(i int) (string, error) {
	if i < 0 || i >= len(h.entries) {
		return "", fmt.Errorf("the history has no entry %d", i)
	}
	return h.entries[i], nil
}

// Len implements readline.History.
func (h *history) Len() int { return len(h.entries) }

// Dump implements readline.History.
func (h *history) Dump() any { return h.entries }
