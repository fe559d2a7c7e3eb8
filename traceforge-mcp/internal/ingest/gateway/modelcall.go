package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// modelCalls is what a [Recorder] remembers from one model call to the next.
type modelCalls struct {
	// refusesUsage holds the hosts that refused a request for a stream's usage.
	refusesUsage sync.Map
	// pending holds, by its response's id, each *modelCall that goes on in the background.
	pending sync.Map
}

// modelCall is a call that is being recorded.
type modelCall struct {
	provider.Exchange
	draft event.Draft
}

// modelCall passes on a call of a model. It is recorded once it is over, so that the
// command waits for the provider alone.
func (r *Recorder) modelCall(w http.ResponseWriter, request *Request) {
	c := &modelCall{draft: r.draft(event.ModelCall)}
	c.Call = request.Call
	if request.Unread != nil {
		c.Missing = "the request was not recorded: " + request.Unread.Error()
	}
	t := &tap{call: request.Call, refusesUsage: &r.calls.refusesUsage}
	held := false
	if c.InBackground() {
		t.over = func() { held = r.holdIfPending(c, t) }
	}
	defer func() { // also when Pass panics to drop the connection
		if held {
			return
		}
		t.ended, t.abandoned = time.Now(), request.HTTP.Context().Err() != nil
		r.writes.Go(func() error {
			c.receive(t)
			r.record(c)
			return nil
		})
	}()
	Pass(w, request, t.through(r.upstream))
}

func (r *Recorder) record(c *modelCall) {
	if len(c.Request)+len(c.Response) > maxBodies {
		c.Response, c.Missing = "", fmt.Sprintf("the response was not recorded: a call may have %d MiB in all", maxBodies>>20)
	}
	d := c.draft
	d.Provider, d.Content = c.Company(), c.Content()
	if !gjson.Get(c.Response, "model").Exists() && !gjson.Get(c.Response, "modelVersion").Exists() {
		d.Model = text.Clip(r.secrets.Remove(c.Model()), event.MaxName)
	}
	for _, field := range d.Content.Fields() {
		if clean := r.secrets.Remove(*field); clean != *field {
			*field = clean
			d.Redactions++
		}
	}
	run.Label(&d)

	switch _, err := r.Store.Append(d); {
	case err != nil:
		r.Warn(fmt.Errorf("a model call was not recorded: %w", err))
		r.count(&r.done.Lost)
	case c.Missing != "":
		r.Warn(fmt.Errorf("of a model call, %s", c.Missing))
		r.count(&r.done.Lost)
	case d.Status.Failed():
		r.count(&r.done.Calls, &r.done.Failed)
	default:
		r.count(&r.done.Calls)
	}
}

// receive takes in what a tap saw, and judges it.
func (c *modelCall) receive(t *tap) {
	ended := t.status != 0 && errors.Is(t.err, io.EOF)
	var cut error
	if t.tooLarge {
		c.Status, c.Cut = t.status, !ended
		c.Missing = fmt.Sprintf("the response was not recorded: it is over %d MiB", maxCopy>>20)
	} else {
		cut = c.Receive(t.status, t.header, t.copied.String())
	}
	c.UsageHidden = t.filter != nil && t.filter.Hidden
	failure := provider.Failure(c.Response)

	c.draft.Status, c.draft.Duration = event.Error, t.ended.Sub(c.draft.Time)
	switch {
	case t.status >= http.StatusMultipleChoices:
		c.Cut, c.Error = false, text.Join(": ", fmt.Sprintf("HTTP %d", t.status), cmp.Or(failure, text.Brief(c.Response, 200)))
	case failure != "":
		c.Error = failure
	case !c.Cut:
		// The program may have made its next call before the handler ended.
		c.draft.Status, c.draft.Duration = event.OK, t.heard.Sub(c.draft.Time)
	case ended:
		c.Error = cut.Error()
	case t.abandoned || t.err == nil:
		c.draft.Status, c.Error = event.Cancelled, "the program did not wait for the whole answer"
	case t.status == 0:
		c.Error = fmt.Sprintf("%s could not be reached: %v", c.Host, t.err)
		refusal := provider.Refusal(http.StatusBadGateway, c.Error)
		c.Status, c.Cut, c.Response = refusal.Status, false, refusal.Response
	default:
		c.Dropped, c.Error = true, "the connection was lost before the answer was whole: "+t.err.Error()
	}
}
