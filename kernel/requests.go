package kernel

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/gonabla/gonabla/internal/version"
	"github.com/gonabla/gonabla/kernel/interp"
)

func (k *kernel) info(*message) (object, error) {
	return object{
		"protocol_version":       protocolVersion,
		"implementation":         "gonabla",
		"implementation_version": version.String(),
		"language_info":          version.LanguageInfo(),
		"banner":                 "gonabla " + version.String() + ": Go with tensors and gradients. Type %help for help.",
		"debugger":               true,
		"supported_features":     []string{"debugger", "kernel subshells"},
		"help_links":             []object{{"text": "Go standard library", "url": "https://pkg.go.dev/std"}},
	}, nil
}

func (k *kernel) interruptRequest(*message) (object, error) {
	k.interrupt()
	return object{}, nil
}

// shutdownRequest only answers: the kernel ends after idle is published. For a
// restart, Jupyter starts a new process.
func (k *kernel) shutdownRequest(m *message) (object, error) {
	var request struct{ Restart bool }
	err := json.Unmarshal(m.content, &request)
	content := object{"status": "ok", "restart": request.Restart}
	k.main.flush()
	k.publish("shutdown_reply", m, content)
	return content, err
}

func (k *kernel) debug(m *message) (object, error) {
	k.debugging.Lock()
	defer k.debugging.Unlock()
	return k.engine.Debug(m.content, func(event object) {
		if event["event"] == "stopped" {
			k.main.flush() // what was printed so far
		}
		k.publish("debug_event", m, event)
	}), nil
}

// cursor returns a request's code, and its cursor in bytes. The protocol counts
// code points. Some clients count UTF-16 units, and so point past the end.
func (m *message) cursor() (code string, offset int, err error) {
	var request struct {
		Code   string `json:"code"`
		Cursor *int   `json:"cursor_pos"`
	}
	if err := json.Unmarshal(m.content, &request); err != nil || request.Cursor == nil {
		return request.Code, len(request.Code), err
	}
	left := *request.Cursor
	for offset := range request.Code {
		if left <= 0 {
			return request.Code, offset, nil
		}
		left--
	}
	return request.Code, len(request.Code), nil
}

func (k *kernel) isComplete(m *message) (object, error) {
	code, _, err := m.cursor()
	if err != nil {
		return nil, err
	}
	status, indent := interp.Completeness(code)
	if status == interp.Incomplete {
		return object{"status": status, "indent": indent}, nil
	}
	return object{"status": status}, nil
}

// completionKinds gives the kinds that JupyterLab has icons for under other names.
var completionKinds = map[string]string{"package": "module", "field": "property", "type": "class"}

func (k *kernel) complete(m *message) (object, error) {
	code, offset, err := m.cursor()
	if err != nil {
		return nil, err
	}
	completion := k.engine.Complete(code, offset)
	if len(completion.Matches) == 0 {
		completion.Start, completion.End = offset, offset
	}
	start, end := utf8.RuneCountInString(code[:completion.Start]), utf8.RuneCountInString(code[:completion.End])
	matches, details := []string{}, []object{}
	for _, match := range completion.Matches {
		kind := match.Kind
		if alias, ok := completionKinds[kind]; ok {
			kind = alias
		}
		matches = append(matches, match.Text)
		details = append(details, object{"start": start, "end": end, "text": match.Text, "type": kind, "signature": match.Detail})
	}
	return object{
		"matches": matches, "cursor_start": start, "cursor_end": end,
		"metadata": object{"_jupyter_types_experimental": details},
	}, nil
}

func (k *kernel) inspect(m *message) (object, error) {
	code, offset, err := m.cursor()
	if err != nil {
		return nil, err
	}
	bundle := k.engine.Inspect(code, offset)
	return withData(object{"found": len(bundle) > 0}, bundle), nil
}
