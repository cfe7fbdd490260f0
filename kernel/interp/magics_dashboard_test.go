package interp

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/gonabla/gonabla/internal/display/board"
)

func TestDashboardFollowsTheCellsTensors(t *testing.T) {
	n := newNotebook(t)
	n.run("type net struct{ w, unset *tensor.Tensor }\nm := &net{w: tensor.Ones(2, 3)}\nzero := new(tensor.Tensor)\nx := tensor.Ones(2)")

	// The cell that opens it is interrupted.
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	go func() {
		for isOpen := false; !isOpen && ctx.Err() == nil; time.Sleep(time.Millisecond) {
			opened.Lock()
			isOpen = opened.server != nil
			opened.Unlock()
		}
		interrupt()
	}()
	printed := n.tryWith(ctx, "%dashboard\nfor {}").stdout
	link, err := url.Parse(strings.TrimSpace(strings.TrimPrefix(printed, "Dashboard: ")))
	if err != nil {
		t.Fatal(err)
	}
	if o := n.try("%dashboard nowhere"); !strings.Contains(o.report, "not an address") {
		t.Errorf("got %q for a bad address", o.report)
	}
	if again := n.run("%dashboard").stdout; again != printed {
		t.Errorf("got %q and then %q", printed, again)
	}

	conn, _, err := new(websocket.Dialer).Dial("ws://"+link.Host+link.Path+"feed", http.Header{"Origin": {"http://" + link.Host}})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	await := func(want string) {
		t.Helper()
		for got, names := "", ""; got != want; {
			var message struct {
				Tensors []board.Listed
				View    *board.View
			}
			if err := conn.ReadJSON(&message); err != nil {
				t.Fatalf("got %q and %v, want %q", got, err, want)
			}
			if message.View != nil {
				got, names = fmt.Sprint(names, message.View.Values, message.View.Error), ""
			}
			for _, listed := range message.Tensors {
				if listed.Group == "Variables" {
					names += listed.Name + " "
				}
			}
		}
	}
	if err := conn.WriteJSON(board.Query{Open: true, Name: "x", Slice: "1:"}); err != nil {
		t.Fatal(err)
	}
	await("m.w x [1]")
	n.run("x = tensor.Of([]float32{1, 2, 3})")
	await("m.w x [2 3]")
	n.run("%reset")
	await("[]there is no such tensor now")

	n.run("%dashboard off")
	if o := n.try("%dashboard off"); !strings.Contains(o.report, "no dashboard is open") {
		t.Errorf("got %q for a second off", o.report)
	}
}
