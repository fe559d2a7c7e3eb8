// Package budget shares a fixed amount of memory among HTTP requests.
//
// A request reserves memory before it uses it. If there is too little, the reservation
// of a peer that has stalled is taken back. Failing that the request waits for a
// moment, and is then refused, so that its sender keeps the data and tries again.
package budget

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// The errors of a reservation.
var (
	// ErrBusy means that the same request may succeed later.
	ErrBusy = errors.New("the server's memory is taken up by other requests")
	// ErrTooLarge means that it never will.
	ErrTooLarge = errors.New("the request is too large")
)

// Copies is how many bytes of memory one byte of content takes at most, while it
// is redacted, sealed and committed, or while it is read again.
const Copies = 8

const (
	// baseReservation is what any request takes: its goroutine, headers and buffers.
	baseReservation = 256 << 10
	// A reader of the store reserves at least this part of the pool.
	readersAtOnce = 8

	// A sender keeps its data and tries again, so it waits for memory only briefly.
	// A reader may be a person, who would rather wait.
	senderPatience = 750 * time.Millisecond
	readerPatience = 15 * time.Second
	// maxUnadmitted is how many requests may wait while they have no reservation at all.
	maxUnadmitted = 64

	// A peer has stalled once one stride of bytes has kept us waiting for stallAfter.
	stride     = 64 << 10
	stallAfter = 250 * time.Millisecond
	// Each stride earns a peer as long again, up to this, against a request that is
	// about as large as its own. Without that, large uploads over a busy network
	// would cut each other off, and none would finish.
	maxGrace = 5 * time.Second
)

// Pool is the memory that requests share.
type Pool struct {
	size       int64
	unadmitted atomic.Int64

	mu       sync.Mutex
	free     int64
	largest  int64                     // the largest event that was stored
	awaiting map[*Reservation]peerWait // the reservations that are waiting for their peers
	freed    chan struct{}             // closed, and replaced, when memory comes back
}

// peerWait is a read or a write that is under way.
type peerWait struct {
	stallsAt    time.Time
	grace       time.Duration
	setDeadline func(time.Time) error
}

// NewPool returns a pool of so many bytes.
func NewPool(size int64) *Pool {
	return &Pool{size: size, free: size, awaiting: map[*Reservation]peerWait{}, freed: make(chan struct{})}
}

// Reservation is the memory of one request.
type Reservation struct {
	pool *Pool
	held int64 // with baseReservation; written under the pool's lock

	// The peer has kept us waiting for so long while it moved so much of a stride.
	waited time.Duration
	moved  int
	grace  time.Duration
}

type key struct{}

// Of returns the reservation of the request that ctx belongs to. Outside
// [Pool.Admit] it is a reservation with no limit.
func Of(ctx context.Context) *Reservation {
	if c, ok := ctx.Value(key{}).(*Reservation); ok {
		return c
	}
	return NewPool(math.MaxInt64).Reserve()
}

// Reserve returns a reservation of nothing, for work that no request asked for.
func (p *Pool) Reserve() *Reservation { return &Reservation{pool: p} }

// Release gives all of the reservation's memory back.
func (c *Reservation) Release() { c.resize(0) }

// Most returns the most that [Reservation.Hold] can ever grant.
func (c *Reservation) Most() int64 { return c.pool.size - baseReservation }

// Hold makes the reservation n bytes, whether that is more or less than it was. An
// error is [ErrBusy] or [ErrTooLarge], and leaves the reservation as it was.
func (c *Reservation) Hold(n int64) error { return c.hold(n, senderPatience) }

// AtLeast is [Reservation.Hold], but never gives memory back.
func (c *Reservation) AtLeast(n int64) error {
	if baseReservation+n <= c.held {
		return nil
	}
	return c.Hold(n)
}

// Stores notes that the request is storing an event of up to size bytes, which
// every later reader may meet.
func (c *Reservation) Stores(size int64) {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.pool.largest = max(c.pool.largest, size)
}

// HoldForReading adds what it takes to answer a question about the store. Readers
// have one event in hand at a time, so that follows from the largest.
func (c *Reservation) HoldForReading() error {
	c.pool.mu.Lock()
	need := max(c.pool.size/readersAtOnce, Copies*c.pool.largest)
	c.pool.mu.Unlock()
	return c.hold(min(c.held+need, c.Most()), readerPatience)
}

func (c *Reservation) hold(n int64, patience time.Duration) error {
	if n > c.Most() {
		return fmt.Errorf("%w for the server's memory budget, which `serve --memory` sets", ErrTooLarge)
	}
	for deadline := time.Now().Add(patience); ; {
		freed := c.resize(baseReservation + n)
		if freed == nil {
			return nil
		}
		if !time.Now().Before(deadline) {
			return ErrBusy
		}
		select {
		case <-freed:
		case <-time.After(stallAfter / 10): // by then someone may have stalled
		}
	}
}

// resize returns nil if c now holds size. Otherwise it cuts off a peer that has
// stalled, if one has, and returns the channel on which to wait for memory.
func (c *Reservation) resize(size int64) <-chan struct{} {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	more := size - c.held
	if more > p.free {
		p.cutOffStalled(size)
		return p.freed
	}
	p.free, c.held = p.free-more, size
	if more < 0 {
		close(p.freed)
		p.freed = make(chan struct{})
	}
	return nil
}

// cutOffStalled fails the read or write of the largest reservation that has stalled,
// for the sake of one that wants the given size.
func (p *Pool) cutOffStalled(wanted int64) {
	var largest *Reservation
	now := time.Now()
	for c, wait := range p.awaiting {
		if wanted > c.held/4 {
			wait.stallsAt = wait.stallsAt.Add(wait.grace)
		}
		if now.After(wait.stallsAt) && (largest == nil || c.held > largest.held) {
			largest = c
		}
	}
	if largest != nil {
		_ = p.awaiting[largest].setDeadline(now.Add(-time.Second)) // an error means that the peer has gone already
		delete(p.awaiting, largest)
	}
}

// await moves bytes to or from the peer, during which the reservation may be taken back.
func (c *Reservation) await(
	move func([]byte) (int, error), bytes []byte, setDeadline func(time.Time) error,
) (int, error) {
	p, began := c.pool, time.Now()
	p.mu.Lock()
	p.awaiting[c] = peerWait{began.Add(stallAfter - c.waited), c.grace, setDeadline}
	p.mu.Unlock()

	n, err := move(bytes)

	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.awaiting, c)
	c.waited, c.moved = c.waited+time.Since(began), c.moved+n
	if c.moved >= stride {
		c.waited, c.moved, c.grace = 0, 0, min(c.grace+stallAfter, maxGrace)
	}
	return n, err
}
