package live

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/internal/display/control"
)

const (
	longestQuery = 16 << 10
	// A page cannot see pings, so it gets an empty message at each heartbeat, and notices when they stop.
	heartbeat = time.Second
	// Making an update is followed by a rest of restFactor times its cost, within
	// bounds, so that watching takes little from the work that is watched.
	restFactor   = 100
	shortestRest = 50 * time.Millisecond
	longestRest  = 10 * time.Second
)

// feed sends a browser the board, and then its changes, until either side leaves.
func (s *Server) feed(w http.ResponseWriter, r *http.Request) {
	select {
	case s.browsers <- struct{}{}:
		defer func() { <-s.browsers }()
	default:
		http.Error(w, crowded, http.StatusServiceUnavailable)
		return
	}
	conn, err := (&websocket.Upgrader{HandshakeTimeout: patience}).Upgrade(w, r, nil)
	if err != nil {
		return // Upgrade has replied
	}
	ctx, leave := context.WithCancel(s.closed)
	defer leave()
	context.AfterFunc(ctx, func() {
		if s.closed.Err() != nil {
			_ = conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseGoingAway, ""), time.Now().Add(heartbeat))
		}
		conn.Close()
	})
	page := &sender{conn: conn}
	go page.beat(ctx)
	go pushControls(ctx, page)

	queries := make(chan board.Query, 1)
	go func() {
		defer leave()
		readRequests(conn, queries)
	}()
	push(ctx, page, queries)
}

// A sender writes to a browser, for any goroutine.
type sender struct {
	mu   sync.Mutex
	conn *websocket.Conn
}

func (s *sender) send(data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.conn.SetWriteDeadline(time.Now().Add(patience)) // never fails
	return s.conn.WriteMessage(websocket.TextMessage, data)
}

func (s *sender) sendJSON(message any) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return s.send(data)
}

// beat shows both sides that the connection is alive, even while an update takes long to make.
func (s *sender) beat(ctx context.Context) {
	beats := time.NewTicker(heartbeat)
	defer beats.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-beats.C:
			if s.send([]byte("{}")) != nil || s.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(patience)) != nil {
				s.conn.Close() // which ends the reading, and so the feed
				return
			}
		}
	}
}

// readRequests sets controls, and keeps the latest query in the channel, until the browser says
// anything else or stops answering pings.
func readRequests(conn *websocket.Conn, queries chan board.Query) {
	conn.SetReadLimit(longestQuery)
	alive := func(string) error { return conn.SetReadDeadline(time.Now().Add(3 * patience)) }
	conn.SetPongHandler(alive)
	for alive("") == nil {
		var r request
		if conn.ReadJSON(&r) != nil {
			return
		}
		if r.Set != nil {
			_ = control.Set(r.Set.ID, r.Set.Value) // a page whose value is refused goes back to showing the true one
			continue
		}
		select {
		case <-queries:
		default:
		}
		queries <- r.Query
	}
}

func push(ctx context.Context, page *sender, queries <-chan board.Query) {
	follower := board.Follow()
	var query board.Query
	for isHistory := true; ; isHistory = false {
		cost, err := update(page, follower, query)
		if err != nil {
			return
		}
		if isHistory {
			if page.sendJSON(board.Message{CaughtUp: true}) != nil {
				return
			}
			cost = 0
		}
		time.Sleep(shortestRest)
		// A query ends the rest, since someone is waiting for its answer.
		rested := time.After(min(restFactor*cost, longestRest))
		var changed <-chan struct{}
		for due := false; !due; {
			select {
			case <-rested:
				changed = follower.Changed()
			case <-changed:
				due = true
			case query = <-queries:
				due = true
			case <-ctx.Done():
				return
			}
		}
	}
}

// update sends what the browser lacks. Its cost leaves out the wait for the network.
func update(page *sender, follower *board.Follower, query board.Query) (cost time.Duration, err error) {
	start := time.Now()
	for _, message := range follower.Next(query) {
		data, err := json.Marshal(message)
		if err != nil {
			return 0, err
		}
		cost += time.Since(start)
		if err := page.send(data); err != nil {
			return 0, err
		}
		start = time.Now()
	}
	return cost + time.Since(start), nil
}
