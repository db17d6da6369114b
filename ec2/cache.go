package ec2

import (
	"container/list"
	"time"
)

// maxNames is ten times the nodes of the largest supported cluster.
const maxNames = 50_000

// A nameCache keeps the names that were used last. Its zero value is empty.
type nameCache struct {
	byID  map[string]*list.Element
	byUse list.List // of *entry, the latest first
}

type entry struct {
	id, name  string
	refreshAt time.Time
}

// get returns an instance's name, or "", and whether it is due for a refresh.
func (c *nameCache) get(id string) (name string, due bool) {
	element := c.byID[id]
	if element == nil {
		return "", false
	}
	c.byUse.MoveToFront(element)
	e := element.Value.(*entry)
	return e.name, !time.Now().Before(e.refreshAt)
}

func (c *nameCache) put(id, name string, life time.Duration) {
	c.remove(id)
	if c.byID == nil {
		c.byID = map[string]*list.Element{}
	}
	if len(c.byID) == maxNames {
		c.remove(c.byUse.Back().Value.(*entry).id)
	}
	c.byID[id] = c.byUse.PushFront(&entry{id, name, time.Now().Add(life)})
}

// postpone puts off a refresh that is due.
func (c *nameCache) postpone(id string, pause time.Duration) {
	if name, due := c.get(id); due {
		c.put(id, name, pause)
	}
}

func (c *nameCache) remove(id string) {
	if element := c.byID[id]; element != nil {
		c.byUse.Remove(element)
		delete(c.byID, id)
	}
}
