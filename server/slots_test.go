package server

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestReviewsInFlightAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Server{reviewSlots: make(chan struct{}, maxReviews)}
		reviews := make([]review, 1024)
		for i := range reviews {
			err := s.takeSlot(&reviews[i])
			if err != nil {
				t.Fatalf("review %d: %v", i, err)
			}
		}
		time.AfterFunc(400*time.Millisecond, func() {
			s.releaseSlot(&reviews[0])
			s.releaseSlot(&reviews[0]) // frees no second slot
		})
		err := s.takeSlot(&review{})
		if err != nil {
			t.Errorf("with a slot that comes free in time: %v", err)
		}
		err = s.takeSlot(&review{})
		if !errors.Is(err, errTooManyReviews) {
			t.Errorf("with no free slot: %v", err)
		}
	})
}
