package query

import (
	"context"
	"slices"
	"sync"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// pagerMemory is how long a [Pager] keeps a reading that nobody asks for.
const pagerMemory = time.Minute

// Pager reads the pages of one store's runs. Of a large run that has to be read
// whole, it keeps the steps for the next page, but never their content: that is
// read and checked again for each page. Its zero value is ready, and it is safe
// for concurrent use.
type Pager struct {
	mu     sync.Mutex
	last   *Run
	forget *time.Timer
}

// ReadPart is like the function [ReadPart].
func (p *Pager) ReadPart(ctx context.Context, st *catalog.Store, id string, part int) (*Run, error) {
	s, err := st.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	if r := p.recall(s); r != nil {
		return r, r.readEnds()
	}
	r, err := readPart(ctx, st, s, part, partsOf(&s))
	if err == nil && r.events == nil && r.Parts == 1 && len(r.Faults) == 0 {
		p.remember(*r)
	}
	return r, err
}

// recall returns a copy of the last reading, if it is of just the same events.
func (p *Pager) recall(s catalog.Summary) *Run {
	p.mu.Lock()
	defer p.mu.Unlock()
	same := func(a, b ledger.Head) bool { return a.Hash == b.Hash && a.Hash != "" }
	if p.last == nil || !slices.EqualFunc(p.last.Traces, s.Traces, same) {
		return nil
	}
	p.forget.Reset(pagerMemory)
	r := *p.last
	r.faulty = map[eventKey]bool{}
	return &r
}

func (p *Pager) remember(r Run) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = &r
	if p.forget != nil {
		p.forget.Stop()
	}
	p.forget = time.AfterFunc(pagerMemory, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.last = nil
	})
}
