package notebook

import (
	"encoding/json"

	"github.com/gonabla/gonabla/internal/display"
)

// shownOutputs returns the outputs that a page shows for the cell, and its count.
func (c *Cell) shownOutputs() (outputs []*Output, count int) {
	if !c.skipped() {
		return c.Outputs, c.Count
	}
	// What does not fit the format is left off the page. The notebook keeps it.
	var stored []struct {
		Kind      string                     `json:"output_type"`
		Name      string                     `json:"name"`
		Text      Text                       `json:"text"`
		Traceback []string                   `json:"traceback"`
		Data      map[string]json.RawMessage `json:"data"`
	}
	_ = json.Unmarshal(c.StoredOutputs, &stored)
	_ = json.Unmarshal(c.StoredCount, &count)
	for _, s := range stored {
		output := &Output{kind: s.Kind, name: "stdout", text: []byte(s.Text), traceback: s.Traceback, bundle: display.Bundle{}}
		if s.Name == "stderr" {
			output.name = s.Name
		}
		// HTML from a file could hold a script, which the page must not.
		for _, mime := range []string{display.SVG, display.PNG, display.Markdown, display.Text} {
			var value Text
			if json.Unmarshal(s.Data[mime], &value) == nil {
				output.bundle[mime] = string(value)
			}
		}
		outputs = append(outputs, output)
	}
	return outputs, count
}
