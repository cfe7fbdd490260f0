package viz

import (
	"cmp"
	"image"

	"gonum.org/v1/plot"

	"github.com/gonabla/gonabla/internal/base/texts"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/internal/display/control"
	"github.com/gonabla/gonabla/internal/system/mpi"
	"github.com/gonabla/gonabla/viz/live"
)

// These bound what the dashboard keeps, and the size of its messages.
const (
	keptFigures = 24
	longestName = 200
)

// Dashboard opens a page in which a browser follows every [Watch], the figures and
// the tape that are shown, and the watched parameters, and prints its link. What
// came before is there too. The address is as for [live.Listen]; "" is a free port on
// loopback. In a cell, %dashboard does the same and adds the cells' tensors.
func Dashboard(address string) (*live.Server, error) {
	if mpi.Rank() != 0 {
		address = "" // the port is rank 0's
	}
	publishTensors()
	server, err := live.Listen(address)
	if err == nil {
		display.Show("", board.Link(server.URL()))
	}
	return server, err
}

// clip shortens a user's name for display.
func clip(name string) string { return texts.Shorten(name, longestName+1) }

// publishTape gives the dashboard the picture of the tape that was displayed last.
// The SVG is shown as an image, on a light or a dark page.
func publishTape(title string, svg []byte) {
	board.Add("tape", 1, board.Fixed(board.Message{Tape: board.NewPicture(clip(title), string(svg), "")}))
}

// renderAndPublish is render, and gives the dashboard the figures and images among its results.
func renderAndPublish(value any) display.Bundle {
	bundle := render(value)
	if bundle[display.SVG] == "" && bundle[display.PNG] == "" || control.Drawing() { // a panel has its own picture
		return bundle
	}
	title := ""
	switch v := value.(type) {
	case *Figure:
		sheet := v.content("Show")
		if title = sheet.Title; len(sheet.Charts) == 1 {
			title = cmp.Or(title, sheet.Charts[0].Title)
		}
	case *plot.Plot:
		title = v.Title.Text
	case image.Image:
		title = bundle[display.Text]
	default:
		return bundle
	}
	board.Add("figure", keptFigures, board.Fixed(board.Message{Figure: board.NewPicture(clip(title), bundle[display.SVG], bundle[display.PNG])}))
	return bundle
}
