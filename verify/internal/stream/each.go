package stream

import (
	"cmp"
	"sync"

	"agent-evidence.example/mcp.git/verify/internal/canon"
)

const (
	// A batch is large enough to be worth a goroutine, and small enough to stay
	// in a processor's cache.
	batchBytes = 256 << 10
	batchItems = 1024
	// inFlight bounds both the goroutines and the memory.
	inFlight = 6
)

// Each reads the current member's value, which must be an array or an object,
// an item at a time. It calls work on several items at once, and then collect
// on each result, in order and from the caller's goroutine.
//
// No call to either is still running when Each returns.
func Each[T any](s *Reader, work func(Item) T, collect func(T)) error {
	p := pipeline[T]{work: work, collect: collect}
	readErr := p.read(s)
	// An error in a batch lies earlier in the text than one in reading.
	return cmp.Or(p.drain(), readErr)
}

// A pipeline is a ring of batches: one being filled, the others at work.
type pipeline[T any] struct {
	work    func(Item) T
	collect func(T)
	ring    [inFlight]batch[T]
	filling int
	err     error // the first from any batch
}

func (p *pipeline[T]) read(s *Reader) error {
	opening, err := s.dec.ReadToken()
	if err != nil {
		return s.explain(err)
	}
	named := opening.Kind() == '{'
	for kind := s.peek(); kind != '}' && kind != ']' && p.err == nil; kind = s.peek() {
		var name string
		if named {
			item, err := s.Value()
			if err != nil {
				return err
			}
			name = canon.Value(item.Canonical).Text()
		}
		raw, offset, err := s.raw()
		if err != nil {
			return err
		}
		if len(raw)+len(name) <= batchBytes {
			p.add(name, raw, offset)
			continue
		}
		// A large item is taken alone and in place, so that memory holds one.
		if err := p.drain(); err != nil {
			return err
		}
		item, err := format(&s.formatter, raw, offset)
		if err != nil {
			return err
		}
		item.Name = name
		p.collect(p.work(item))
	}
	if _, err := s.dec.ReadToken(); err != nil {
		return s.explain(err)
	}
	return nil
}

func (p *pipeline[T]) add(name string, raw []byte, offset int64) {
	b := &p.ring[p.filling]
	b.text = append(b.text, raw...)
	b.items = append(b.items, pending{name: name, end: len(b.text), offset: offset})
	b.size += len(name) + len(raw)
	if b.size >= batchBytes || len(b.items) == batchItems {
		p.advance()
	}
}

// advance sets the batch being filled to work, and collects the oldest one to
// take its place.
func (p *pipeline[T]) advance() {
	if b := &p.ring[p.filling]; len(b.items) > 0 {
		b.running.Go(func() { b.run(p.work) })
	}
	p.filling = (p.filling + 1) % inFlight
	b := &p.ring[p.filling]
	b.running.Wait()
	if p.err = cmp.Or(p.err, b.err); p.err == nil {
		for _, result := range b.results {
			p.collect(result)
		}
	}
	b.text, b.items, b.results, b.size = b.text[:0], b.items[:0], b.results[:0], 0
}

func (p *pipeline[T]) drain() error {
	for range inFlight {
		p.advance()
	}
	return p.err
}

type batch[T any] struct {
	text  []byte // the items' values, end to end
	items []pending
	size  int // of the values and their names

	running   sync.WaitGroup
	formatter canon.Formatter
	results   []T
	err       error
}

type pending struct {
	name   string
	end    int   // in batch.text
	offset int64 // in the input
}

func (b *batch[T]) run(work func(Item) T) {
	start := 0
	for _, p := range b.items {
		item, err := format(&b.formatter, b.text[start:p.end], p.offset)
		if err != nil {
			b.err = err
			return
		}
		item.Name, start = p.name, p.end
		b.results = append(b.results, work(item))
	}
}
