package scope

import (
	"slices"
	"sync/atomic"
)

// A Handler affects the ops of the goroutines that it is open on, as a tape, a trace or a
// device scope does. One that must see each op is also an eager.Interceptor.
type Handler interface {
	// Close ends the handler on every goroutine. It may be called twice.
	Close()
	// Closed reports whether the handler has ended. Goroutines that inherited
	// it still list it, and must skip it.
	Closed() bool
}

// A Setting is a handler that only changes how ops run, as a device scope and mixed precision
// do. Settings stay in force inside a trace, whereas other handlers are hidden from it.
type Setting interface {
	Handler
	IsSetting()
}

// Lasting is embedded by handlers that never close, so that a goroutine that was
// started under one keeps it. Its byte gives each such handler an address of its own.
type Lasting struct{ _ byte }

func (Lasting) Close()       {}
func (Lasting) Closed() bool { return false }

// Closable is embedded by handlers that have nothing to do when they close.
type Closable struct{ closed atomic.Bool }

func (c *Closable) Closed() bool { return c.closed.Load() }

func (c *Closable) Close() {
	if !c.closed.Swap(true) {
		Prune()
	}
}

// Is reports whether h is open and has the type H. It suits slices.ContainsFunc.
func Is[H any](h Handler) bool {
	_, ok := h.(H)
	return ok && !h.Closed()
}

// Innermost returns the last of the handlers that is open and has the type H, or nil.
func Innermost[H Handler](handlers []Handler) (none H) {
	for _, h := range slices.Backward(handlers) {
		if found, ok := h.(H); ok && !h.Closed() {
			return found
		}
	}
	return none
}

// Has reports whether h is among the state's handlers, or those that WithHandlers has hidden.
func (s *State) Has(h Handler) bool {
	for ; s != nil; s = s.Outer {
		if slices.Contains(s.Handlers, h) {
			return true
		}
	}
	return false
}

// Push opens h as the calling goroutine's innermost handler.
func Push(h Handler) {
	Change(func(s *State) { s.Handlers = slices.Clip(append(open(s.Handlers), h)) })
}

// Prune drops the closed handlers from the calling goroutine.
func Prune() { Change(func(s *State) { s.Handlers = slices.Clip(open(s.Handlers)) }) }

// Remove drops a handler from the calling goroutine alone.
func Remove(h Handler) {
	Change(func(s *State) {
		s.Handlers = slices.DeleteFunc(slices.Clone(s.Handlers), func(other Handler) bool { return other == h })
	})
}

// open returns a fresh slice of the handlers that have not ended, with room for one more.
func open(handlers []Handler) []Handler {
	return slices.DeleteFunc(append(make([]Handler, 0, len(handlers)+1), handlers...), Handler.Closed)
}

// Within runs f with h as the innermost handler. A tape that f leaves open stays open.
func Within(h Handler, f func()) {
	Push(h)
	defer Remove(h)
	f()
}

// WithHandlers runs f with these handlers in place of the calling goroutine's own.
func WithHandlers(handlers []Handler, f func()) {
	own := Current()
	state := *own
	state.Handlers, state.Outer = handlers, own
	Restore(&state)
	defer func() {
		if Current() == &state {
			Restore(own)
		} else {
			Change(func(s *State) { s.Handlers, s.Outer = own.Handlers, own.Outer })
		}
	}()
	f()
}
