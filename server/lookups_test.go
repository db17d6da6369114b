package server

import (
	"context"
	"testing"
)

func TestStalledKeysCrowdOutNoOther(t *testing.T) {
	slots := &lookupSlots{byKey: map[string][]*lookupSlot{}}
	var all []*lookupSlot
	// take asks for n slots, and returns a function that counts those still held.
	take := func(key string, n int) (held func() int) {
		var waits []context.Context
		for range n {
			ctx, cancel := context.WithCancel(t.Context())
			all = append(all, slots.take(key, cancel))
			waits = append(waits, ctx)
		}
		return func() (count int) {
			for _, ctx := range waits {
				if ctx.Err() == nil {
					count++
				}
			}
			return count
		}
	}
	first := take("EC2 us-east-1", 2000)
	if first() != maxLookups {
		t.Errorf("a key that is alone holds %d slots", first())
	}
	few := take("IAM", 24)
	second := take("EC2 us-west-2", 2000)
	if first() != 500 || second() != 500 || few() != 24 {
		t.Errorf("the keys hold %d, %d and %d slots", first(), second(), few())
	}

	released := 0
	for _, slot := range all {
		if slots.release(slot) {
			released++
		}
	}
	if released != maxLookups || slots.count() != 0 || len(slots.byKey) != 0 {
		t.Errorf("%d slots were released, and %d of %d keys are left", released, slots.count(), len(slots.byKey))
	}
}
