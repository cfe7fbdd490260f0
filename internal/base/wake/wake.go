// Package wake is a condition variable whose wait is a channel, so that a select can also wait for an interrupt.
package wake

// A Signal tells of changes to some state. The mutex that guards the state must be held for its methods.
type Signal struct{ next chan struct{} }

// Next returns a channel that is closed at the next Broadcast.
func (s *Signal) Next() <-chan struct{} {
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Broadcast wakes all who wait. It never waits itself, and costs nothing if nobody does.
func (s *Signal) Broadcast() {
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}
