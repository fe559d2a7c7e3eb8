// Package ask sends a question to its provider, and tries again where that may help: after
// a passing failure, and without a setting that the model refuses.
package ask

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
)

// How hard a request is tried.
const (
	requestTimeout = 10 * time.Minute
	failureTries   = 3
	throttledTries = 8
	longestWait    = 5 * time.Minute // past which a Retry-After is not waited out
	// grace is how long an answer that is on its way, and so paid for, is waited for
	// after an interruption.
	grace = 2 * time.Second
)

// Answer is what a provider said, less any key that it quoted.
type Answer struct {
	// API is the one by which it was asked in the end.
	API  provider.API `json:"api"`
	Body string       `json:"body"`
	// Nanos is how long it took.
	Nanos int64 `json:"took_ns"`
	// Adapted says what had to be changed for the model to take the question.
	Adapted []string `json:"adapted,omitempty"`
	// OwnLimit is [rebuild.Question.OwnLimit] of the question as it was sent.
	OwnLimit bool `json:"own_limit,omitzero"`
}

// Read returns the model's reply, as [provider.Read] does.
func (a Answer) Read() (provider.Reply, error) {
	if !a.API.Known() {
		return provider.Reply{}, errors.New("its API is not known")
	}
	return provider.Read(a.API, a.Body)
}

// ErrOutage marks a failure that is not the fault of the one request.
var ErrOutage = errors.New("no answer")

// Client asks providers, from many goroutines at once. When one says to slow down, all
// requests to it wait. What a model has refused once is not sent to it again.
type Client struct {
	// FirstWait is the pause before a request is tried for the second time.
	FirstWait time.Duration

	mu     sync.Mutex
	quiet  map[string]time.Time // by host, until when
	learnt map[model][]rebuild.Adaptation
}

// model is a model at a host.
type model struct{ host, name string }

// refusal is a provider's verdict on one request.
type refusal struct {
	host, body, reason string
}

func (r *refusal) Error() string { return r.host + " refused the request: " + r.reason }

// Ask returns a whole answer to q with status 200. It starts no request once ctx has
// ended, and abandons one a moment after interrupted has.
func (c *Client) Ask(ctx, interrupted context.Context, q rebuild.Question) (Answer, error) {
	m := model{q.Host(), q.Model()}
	var adapted []string
	adapt := func(a rebuild.Adaptation) (changed bool) {
		if slices.Contains(adapted, a.What) {
			return false
		}
		q, changed = a.Apply(q)
		if changed {
			adapted = append(adapted, a.What)
		}
		return changed
	}
	for _, a := range c.adaptations(m) {
		adapt(a)
	}
	var found []rebuild.Adaptation
	for {
		answer, err := c.askWithRetries(ctx, interrupted, q)
		if err == nil {
			c.learn(m, found)
			answer.Adapted = adapted
			return answer, nil
		}
		refused, isRefusal := errors.AsType[*refusal](err)
		if !isRefusal {
			return Answer{}, err
		}
		a, known := q.Adapt(refused.body)
		if !known || !adapt(a) {
			return Answer{}, err
		}
		found = append(found, a)
	}
}

func (c *Client) adaptations(m model) []rebuild.Adaptation {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.learnt[m])
}

// learn remembers the adaptations that have led a model to answer.
func (c *Client) learn(m model, found []rebuild.Adaptation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.learnt == nil {
		c.learnt = map[model][]rebuild.Adaptation{}
	}
	for _, a := range found {
		if !slices.ContainsFunc(c.learnt[m], func(other rebuild.Adaptation) bool { return other.What == a.What }) {
			c.learnt[m] = append(c.learnt[m], a)
		}
	}
}

// askWithRetries sends q until it is answered or refused, or has failed too often.
func (c *Client) askWithRetries(ctx, interrupted context.Context, q rebuild.Question) (Answer, error) {
	for try, wait := 1, time.Duration(0); ; try++ {
		if err := c.wait(ctx, q.Host(), wait); err != nil {
			return Answer{}, err
		}
		request, err := newRequest(q)
		if err != nil {
			return Answer{}, fmt.Errorf("%w: %w", ErrOutage, err)
		}
		start := time.Now()
		body, response, err := send(interrupted, request) //nolint:bodyclose // send has
		body = q.WithoutKeys(body)
		if err == nil && response.StatusCode == http.StatusOK {
			return Answer{API: q.API(), Body: body, Nanos: time.Since(start).Nanoseconds(), OwnLimit: q.OwnLimit()}, nil
		}

		again, _ := retryablehttp.DefaultRetryPolicy(ctx, response, err)
		wait = retryablehttp.DefaultBackoff(c.FirstWait, time.Minute, try-1, response)
		tries, status := failureTries, 0
		if err == nil {
			status = response.StatusCode
			err = errors.New(text.Join(": ", fmt.Sprintf("HTTP %d", status), cmp.Or(provider.Failure(body), body)))
		}
		isThrottled := status == http.StatusTooManyRequests && gjson.Get(body, "error.code").Str != "insufficient_quota"
		if isThrottled && wait <= longestWait {
			tries = throttledTries
			c.pause(q.Host(), wait)
		}
		if again && try < tries && wait <= longestWait {
			continue
		}
		reason := text.Shorten(q.WithoutKeys(strings.Join(strings.Fields(err.Error()), " ")), 300)
		if isRefusal(status, body) {
			return Answer{}, &refusal{q.Host(), body, reason}
		}
		return Answer{}, fmt.Errorf("%w from %s: %s", ErrOutage, q.Host(), reason)
	}
}

// isRefusal reports whether a response finds fault with the request itself.
func isRefusal(status int, body string) bool {
	switch status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	case http.StatusNotFound: // of a model that has another API, or of an item in the history
		parameter := gjson.Get(body, "error.param").Str
		return parameter == "input" || strings.Contains(provider.Failure(body), "v1/responses")
	}
	return false
}

// pause makes every request to a host wait.
func (c *Client) pause(host string, wait time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.quiet == nil {
		c.quiet = map[string]time.Time{}
	}
	if until := time.Now().Add(wait); until.After(c.quiet[host]) {
		c.quiet[host] = until
	}
}

// wait waits for at least d, and until a host may be asked again.
func (c *Client) wait(ctx context.Context, host string, d time.Duration) error {
	for ; ctx.Err() == nil; d = 0 {
		c.mu.Lock()
		d = max(d, time.Until(c.quiet[host]))
		c.mu.Unlock()
		if d <= 0 {
			return nil
		}
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func newRequest(q rebuild.Question) (*http.Request, error) {
	request, err := http.NewRequest(http.MethodPost, q.Endpoint(), strings.NewReader(q.Body()))
	if err != nil {
		return nil, errors.Unwrap(err) // without the address, which may hold a key
	}
	request.Header = q.Header()
	request.Header.Set("Content-Type", "application/json")
	return request, q.Authorize(request)
}

// web reaches the providers, through a web proxy if the environment names one. It follows
// no redirect, which would take the key elsewhere.
var web = sync.OnceValue(func() *http.Client {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConnsPerHost = t.MaxIdleConns
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: t, CheckRedirect: stay}
})

func send(interrupted context.Context, request *http.Request) (string, *http.Response, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(interrupted), requestTimeout)
	defer cancel()
	defer context.AfterFunc(interrupted, func() { time.AfterFunc(grace, cancel) })()

	response, err := web().Do(request.WithContext(ctx))
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return "", nil, failed.Err
	}
	defer response.Body.Close()
	read, err := io.ReadAll(io.LimitReader(response.Body, provider.MaxBody))
	return string(read), response, err
}
