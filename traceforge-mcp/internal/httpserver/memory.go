package httpserver

import (
	"container/list"
	"context"
	"net"
	"net/http"
	"sync"
)

// The memory budget of the process, in bytes.
const (
	DefaultMemory = 512_000_000
	MinMemory     = 128_000_000
)

const (
	// programMemory is what the program's own code and the store's mapped pages take.
	programMemory = 56 << 20
	// One connection may be idle for so many bytes of the budget.
	memoryPerConnection = 1 << 20
	// http2Window is how much a connection may send that no handler has read yet.
	http2Window = 256 << 10
)

// HeapLimit returns the limit that the Go runtime must be given for the process to
// stay within a budget.
func HeapLimit(memory int64) int64 { return memory - programMemory - memory/16 }

// forRequests returns the part of a budget that requests may claim. The rest of the
// heap is for connections, the store's commits, and garbage.
func forRequests(memory int64) int64 { return HeapLimit(memory) * 7 / 8 }

// connections bounds the connections that have no request in hand, which the
// memory budget does not see. Past the limit it closes the one that has been idle
// longest, so those that stall keep nobody out.
type connections struct {
	limit int

	mu   sync.Mutex
	all  map[net.Conn]*connection
	idle list.List // of net.Conn, the oldest first
}

type connection struct {
	net.Conn
	of       *connections
	requests int
	place    *list.Element // in the idle list, if it is there
}

type connectionKey struct{}

func newConnections(limit int) *connections {
	return &connections{limit: limit, all: map[net.Conn]*connection{}}
}

// add is a [http.Server.ConnContext].
func (cs *connections) add(ctx context.Context, conn net.Conn) context.Context {
	c := &connection{Conn: conn, of: cs}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.all[conn] = c
	c.count(0)
	return context.WithValue(ctx, connectionKey{}, c)
}

// follow is a [http.Server.ConnState].
func (cs *connections) follow(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		cs.forget(conn)
	}
}

func (cs *connections) forget(conn net.Conn) {
	if c := cs.all[conn]; c != nil {
		delete(cs.all, conn)
		c.count(0)
	}
}

// count changes the number of c's requests, and with it c's place in the idle
// list. The lock must be held.
func (c *connection) count(change int) {
	cs := c.of
	if c.place != nil {
		cs.idle.Remove(c.place)
	}
	c.place, c.requests = nil, c.requests+change
	if c.requests == 0 && cs.all[c.Conn] == c {
		c.place = cs.idle.PushBack(c.Conn)
	}
	if cs.idle.Len() > cs.limit {
		oldest := cs.idle.Front().Value.(net.Conn)
		cs.forget(oldest)
		go oldest.Close() // which over TLS may wait for the peer
	}
}

// keepConnection keeps a request's connection open until done is called.
func keepConnection(ctx context.Context) (done func()) {
	c := ctx.Value(connectionKey{}).(*connection)
	count := func(change int) {
		c.of.mu.Lock()
		defer c.of.mu.Unlock()
		c.count(change)
	}
	count(1)
	return func() { count(-1) }
}
