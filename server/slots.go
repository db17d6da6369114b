package server

import (
	"errors"
	"time"
)

const (
	// maxReviews is the number of slots. A review holds one while it is checked
	// and mapped, but not while it waits for a lookup.
	maxReviews = 1024
	// slotWait is how long a review waits for a free slot before it gets 503.
	// When the verifier ends stalled reviews to make room for newer ones, their
	// slots take a moment to come free.
	slotWait = 500 * time.Millisecond
)

var errTooManyReviews = errors.New("the limit of 1,024 reviews in flight is reached")

func (s *Server) takeSlot(v *review) error {
	select {
	case s.reviewSlots <- struct{}{}:
		v.holdsSlot = true
		return nil
	case <-time.After(slotWait):
		return errTooManyReviews
	}
}

// releaseSlot frees v's slot, if it still holds one.
func (s *Server) releaseSlot(v *review) {
	if v.holdsSlot {
		v.holdsSlot = false
		<-s.reviewSlots
	}
}

func (s *Server) reviewsInFlight() int { return len(s.reviewSlots) + s.lookupSlots.count() }
