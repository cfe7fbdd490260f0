package live

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/gorilla/websocket"

	"github.com/gonabla/gonabla/internal/display/board"
)

const (
	longestQuery = 4 << 10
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
		http.Error(w, "Too many browsers have the dashboard open.", http.StatusServiceUnavailable)
		return
	}
	conn, err := (&websocket.Upgrader{HandshakeTimeout: patience}).Upgrade(w, r, nil)
	if err != nil {
		return // Upgrade has replied
	}
	ctx, leave := context.WithCancel(s.closed)
	defer leave()
	context.AfterFunc(ctx, func() { conn.Close() })

	queries := make(chan board.Query, 1)
	go func() {
		defer leave()
		readQueries(conn, queries)
	}()
	push(ctx, conn, queries)
}

// readQueries keeps the latest query in the channel, until the browser says
// anything else or stops answering pings.
func readQueries(conn *websocket.Conn, queries chan board.Query) {
	conn.SetReadLimit(longestQuery)
	alive := func(string) error { return conn.SetReadDeadline(time.Now().Add(3 * patience)) }
	conn.SetPongHandler(alive)
	for alive("") == nil {
		var query board.Query
		if conn.ReadJSON(&query) != nil {
			return
		}
		select {
		case <-queries:
		default:
		}
		queries <- query
	}
}

func push(ctx context.Context, conn *websocket.Conn, queries <-chan board.Query) {
	follower := board.Follow()
	defer follower.Close()
	pings := time.NewTicker(patience)
	defer pings.Stop()
	var query board.Query
	for isHistory := true; ; isHistory = false {
		cost, err := update(conn, follower, query)
		if err != nil {
			return
		}
		if isHistory {
			_ = conn.SetWriteDeadline(time.Now().Add(patience)) // never fails
			if conn.WriteJSON(board.Message{CaughtUp: true}) != nil {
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
			case <-pings.C:
				if conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(patience)) != nil {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}
}

// update sends what the browser lacks. Its cost leaves out the wait for the network.
func update(conn *websocket.Conn, follower *board.Follower, query board.Query) (cost time.Duration, err error) {
	start := time.Now()
	for _, message := range follower.Next(query) {
		data, err := json.Marshal(message)
		if err != nil {
			return 0, err
		}
		cost += time.Since(start)
		_ = conn.SetWriteDeadline(time.Now().Add(patience)) // never fails
		if err := conn.WriteMessage(websocket.TextMessage, data); err != nil {
			return 0, err
		}
		start = time.Now()
	}
	return cost + time.Since(start), nil
}
