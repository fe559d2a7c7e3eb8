package replay

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile/standin"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/sandbox"
)

// Player runs programs in a sandbox, and answers them from a record.
type Player struct {
	Providers provider.Environment
	Ignore    compare.Ignore
	// Redact rewrites a request as was done to the record, before the two are compared.
	Redact  func(string) string
	Sandbox sandbox.Policy
	// PassOthers lets the requests to a provider that are no model calls reach it.
	PassOthers bool

	// Lenient answers a model call that the record lacks as the nearest one that has
	// not been made, which keeps a changed program on its recorded path.
	Lenient bool
	// Live, if set, answers such a call instead, and that is no departure. Its error is one.
	Live func(context.Context, Asked) (provider.Exchange, error)
	// RecordFirst answers from the record even a request that the sandbox would let through.
	RecordFirst bool
}

// Run runs cmd to its end, and answers it from r. It prints and stores nothing, and
// any number of calls may run at once. An error means that there is no verdict.
func (p Player) Run(ctx context.Context, r *Recording, cmd *exec.Cmd) (*Playback, error) {
	box, err := sandbox.New(ctx, p.Sandbox)
	if err != nil {
		return nil, err
	}
	input, err := r.writeInput()
	if err != nil {
		return nil, fmt.Errorf("write the program's input: %w", err)
	}
	defer os.Remove(input)
	environ := append(cmd.Environ(), inputVariable+"="+input)
	s := p.newSession(r, box, environ)
	var recorded []provider.Call
	for _, x := range r.Exchanges() {
		recorded = append(recorded, x.Call)
	}
	g, err := gateway.Listen(p.Providers, recorded, s)
	if err != nil {
		return nil, err
	}
	var result *sandbox.Result
	if cmd.Env, err = g.Environ(slices.Concat(environ, s.standInCredentials(environ))); err == nil {
		result, err = box.Run(ctx, cmd, g.Address())
	}
	g.Close()
	if err != nil {
		return nil, err
	}
	return s.finish(result), nil
}

// WithoutSecrets returns text without what the store redacts, and without the credentials
// in this process's environment.
func (p Player) WithoutSecrets(text string) string {
	return p.Redact(gateway.NewSecrets(os.Environ()).Remove(text))
}

// session is one replay while it lasts. It is the gateway's handler.
type session struct {
	Player
	recording *Recording
	box       *sandbox.Box
	upstream  *gateway.Upstream
	secrets   *gateway.Secrets
	standIns  *standin.Set
	dates     *datedPrompts
	unchanged func() *unchanged
	// recordedHosts holds each HOST:PORT for which the record has answers.
	recordedHosts map[string]bool
	secretFields  map[string]bool

	mu       sync.Mutex
	models   script[*Call]
	tools    script[*ToolCall]
	requests script[*Request]
	done     Playback
	// refused counts the departures by their unlessOwn.
	refused map[string]int
	// own holds the addresses of the program's own servers, and stopped those that the gateway refused.
	own, stopped map[string]bool
	// stops counts the gateway's refusals. stopsBefore holds how many there had been,
	// with the sandbox's, when the model first asked for each use of a tool.
	stops       int
	stopsBefore map[string]int
}

func (p Player) newSession(r *Recording, box *sandbox.Box, environ []string) *session {
	s := &session{
		Player: p, recording: r, box: box,
		upstream: gateway.NewUpstream(gateway.Getenv(environ)), secrets: gateway.NewSecrets(environ),
		recordedHosts: r.hosts(), secretFields: secretFields(r.Requests),
		done:    Playback{Asked: map[*Call]Asked{}, Served: new(Recording)},
		refused: map[string]int{}, own: map[string]bool{}, stopped: map[string]bool{}, stopsBefore: map[string]int{},
	}
	s.Ignore = p.Ignore.And(r.Ignore)
	s.standIns, s.dates = standin.NewSet(r.StandIns), newDatedPrompts(r, time.Now())
	s.Redact = func(text string) string { return s.standIns.Hide(p.Redact(text)) }
	for i, call := range r.Calls {
		s.models.add(fmt.Sprintf("model call %d", i+1), call,
			func() string { return s.recordedForm(call) }, func() *likeness { return likenessOf(call.Model.Messages) })
	}
	for i, tool := range r.Tools {
		s.tools.add(fmt.Sprintf("tool call %d (%s)", i+1, tool.Tool), tool,
			func() string { return s.toolForm(tool.ToolCall) }, func() *likeness { return toolLikeness(tool.ToolCall) })
	}
	for i, request := range r.Requests {
		s.requests.add(fmt.Sprintf("request %d (%s)", i+1, request), request,
			func() string { return s.requestForm(request.HTTP) }, func() *likeness { return requestLikeness(request.HTTP) })
	}
	s.unchanged = sync.OnceValue(s.newUnchanged)
	go s.unchanged() // while the program starts
	return s
}

// standInCredentials returns a made-up key for a program that signs its requests to AWS.
// It could not fetch a real one from inside the sandbox, and the record needs none.
func (s *session) standInCredentials(environ []string) []string {
	callsAWS := slices.ContainsFunc(slices.Collect(maps.Keys(s.recordedHosts)), func(address string) bool {
		host, _, _ := net.SplitHostPort(address)
		return strings.HasSuffix(host, ".amazonaws.com")
	})
	needsReal := s.Sandbox.Unsealed || len(s.Sandbox.Allow) > 0 || s.PassOthers
	if !callsAWS || needsReal || gateway.Getenv(environ)("AWS_ACCESS_KEY_ID") != "" {
		return nil
	}
	return []string{"AWS_ACCESS_KEY_ID=replay", "AWS_SECRET_ACCESS_KEY=replay"}
}

// clean returns a text of the program's as it would have been recorded.
func (s *session) clean(text string) string { return s.Redact(s.secrets.Remove(text)) }

// maxDepartures is how many refused requests are described.
const maxDepartures = 10

// depart notes a request that is refused, and returns what to tell the program.
func (s *session) depart(d Departure) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refused[d.unlessOwn]++
	if s.refused[d.unlessOwn] <= maxDepartures {
		s.done.Departures = append(s.done.Departures, d)
	}
	if len(d.Changes) > 0 {
		return fmt.Sprintf("%s (%s)", d, d.Changes[0])
	}
	return d.String()
}

func (s *session) finish(result *sandbox.Result) *Playback {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.done
	p.Result = *result
	p.Fails = gateway.Outcome(p.ExitCode) == event.Failure && gateway.Outcome(s.recording.ExitCode) != event.Failure
	for _, address := range slices.Sorted(maps.Keys(s.stopped)) {
		if stopped := (sandbox.Stopped{Address: address}); !s.own[address] && !slices.Contains(p.Stopped, stopped) {
			p.Stopped = append(p.Stopped, stopped)
		}
	}

	for address, count := range s.refused {
		if !s.own[address] {
			p.Refused += count
		}
	}
	p.Departures = slices.DeleteFunc(p.Departures, func(d Departure) bool { return s.own[d.unlessOwn] })
	p.Departures = p.Departures[:min(len(p.Departures), maxDepartures)]

	for _, e := range s.models.left() {
		p.Unasked = append(p.Unasked, Missed{e.name, e.recorded})
	}
	for _, e := range s.tools.left() {
		if !e.recorded.Task {
			p.Unasked = append(p.Unasked, Missed{Name: e.name})
		}
	}
	// A program may do without a request that only reads, unless the replay would then compare nothing.
	comparesMore := len(s.recording.Calls)+len(s.recording.Tools)+p.Requests > 0
	for _, e := range s.requests.left() {
		switch x := e.recorded; {
		case x.Optional || x.Status == 0 || s.own[x.address()]:
		case x.Reads() && comparesMore:
			p.Unread = append(p.Unread, e.name)
		default:
			p.Unasked = append(p.Unasked, Missed{Name: e.name})
		}
	}
	return p
}
