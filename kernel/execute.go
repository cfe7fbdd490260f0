package kernel

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/control"
	"github.com/gonabla/gonabla/kernel/interp"
)

const (
	// "Run all" sends its cells one by one, and the first can fail before the
	// second arrives. So the failure is answered only after this long a silence,
	// or after abortLimit.
	abortSilence = 50 * time.Millisecond
	abortLimit   = time.Second

	// maxTextBytes is how much of a cell's value or error is sent as text.
	maxTextBytes = 1 << 20

	// stdinWait is how long a client that allows input has to connect for it.
	stdinWait = 2 * time.Second
	// endOfInput is the answer that a client sends for Ctrl-D.
	endOfInput = "\x04"
)

type executeRequest struct {
	Code            string            `json:"code"`
	Silent          bool              `json:"silent"`
	StoreHistory    bool              `json:"store_history"`
	UserExpressions map[string]string `json:"user_expressions"`
	AllowStdin      bool              `json:"allow_stdin"`
	StopOnError     bool              `json:"stop_on_error"`
}

func (k *kernel) execute(m *message) (object, error) {
	if m.aborted {
		return object{"status": "aborted"}, nil
	}
	request := executeRequest{StoreHistory: true, StopOnError: true}
	if err := json.Unmarshal(m.content, &request); err != nil {
		return nil, err
	}
	s, number := m.shell, 0
	if !request.Silent {
		if request.StoreHistory && strings.TrimSpace(request.Code) != "" {
			s.count++
			number = s.count
		}
		k.capture.Drain()
		s.output.setParent(m)
		cell := m.cell()
		k.widgets.CloseCells(append(cell.Deleted, cell.ID)...)
		k.publish("execute_input", m, object{"code": request.Code, "execution_count": s.count})
	}
	result, err := k.run(m, request, number)
	if err != nil {
		return nil, err
	}
	if number > 0 {
		s.history.add(entry{number, request.Code, result.Value[display.Text]})
	}
	if result.Err != nil {
		if !request.Silent {
			k.publish("error", m, describe(result.Err))
			if request.StopOnError {
				s.abortWaiting()
			}
		}
		return failure(result.Err), nil
	}
	if len(result.Value) > 0 && !request.Silent {
		k.publish("execute_result", m, withData(object{"execution_count": s.count}, result.Value))
	}
	values, err := k.evaluate(m, request.UserExpressions)
	return object{"user_expressions": values, "payload": []object{}}, err
}

// run runs the request's code, and publishes all that it printed or displayed.
func (k *kernel) run(m *message, request executeRequest, number int) (result interp.Result, err error) {
	s := m.shell
	if err := k.capture.Reopen(); err != nil {
		return result, err
	}
	if request.Silent {
		k.capture.Drain()
		s.output.mute(true)
		defer s.output.mute(false)
	}
	defer s.flush()
	if request.AllowStdin && s == k.main {
		stop, failure := k.input.Serve(func(ctx context.Context) (string, bool) { return k.ask(ctx, m) })
		if failure != nil {
			return result, failure
		}
		defer func() { err = stop() }()
	}
	if s == k.main {
		result = k.engine.Execute(s.cellCtx, number, request.Code)
	} else {
		result = k.engine.ExecuteBeside(s.cellCtx, number, request.Code, s)
	}
	if text := result.Value[display.Text]; len(text) > maxTextBytes {
		result.Value = maps.Clone(result.Value)
		result.Value[display.Text] = clip(text)
	}
	if result.Err != nil {
		result.Err.Message = clip(result.Err.Message)
	}
	return result, nil
}

// clip shortens a text that would stall a browser, or put its client too far behind.
func clip(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	return fmt.Sprintf("%s… (%d more bytes)", strings.ToValidUTF8(text[:maxTextBytes], ""), len(text)-maxTextBytes)
}

// evaluate returns the values of a request's user_expressions.
func (k *kernel) evaluate(m *message, expressions map[string]string) (object, error) {
	values := object{}
	for _, name := range slices.Sorted(maps.Keys(expressions)) {
		result, err := k.run(m, executeRequest{Code: expressions[name], Silent: true}, 0)
		switch {
		case err != nil:
			return nil, err
		case result.Err != nil:
			values[name] = failure(result.Err)
		default:
			values[name] = withData(object{"status": "ok"}, result.Value)
		}
	}
	return values, nil
}

func describe(err *interp.Error) object {
	return object{"ename": err.Name, "evalue": err.Message, "traceback": append([]string{}, err.Traceback(true)...)}
}

func failure(err *interp.Error) object {
	content := describe(err)
	content["status"] = "error"
	return content
}

// withData adds a bundle to content. Clients reject one that is null.
func withData(content object, bundle display.Bundle) object {
	data := object{}
	for kind, form := range bundle {
		if data[kind] = form; kind == display.WidgetView {
			data[kind] = json.RawMessage(form)
		}
	}
	content["data"], content["metadata"] = data, object{}
	return content
}

// abortWaiting marks the requests that were sent before their client could
// know of a failure.
func (s *shell) abortWaiting() {
	for deadline := time.Now().Add(abortLimit); len(s.incoming) > 0 || time.Now().Before(deadline); {
		select {
		case m := <-s.incoming:
			m.aborted = true
			s.waiting = append(s.waiting, m)
		case <-time.After(abortSilence):
			return
		}
	}
}

// interrupt ends the running cells, and what is being drawn for a control.
func (k *kernel) interrupt() {
	control.Interrupt()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.main.cancelCell()
	for _, s := range k.subshells {
		s.cancelCell()
	}
}

// ask gets a line from the client that sent the execute_request m.
func (k *kernel) ask(ctx context.Context, m *message) (line string, ok bool) {
	client := k.stdin.Find(m.from)
	for deadline := time.Now().Add(stdinWait); client == nil; client = k.stdin.Find(m.from) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return "", false
		}
		time.Sleep(10 * time.Millisecond)
	}
	for len(k.answers) > 0 {
		<-k.answers // for a question that was interrupted
	}
	m.shell.flush() // the cell's own prompt comes first
	frames, id := k.codec.encode(m.route, "input_request", m, object{"prompt": "", "password": false})
	client.Send(frames)
	for {
		select {
		case <-ctx.Done():
			return "", false
		case answer := <-k.answers:
			var content struct{ Value string }
			// Not all clients say which question they answer.
			if answer.kind == "input_reply" && (answer.parentID == id || answer.parentID == "") &&
				json.Unmarshal(answer.content, &content) == nil {
				return content.Value, content.Value != endOfInput
			}
		}
	}
}
