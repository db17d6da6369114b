package ec2

import (
	"strconv"
	"testing"
	"time"
)

func TestCacheDropsTheLeastRecentlyUsed(t *testing.T) {
	var c nameCache
	for n := range 50_000 {
		c.put(strconv.Itoa(n), "name", time.Hour)
	}
	c.get("0")
	c.put("2", "renamed", time.Hour)
	c.put("new", "name", time.Hour)
	for id, want := range map[string]string{"0": "name", "1": "", "2": "renamed", "3": "name", "new": "name"} {
		if got, _ := c.get(id); got != want {
			t.Errorf("%s = %q, want %q", id, got, want)
		}
	}
	if len(c.byID) != 50_000 || c.byUse.Len() != 50_000 {
		t.Errorf("%d and %d entries, want 50000", len(c.byID), c.byUse.Len())
	}
}
