package kernel

import (
	"encoding/json"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/control"
	"github.com/gonabla/gonabla/kernel/internal/widgets"
)

// A commMessage is the content of any of the messages about comms.
type commMessage struct {
	ID     string          `json:"comm_id"`
	Target string          `json:"target_name"`
	Data   json.RawMessage `json:"data"`
}

// cellMetadata is what JupyterLab and VS Code send with an execute_request.
type cellMetadata struct {
	ID      string   `json:"cellId"`
	Deleted []string `json:"deletedCells"`
}

func (m *message) cell() (cell cellMetadata) {
	_ = json.Unmarshal(m.metadata, &cell) // no client has to send it
	return cell
}

// commSender returns the means to publish on comms, in answer to parent.
func (k *kernel) commSender(parent *message) widgets.Sender {
	return func(kind string, content, metadata object) {
		frames, _ := k.codec.encodeWith([][]byte{[]byte(kind)}, kind, parent, metadata, content)
		k.iopub.Publish(frames)
	}
}

// viewPanel makes widgets of the controls that a cell shows.
func (k *kernel) viewPanel(panel *control.Panel) display.Bundle {
	s, ok := display.CurrentArea().(*shell)
	if !ok {
		s = k.main
	}
	var origin widgets.Origin
	parent := s.output.currentParent()
	if parent != nil {
		origin = widgets.Origin{Session: parent.session, Cell: parent.cell().ID}
	}
	s.output.pace()
	return k.widgets.Open(panel, origin, k.commSender(parent))
}

func (k *kernel) commInfo(m *message) (object, error) {
	var request commMessage
	if err := json.Unmarshal(m.content, &request); err != nil {
		return nil, err
	}
	comms := object{}
	if request.Target == "" || request.Target == widgets.Target {
		for _, id := range k.widgets.Comms() {
			comms[id] = object{"target_name": widgets.Target}
		}
	}
	return object{"comms": comms}, nil
}

// commOpen declines, as the protocol asks of a kernel that lacks the target. A page that
// is refused ipywidgets' control comm asks each widget for its state instead.
func (k *kernel) commOpen(m *message) (object, error) {
	var request commMessage
	if err := json.Unmarshal(m.content, &request); err != nil {
		return nil, err
	}
	k.publish("comm_close", m, object{"comm_id": request.ID, "data": object{}})
	return nil, nil
}

func (k *kernel) commMsg(m *message) (object, error) {
	var request commMessage
	if err := json.Unmarshal(m.content, &request); err != nil {
		return nil, err
	}
	return nil, k.widgets.Receive(request.ID, request.Data, m.session, k.commSender(m))
}

// commClose leaves the widget as it is, for the other pages that may show it.
func (k *kernel) commClose(*message) (object, error) { return nil, nil }
