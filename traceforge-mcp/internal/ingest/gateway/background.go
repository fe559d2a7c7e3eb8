package gateway

import (
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// A call that runs in the background is answered at once with a response that is only
// queued, and the program then polls. That is one model call, which is recorded when a
// poll finds it over. The polls themselves are recorded like any other request.

// holdIfPending keeps a call that goes on in the background, and reports whether it does.
// That must be done before the program has the response, since it may poll at once.
func (r *Recorder) holdIfPending(c *modelCall, t *tap) bool {
	held := *c
	held.receive(t)
	id := provider.Pending(held.Response)
	if id == "" {
		return false
	}
	held.Queued = jsontext.Value(held.Response)
	r.calls.pending.Store(id, &held)
	return true
}

// watchPoll returns what a request that is no model call is to be passed through, or nil
// if it is no poll.
func (r *Recorder) watchPoll(request *http.Request) func(http.RoundTripper) http.RoundTripper {
	id := provider.Polls(request)
	if _, isPending := r.calls.pending.Load(id); !isPending {
		return nil
	}
	t := &tap{call: provider.Call{API: provider.Responses}}
	t.over = func() {
		poll := provider.Exchange{Call: t.call}
		cut := poll.Receive(t.status, t.header, t.copied.String())
		if cut == nil && t.status == http.StatusOK && provider.Pending(poll.Response) == "" {
			r.finish(id, poll.Response)
		}
	}
	return t.through
}

// finish records a call that was pending with its last response, unless another poll has.
func (r *Recorder) finish(id, response string) {
	held, first := r.calls.pending.LoadAndDelete(id)
	if !first {
		return
	}
	c := held.(*modelCall)
	c.Response, c.Cut, c.Error = response, false, provider.Failure(response)
	c.draft.Duration = time.Since(c.draft.Time)
	switch {
	case c.Error != "":
		c.draft.Status = event.Error
	case gjson.Get(response, "status").Str == "cancelled":
		c.draft.Status = event.Cancelled
	default:
		c.draft.Status = event.OK
	}
	r.writes.Go(func() error {
		r.record(c)
		return nil
	})
}

// finishCalls waits for the calls that are being written, and records those that the
// program left in the background.
func (r *Recorder) finishCalls() {
	_ = r.writes.Wait() // each has reported its own failure
	for id, held := range r.calls.pending.Range {
		c := held.(*modelCall)
		c.draft.Status, c.draft.Duration = event.Incomplete, 0
		c.Error = "the program did not fetch the answer, which was being made in the background"
		r.calls.pending.Delete(id)
		r.record(c)
	}
}
