package endurance

import (
	"bytes"
	"encoding/binary"
	"strings"
	"time"
)

// abuses are what a broken or unlucky client does to the kernel's sockets.
var abuses = []func(*run){
	(*run).reconnectBetweenCells, (*run).reconnectDuringCell, (*run).sendMalformed, (*run).sendWrongContent,
	(*run).sendNoise, (*run).stateOversized, (*run).stallSubscriber, (*run).queueBehindFailure, (*run).interrupt,
}

func (r *run) reconnectBetweenCells() {
	r.counts["reconnects"]++
	r.reconnect(shell, control, stdin, iopub)
}

func (r *run) reconnectDuringCell() {
	r.counts["reconnects"]++
	id := r.submit("for { fmt.Println(1); time.Sleep(time.Millisecond) }")
	r.await(iopub, id) // busy
	r.reconnect(shell, control, iopub)
	next := r.send(shell, "history_request", object{"hist_access_type": "tail", "n": 1}) // waits behind the cell
	r.interrupt()
	r.finish(next, 0, nil)
}

func (r *run) sendMalformed() {
	r.last = "malformed messages"
	// Were one of these run, the model would be gone.
	good, _ := r.encode("execute_request", r.marshal(object{"code": "keptModel = nil"}))
	empty := []byte("{}")
	for _, frames := range [][][]byte{
		{{}}, good[:5], good[1:], append([][]byte{good[0], []byte("0123")}, good[2:]...),
		signed([]byte("{"), empty, empty, good[5]), signed(empty, empty, empty, good[5]), signed(good[2], []byte("[]"), empty, good[5]),
		signed(bytes.Repeat([]byte("["), 60_000), empty, empty, good[5]),
		signed(r.marshal(object{"msg_type": "execute_request", "session": strings.Repeat("x", 100_000)}), empty, empty, good[5]),
	} {
		r.sendFrames(pick(r.random, []int{shell, shell, control, stdin}), frames)
	}
	r.send(shell, "unheard_of_request", object{})
}

func (r *run) sendWrongContent() {
	for _, kind := range []string{"execute", "complete", "inspect", "is_complete", "history"} {
		r.last = pick(r.random, []string{"", "[]", `{"code": 1, "n": ""}`, `{"code": "`, "\xff", strings.Repeat(`{"code":`, 50_000)})
		frames, id := r.encode(kind+"_request", []byte(r.last))
		r.sendFrames(shell, frames)
		if o := r.finish(id, 0, nil); o.content.Ename != "RequestError" {
			r.fail(o.String())
		}
	}
}

// sendNoise sends bytes that are not the protocol, in place of a handshake or after one.
func (r *run) sendNoise() {
	r.last = "noise"
	noise := make([]byte, r.random.IntN(300))
	for i := range noise {
		noise[i] = byte(r.random.Uint32())
	}
	conn := r.dial(shell + r.random.IntN(heartbeat))
	defer conn.Close()
	l := r.open(pick(r.random, []int{shell, control, stdin, iopub}), "noisy")
	defer l.close()
	_, _ = conn.Write(noise) // the kernel may have hung up
	_, _ = l.raw.Write(noise)
}

// stateOversized announces a frame past the limit, and must be dropped before it sends any.
func (r *run) stateOversized() {
	const longFrame = 2
	r.last = "an oversized frame"
	l := r.open(pick(r.random, []int{shell, control, stdin}), "greedy")
	defer l.close()
	_, err := l.raw.Write(binary.BigEndian.AppendUint64([]byte{longFrame}, 128<<20+1<<r.random.IntN(64)))
	r.check(err)
	select {
	case <-l.messages:
	case <-time.After(patience):
		r.fail("the connection stays open")
	}
}

// sendOversized sends a message that is within the limit, with a cell that is far past its own.
func (r *run) sendOversized() {
	r.play("hostile", script{name: "30 MB", cells: []cell{{strings.Repeat("x++;", 30<<18), "limit of 4 MiB"}}})
}

// stallSubscriber floods iopub while one of its clients does not read.
func (r *run) stallSubscriber() {
	r.counts["floods"]++
	l := r.open(iopub, "stalled")
	defer l.close()
	r.run(`for range 100 { viz.Show(strings.Repeat("x", 10_000)) }`)
}

func (r *run) queueBehindFailure() {
	r.last = "a queue behind a failure"
	first := r.send(shell, "execute_request", object{"code": "select {}"})
	last := ""
	for range 10 {
		last = r.send(shell, "execute_request", object{"code": "1"})
	}
	r.await(iopub, first) // busy
	r.interrupt()
	r.finish(last, 0, nil)
}
