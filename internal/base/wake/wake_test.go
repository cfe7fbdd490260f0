package wake

import "testing"

func TestBroadcastWakesOnlyEarlierWaiters(t *testing.T) {
	var s Signal
	s.Broadcast()
	first, second := s.Next(), s.Next()
	s.Broadcast()
	<-first
	<-second
	select {
	case <-s.Next():
		t.Error("a later waiter was woken")
	default:
	}
}
