package tools

import (
	"maps"
	"sync"
	"time"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/fit"
)

// keepRecent is how long a fetch stays in memory for the pages that follow it.
const keepRecent = 5 * time.Minute

// recent holds the server's latest fetch. The API serves a trace, or a search's
// worth of traces, only whole, so each page of a long answer would otherwise cost
// as much as the first. A cursor still works once the fetch is gone.
type recent struct {
	mu       sync.Mutex
	question string
	fetched  any
	notes    []string
	expiry   *time.Timer
}

// fetchOnce returns what fetch returns, and adds its notes to the call's. A call
// with a cursor may get the result of an earlier page's fetch, which callers must
// therefore leave unchanged. A call without one always gets a fresh result.
func fetchOnce[T any](c *call, fetch func() (T, []string, error)) (T, error) {
	args := maps.Clone(c.args)
	delete(args, "limit")
	question := c.tool + string(fit.JSON(args))

	kept, notes := c.recent.get(question)
	fetched, ok := kept.(T)
	if !ok || c.position == nil {
		var err error
		if fetched, notes, err = fetch(); err != nil {
			return fetched, err
		}
		c.recent.put(question, fetched, notes)
	}
	c.notes = append(c.notes, notes...)
	return fetched, nil
}

func (r *recent) get(question string) (fetched any, notes []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.question != question {
		return nil, nil
	}
	return r.fetched, r.notes
}

func (r *recent) put(question string, fetched any, notes []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.question, r.fetched, r.notes = question, fetched, notes
	if r.expiry != nil {
		r.expiry.Stop()
	}
	if fetched != nil {
		r.expiry = time.AfterFunc(keepRecent, func() { r.put("", nil, nil) })
	}
}
