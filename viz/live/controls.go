package live

import (
	"context"
	"fmt"
	"time"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/internal/display/control"
)

const (
	// A page gets the controls at most once in controlsRest, however quickly a program sets them.
	controlsRest = 20 * time.Millisecond
	longestText  = 20_000
)

// A request is what a browser can say: what it is looking at, or else a control's new value.
type request struct {
	board.Query
	Set *struct {
		ID    string `json:"id"`
		Value any    `json:"value"`
	} `json:"set"`
}

// A panel is some controls that are shown together, as protocol.d.ts has it.
type panel struct {
	ID       string         `json:"id"`
	Controls []controlState `json:"controls"`
	// Drawing is what the panel's function drew last. It is left out if the browser has that already.
	Drawing *drawing `json:"drawing,omitzero"`
}

type controlState struct {
	control.Spec
	ID    string `json:"id"`
	Value any    `json:"value"`
}

// A drawing is a picture, or else text.
type drawing struct {
	*board.Picture
	Text string `json:"text"`
}

// pushControls keeps a browser's controls current. They bypass the board, whose updates rest for too long
// between them for a picture to follow a slider.
func pushControls(ctx context.Context, page *sender) {
	var sent map[string]int // each panel's version
	for {
		changed := control.Changed()
		panels, versions := []panel{}, map[string]int{}
		for _, p := range control.Panels() {
			state := panel{ID: p.ID, Controls: []controlState{}}
			for _, c := range p.Controls {
				state.Controls = append(state.Controls, controlState{c.Spec, c.ID, c.Value()})
			}
			bundle, version := p.Picture()
			if versions[p.ID] = version; version != sent[p.ID] {
				state.Drawing = &drawing{board.NewPicture("", bundle[display.SVG], bundle[display.PNG]), fmt.Sprintf("%.*s", longestText, bundle[display.Text])}
			}
			panels = append(panels, state)
		}
		if page.sendJSON(map[string]any{"panels": panels}) != nil {
			return
		}
		sent = versions
		time.Sleep(controlsRest)
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
