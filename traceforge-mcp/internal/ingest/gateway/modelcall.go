package gateway

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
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
	if c.API == provider.Responses && gjson.Get(c.Request, "background").Bool() {
		t.whole = func() { r.holdIfPending(c, t) }
	}
	defer func() { // also when Pass panics to drop the connection
		t.ended, t.abandoned = time.Now(), request.HTTP.Context().Err() != nil
		if t.held {
			return
		}
		r.writes.Go(func() error {
			c.receive(t)
			if id := provider.Pending(c.Response); id != "" { // its stream broke off
				r.hold(id, c)
			} else {
				r.record(c)
			}
			return nil
		})
	}()
	Pass(w, request, t.through(r.upstream))
}

// holdIfPending keeps a call that goes on in the background until a poll finds it over. That
// must be done before the program has the response, since it may poll at once.
func (r *Recorder) holdIfPending(c *modelCall, t *tap) {
	if id := provider.Pending(t.copied.String()); id != "" {
		t.held = true
		c.receive(t)
		r.hold(id, c)
	}
}

func (r *Recorder) hold(id string, c *modelCall) {
	c.Queued = jsontext.Value(c.Response)
	r.calls.pending.Store(id, c)
}

// watchPoll returns what a request that is no model call is to be passed through. If the
// request finds that a call in the background is over, that call is recorded.
func (r *Recorder) watchPoll(request *http.Request) func(http.RoundTripper) http.RoundTripper {
	id := provider.Polls(request)
	if _, isPending := r.calls.pending.Load(id); !isPending {
		return nil
	}
	t := &tap{call: provider.Call{API: provider.Responses}}
	t.whole = func() {
		var poll provider.Exchange
		poll.Call = t.call
		if poll.Receive(t.status, t.header, t.copied.String()) != nil || t.status != http.StatusOK || provider.Pending(poll.Response) != "" {
			return
		}
		held, first := r.calls.pending.LoadAndDelete(id)
		if !first {
			return
		}
		c := held.(*modelCall)
		c.Response, c.Cut, c.Error = poll.Response, false, provider.Failure(poll.Response)
		c.draft.Status, c.draft.Duration = event.OK, time.Since(c.draft.Time)
		if c.Error != "" {
			c.draft.Status = event.Error
		} else if gjson.Get(c.Response, "status").Str == "cancelled" {
			c.draft.Status = event.Cancelled
		}
		r.writes.Go(func() error {
			r.record(c)
			return nil
		})
	}
	return t.through
}

// finishCalls waits for the calls that are being written, and records those that the
// program left in the background.
func (r *Recorder) finishCalls() {
	_ = r.writes.Wait() // each has reported its own failure
	for id, held := range r.calls.pending.Range {
		c := held.(*modelCall)
		c.draft.Status, c.Error = event.Incomplete, "the program did not fetch the answer, which was being made in the background"
		r.calls.pending.Delete(id)
		r.record(c)
	}
}

func (r *Recorder) record(c *modelCall) {
	const room = event.MaxContent - 8<<20 // escapes and markers add to the bodies
	if len(c.Request)+len(c.Response) > room {
		c.Response, c.Missing = "", fmt.Sprintf("the response was not recorded: a call may have %d MiB in all", room>>20)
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
		c.Status, c.Cut, c.Missing = t.status, !ended, fmt.Sprintf("the response was not recorded: it is over %d MiB", maxCopy>>20)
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

// maxCopy bounds the copy of a response. A stream takes some 250 bytes a token.
const maxCopy = 128 << 20

// tap sends a model call, and copies its response as that is read.
type tap struct {
	call         provider.Call
	refusesUsage *sync.Map
	// whole, if set, is called when the whole response has come, before its end is handed on.
	whole func()

	next   http.RoundTripper
	body   io.ReadCloser
	filter *provider.UsageFilter
	status int
	header http.Header

	copied   bytes.Buffer
	tooLarge bool
	// err is [io.EOF] if the whole response came.
	err error
	// heard is when the provider was last heard from, and ended when the handler ended.
	heard, ended time.Time
	// abandoned says that the program had left by then, and held that the call goes on.
	abandoned, held bool
}

// through returns t as a transport that sends by next.
func (t *tap) through(next http.RoundTripper) http.RoundTripper {
	t.next = next
	return t
}

func (t *tap) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Del("Accept-Encoding") // so that the transport asks for one that it undoes
	response, askedForUsage, err := t.send(request)
	if err != nil {
		t.err = err
		return nil, err
	}
	t.body, t.status, t.header = response.Body, response.StatusCode, response.Header.Clone()
	response.Body = t
	if askedForUsage && strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		t.filter = provider.NewUsageFilter(t)
		response.Body = struct {
			io.Reader
			io.Closer
		}{t.filter, t}
	}
	if t.filter != nil || t.whole != nil { // so that the program learns of the end from the gateway
		response.ContentLength = -1
		response.Header.Del("Content-Length")
	}
	return response, nil
}

// send asks for a stream's usage too, where the program did not. If the server refuses
// that, the request is sent again as the program made it.
func (t *tap) send(request *http.Request) (response *http.Response, askedForUsage bool, err error) {
	body := t.call.AskingForUsage()
	isSigned := strings.HasPrefix(request.Header.Get("Authorization"), "AWS4-")
	if body == "" || isSigned || t.refused() {
		response, err = t.next.RoundTrip(request)
		return response, false, err
	}
	asking := request.Clone(request.Context())
	asking.Header.Del("Content-Encoding")
	asking.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(body)), nil }
	asking.Body, _ = asking.GetBody()
	asking.ContentLength, asking.TransferEncoding = int64(len(body)), nil
	response, err = t.next.RoundTrip(asking)
	if err != nil || !mayRefuseUsage(response.StatusCode) {
		return response, true, err
	}
	response.Body.Close()
	response, err = t.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusOK {
		t.refusesUsage.Store(t.call.Host, true)
	}
	return response, false, err
}

func (t *tap) refused() bool {
	_, found := t.refusesUsage.Load(t.call.Host)
	return found
}

// mayRefuseUsage reports whether a status is one that a server gives to a member it does not know.
func mayRefuseUsage(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusUnprocessableEntity
}

func (t *tap) Read(p []byte) (int, error) {
	if t.err != nil {
		return 0, t.err
	}
	n, err := t.body.Read(p)
	if n > 0 {
		t.heard = time.Now()
	}
	t.tooLarge = t.tooLarge || t.copied.Len()+n > maxCopy
	if !t.tooLarge {
		t.copied.Write(p[:n])
	}
	t.err = err
	if errors.Is(err, io.EOF) && t.whole != nil {
		t.whole()
	}
	return n, err
}

func (t *tap) Close() error { return t.body.Close() }
