package gateway

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Recorder records a command's model calls as one trace.
type Recorder struct {
	Store     *catalog.Store
	Providers Providers
	Agent     string
	// Warn is told of whatever could not be recorded.
	Warn func(error)

	writes errgroup.Group
	mu     sync.Mutex
	done   Recording
}

// Recording says what became of a command.
type Recording struct {
	TraceID  string `json:"-"`
	ExitCode int    `json:"exit_code"`
	// Calls counts the model calls that were recorded, and Failed those of them
	// that failed.
	Calls  int `json:"-"`
	Failed int `json:"-"`
	// Lost counts the model calls that were passed on but could not be recorded
	// whole, and Others the requests that were no model calls.
	Lost   int `json:"calls_not_recorded,omitzero"`
	Others int `json:"other_requests,omitzero"`
}

// maxWrites is how many calls may wait for the disk before they slow the command.
const maxWrites = 64

// Run runs cmd and records it. An error means that cmd did not run: it is not
// started unless the store takes a write. After that, a call that cannot be
// recorded still reaches cmd, which has paid for it.
func (r *Recorder) Run(cmd *exec.Cmd) (Recording, error) {
	if cmd.Err != nil {
		return Recording{}, cmd.Err
	}
	r.done.TraceID = uuid.NewString()
	r.writes.SetLimit(maxWrites)

	start := r.draft(event.Start)
	start.Content.Dir, _ = os.Getwd()
	start.Content.Metadata = r.Providers.WithoutKeys(nil).Replace(encode(struct {
		Command []string `json:"command"`
	}{cmd.Args}))
	if _, err := r.Store.Append(start); err != nil {
		return Recording{}, fmt.Errorf("the command was not started, because it could not be recorded: %w", err)
	}

	code, runErr := Serve(cmd, r.Providers, r)
	_ = r.writes.Wait() // each has reported its own failure
	r.done.ExitCode = code

	end := r.draft(event.End)
	end.Outcome, end.Content.Metadata = event.Success, encode(r.done)
	if runErr != nil {
		end.Content.Metadata = object("error", encode(runErr.Error())).String()
	}
	if runErr != nil || code != 0 {
		end.Outcome = event.Failure
	}
	if _, err := r.Store.Append(end); err != nil {
		r.Warn(fmt.Errorf("the end of the run was not recorded: %w", err))
	}
	return r.done, runErr
}

func (r *Recorder) draft(kind event.Kind) event.Draft {
	return event.Draft{Event: event.Event{TraceID: r.done.TraceID, Kind: kind, Channel: event.Gateway, Agent: r.Agent, Time: time.Now()}}
}

// Link sends the tool calls of MCP proxies into the command's trace.
func (r *Recorder) Link() Link {
	return Link{Home: r.Store.Dir(), TraceID: r.done.TraceID, Agent: r.Agent}
}

// Request passes a request on. A model call is recorded once it is over, so
// that the command waits for the provider alone.
func (r *Recorder) Request(w http.ResponseWriter, request *Request) {
	if request.API == "" {
		r.count(&r.done.Others)
		Pass(w, request)
		return
	}
	d, t := r.draft(event.ModelCall), new(tap)
	defer func() { // also when pass panics to drop the connection
		d.Duration, t.abandoned = time.Since(d.Time), request.HTTP.Context().Err() != nil
		r.writes.Go(func() error {
			r.record(d, request, t)
			return nil
		})
	}()
	pass(w, request, t)
}

func (r *Recorder) record(d event.Draft, request *Request, t *tap) {
	x, status := t.exchange(request)
	d.Status, d.Provider, d.Content = status, request.Provider.Company(), x.content()
	if status == event.OK { // the program may have made its next call before the handler ended
		d.Duration = t.heard.Sub(d.Time)
	}
	keys := r.Providers.WithoutKeys(request.HTTP.Header)
	for _, field := range d.Content.Fields() {
		if clean := keys.Replace(*field); clean != *field {
			*field = clean
			d.Redactions++
		}
	}
	run.Label(&d)

	switch _, err := r.Store.Append(d); {
	case err != nil:
		r.Warn(fmt.Errorf("a model call was not recorded: %w", err))
		r.count(&r.done.Lost)
	case x.Missing != "":
		r.Warn(fmt.Errorf("of a model call, %s", x.Missing))
		r.count(&r.done.Lost)
	case status.Failed():
		r.count(&r.done.Calls, &r.done.Failed)
	default:
		r.count(&r.done.Calls)
	}
}

func (r *Recorder) count(counters ...*int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, counter := range counters {
		*counter++
	}
}
