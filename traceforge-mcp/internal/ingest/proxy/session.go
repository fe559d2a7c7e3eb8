package proxy

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/samecall"
)

// session turns the messages of one run into events. Its trace starts with the
// first of them, so a server that is never called leaves none.
type session struct {
	*Proxy
	traceID string

	mu              sync.Mutex
	started, closed bool
	client, server  jsontext.Value       // as they introduce themselves
	open            map[string][]request // by idKey, oldest first
	working         map[string]bool      // the tasks that were last seen at work
}

// request is one from the client whose answer is of interest. The server's own
// requests have ids of their own, and are not tracked.
type request struct {
	method    string
	call      event.Event // the Request, for a tool call
	task      string      // the parameters of a request about a task
	arguments string
	cancelled bool
}

const (
	callTool   = "tools/call"
	clientInfo = "io.modelcontextprotocol/clientInfo"
	serverInfo = "io.modelcontextprotocol/serverInfo"
)

func newSession(p *Proxy) *session {
	s := &session{Proxy: p, traceID: uuid.NewString(), open: map[string][]request{}, working: map[string]bool{}}
	if p.Link != nil {
		s.traceID, s.started = p.Link.TraceID, true
	}
	return s
}

// fromClient records what a line asks for. If the line must not be forwarded,
// it returns the answer that the client gets instead.
func (s *session) fromClient(line []byte) (answer []byte, forward bool) {
	messages, batch, err := parseLine(line)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, false
	}
	if err != nil {
		// The server may be less strict, and run it: Python's parser takes NaN.
		if bytes.Contains(line, []byte(callTool)) {
			return nil, s.note("unreadable call", event.Content{Input: string(line)}) || s.BestEffort
		}
		return nil, true
	}
	for i := range messages {
		err := s.ask(&messages[i])
		if err == nil {
			continue
		}
		s.Warn(err)
		if !s.BestEffort {
			reason := fmt.Sprintf("traceforge-mcp proxy did not forward the call, because %v. %s", err, hint.Of(err))
			answer = refusal(messages, batch, strings.TrimSpace(reason))
			for _, m := range messages[:i] {
				if r, ok := s.takeOpen(m.ID); ok && r.method == callTool {
					s.finish(r, event.Error, reason)
				}
			}
			return answer, false
		}
	}
	return nil, true
}

// ask takes one message from the client. It fails only for a tool call.
func (s *session) ask(m *message) error {
	r := request{method: m.Method}
	params := rawjson.Members(m.Params)
	switch m.Method {
	case "notifications/cancelled":
		waiting := s.open[idKey(params.Get("requestId"))]
		if len(waiting) > 0 && waiting[0].method == callTool && !waiting[0].cancelled {
			s.finish(waiting[0], event.Cancelled, params.Text("reason"))
			waiting[0].cancelled = true
		}
		return nil
	case "initialize":
		s.client = params.Get("clientInfo")
	case "server/discover":
	case callTool:
		d := s.requestDraft(m.ID, params)
		if err := s.append(d); err != nil {
			return fmt.Errorf("the call of %q was not recorded: %w", text.Shorten(d.Tool, 100), err)
		}
		r.call, r.arguments = d.Event, d.Content.Input
	default:
		if !gateway.AboutTask(m.Method) {
			return nil
		}
		r.task = taskParams(m.Params)
	}
	key := idKey(m.ID)
	s.open[key] = append(slices.DeleteFunc(s.open[key], func(r request) bool { return r.cancelled }), r)
	return nil
}

func (s *session) requestDraft(id jsontext.Value, params rawjson.Object) event.Draft {
	meta := rawjson.Members(params.Get("_meta"))
	if isSet(meta.Get(clientInfo)) {
		s.client = meta.Get(clientInfo)
	}
	d := s.draft(event.ToolCall)
	d.Phase, d.CallID, d.Tool = event.Request, uuid.NewString(), params.TakeText("name")
	if traceID, spanID, ok := parseTraceparent(meta.Text("traceparent")); ok && s.Link == nil {
		d.TraceID, d.ParentID = traceID, spanID
	}
	d.Content.Input = string(params.Take("arguments"))
	if seen, hooked := samecall.Take(s.Store.Dir(), event.Hook, d.Tool, d.Content.Input); hooked {
		// It goes to the coding agent's session, under the names that the agent gave it.
		d.TraceID, d.ParentID, d.Tool, d.Agent = seen.TraceID, seen.ParentID, seen.Tool, ""
		d.CallID = cmp.Or(seen.CallID, d.CallID)
	}
	d.Content.Metadata = encode(struct {
		ID     jsontext.Value `json:"id,omitzero"`
		Server string         `json:"server"`
		Params jsontext.Value `json:"params,omitempty"`
	}{id, s.serverName(), jsontext.Value(params.JSON())})
	return d
}

// fromServer records the answers in a line.
func (s *session) fromServer(line []byte) {
	messages, _, err := parseLine(line)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		if s.started && bytes.Contains(line, []byte(`"jsonrpc"`)) { // else it is a stray line of a log
			s.note("unreadable answer", event.Content{Output: string(line)})
		}
		return
	}
	for _, m := range messages {
		if m.Method != "" || !isSet(m.ID) {
			continue
		}
		r, ok := s.takeOpen(m.ID)
		if !ok {
			continue
		}
		status, output := m.outcome()
		switch {
		case r.cancelled:
			late := event.Draft{
				Event: r.call, Content: event.Content{Name: "answer after cancellation", Output: string(output)},
			}
			late.Kind, late.Phase, late.Time = event.Note, "", time.Now()
			s.try(late)
		case r.method == callTool:
			s.finish(r, status, string(output))
		case gateway.AboutTask(r.method):
			// A client may ask many times a second whether a task is still at work.
			working := rawjson.Members(output).Text("status") == "working"
			if !working || !s.working[r.task] {
				s.note(r.method, event.Content{Input: r.task, Output: string(output)})
			}
			s.working[r.task] = working
		default:
			result := rawjson.Members(output)
			if s.server = result.Get("serverInfo"); s.server == nil {
				s.server = rawjson.Members(result.Get("_meta")).Get(serverInfo)
			}
		}
	}
}

func (s *session) takeOpen(id jsontext.Value) (request, bool) {
	key := idKey(id)
	waiting := s.open[key]
	if len(waiting) == 0 {
		return request{}, false
	}
	s.open[key] = waiting[1:]
	if len(waiting) == 1 {
		delete(s.open, key)
	}
	return waiting[0], true
}

// oversized records that a message passed unseen.
func (s *session) oversized() (forward bool) {
	err := fmt.Errorf("a message of over %d MiB was passed on and not recorded", maxLine>>20)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Warn(err)
	s.note("oversized message", event.Content{Text: err.Error()})
	return true
}

// close marks the calls that are still open as unanswered, and ends the trace.
func (s *session) close(exit string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	open := slices.Concat(slices.Collect(maps.Values(s.open))...)
	slices.SortFunc(open, func(a, b request) int { return a.call.Time.Compare(b.call.Time) })
	for _, r := range open {
		if r.method == callTool && !r.cancelled {
			s.finish(r, event.Unanswered, "")
		}
	}
	if s.started && s.Link == nil {
		end := s.draft(event.End)
		end.Outcome, end.Content.Text = event.Ended, "the server ended: "+exit
		s.try(end)
	}
	s.open, s.closed = nil, true
}

func (s *session) finish(r request, status event.Status, output string) {
	d := event.Draft{Event: r.call, Content: event.Content{Output: output}}
	d.Phase, d.Status, d.Time = event.Result, status, time.Now()
	d.Duration = d.Time.Sub(r.call.Time)
	if s.try(d) && d.TraceID == s.traceID {
		call := samecall.Call{TraceID: d.TraceID, CallID: d.CallID, Tool: d.Tool}
		samecall.Announce(s.Store.Dir(), event.Proxy, call, r.arguments)
	}
}

func (s *session) note(name string, content event.Content) (recorded bool) {
	d := s.draft(event.Note)
	d.Content, d.Content.Name = content, name
	return s.try(d)
}

// try stores what has happened already, so that a failure can only be reported.
func (s *session) try(d event.Draft) (recorded bool) {
	err := s.append(d)
	if err != nil {
		s.Warn(fmt.Errorf("an event (%s) was not recorded: %w", cmp.Or(string(d.Phase), string(d.Kind)), err))
	}
	return err == nil
}

func (s *session) append(d event.Draft) error {
	if d.TraceID == s.traceID && !s.started {
		start := s.draft(event.Start)
		start.Time, start.Content.Text = d.Time, "MCP session with "+s.serverName()
		start.Content.Dir, _ = os.Getwd()
		start.Content.Metadata = encode(struct {
			Command []string       `json:"command"`
			Client  jsontext.Value `json:"client,omitzero"`
			Server  jsontext.Value `json:"server,omitzero"`
		}{s.Command, s.client, s.server})
		if _, err := s.Store.Append(start); err != nil {
			return err
		}
		s.started = true
	}
	_, err := s.Store.Append(d)
	return err
}

func (s *session) draft(kind event.Kind) event.Draft {
	agent := cmp.Or(s.Agent, text.Clip(rawjson.Members(s.client).Text("name"), 200), "mcp-client")
	return event.Draft{
		Event: event.Event{TraceID: s.traceID, Kind: kind, Channel: event.Proxy, Agent: agent, Time: time.Now()},
	}
}

func (s *session) serverName() string {
	return cmp.Or(rawjson.Members(s.server).Text("name"), filepath.Base(s.Command[0]))
}
