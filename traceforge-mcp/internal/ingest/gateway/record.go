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
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// Recorder records a command's model calls as one trace.
type Recorder struct {
	Store     *catalog.Store
	Providers provider.Environment
	Agent     string
	// Warn is told of whatever could not be recorded.
	Warn func(error)

	calls  modelCalls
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
	r.finishCalls()
	r.done.ExitCode = code

	end := r.draft(event.End)
	end.Outcome, end.Content.Metadata = event.Success, encode(r.done)
	if runErr != nil {
		end.Content.Metadata = `{"error":` + encode(runErr.Error()) + "}"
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

// Request passes a request on, and records it if it is a model call.
func (r *Recorder) Request(w http.ResponseWriter, request *Request) {
	if request.API != "" {
		r.modelCall(w, request)
		return
	}
	r.count(&r.done.Others)
	pass(w, request, r.watchPoll(request.HTTP))
}

func (r *Recorder) count(counters ...*int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, counter := range counters {
		*counter++
	}
}
