// Package hook records what coding agents report to their hooks, and puts the
// hook into their settings. One session is one trace, under the session's id.
// docs/record/hooks.md has the mapping.
package hook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/bom"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/samecall"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/sink"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/workplace"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/coding"
)

// Recorded is what a caller has to know of a hook event.
type Recorded struct {
	// Transcripts are those to read now, since the event ends a turn.
	Transcripts []string
	// Unfinished says that the agent may have yet to write the end of the turn in them.
	Unfinished bool
	// FailureBlocks says that the agent refuses a tool call if the hook fails. It is
	// set together with an error too.
	FailureBlocks bool
}

// Record puts the hook event in r into a sink. If agent is empty, the event is
// recorded under the agent that sent it.
func Record(to sink.Sink, r io.Reader, agent string) (Recorded, error) {
	h, err := read(r)
	if err != nil {
		return Recorded{}, fmt.Errorf("read the hook event: %w", err)
	}
	name, sender := strings.ToLower(h.Name()), h.Sender()
	recorded := Recorded{FailureBlocks: sender.FailureBlocks}
	switch {
	case h.Session() == "":
		return recorded, errors.New(`the hook event has no "session_id"`)
	case name == "":
		return recorded, errors.New(`the hook event has no "hook_event_name"`)
	case coding.IsOwnTool(h.Text("tool_name")):
		return recorded, nil
	}

	d := sink.Raw(event.Hook, h.Session(), h.JSON())
	d.Agent, d.Time = agent, time.Now() // on receipt, not when the store's lock comes free
	if isUnique(h, name) {
		d.Key = sink.Key(&d) // a hook that is installed twice reports everything twice
	}
	if name == "sessionstart" || strings.Contains(name, "prompt") || name == "beforeagent" {
		d.Content.Extra = "{" + workplace.Of(h.Dir()).Member() + "}"
	}
	drafts := []event.Draft{d}
	counts, err := to.Put(drafts)()
	if err != nil || counts.Cause != nil {
		return recorded, fmt.Errorf("%s was not recorded: %w", h.Name(), cmp.Or(err, counts.Cause))
	}
	if local, ok := to.(sink.Store); ok && counts.Added > 0 {
		err = meetProxy(local, &drafts[0])
	}

	path := ""
	switch name {
	case "stop", "stopfailure", "afteragent", "agentstop", "sessionend":
		path = cmp.Or(h.Transcript(), usualTranscript(sender.ID, h.Session()))
	case "subagentstop":
		path = h.Text("agent_transcript_path")
	}
	if path != "" {
		recorded.Transcripts, recorded.Unfinished = []string{path}, sender.WritesLate
	}
	return recorded, err
}

// meetProxy sees to it that a call which also passes the proxy is counted once. If
// the hook sees it first, the proxy records into the session too. If the proxy has
// recorded it by itself, its trace is told that the session has the call.
func meetProxy(st sink.Store, d *event.Draft) error {
	if d.Kind != event.ToolCall {
		return nil
	}
	if d.Phase == event.Request {
		if coding.MayBeMCP(d.Tool) {
			call := samecall.Call{TraceID: d.TraceID, ParentID: d.ParentID, CallID: d.CallID, Tool: d.Tool}
			samecall.Announce(st.Dir(), event.Hook, call, d.Content.Input)
		}
		return nil
	}
	samecall.Take(st.Dir(), event.Hook, d.Tool, d.Content.Input) // if it is still there, no proxy will come for it
	call, proxied := samecall.Take(st.Dir(), event.Proxy, d.Tool, d.Content.Input)
	if !proxied {
		return nil
	}
	_, err := st.Append(coding.CountedInSession(call.TraceID, call.CallID, d.TraceID))
	return err
}

// read returns the one JSON object in r.
func read(r io.Reader) (coding.Hook, error) {
	raw, err := io.ReadAll(io.LimitReader(bom.NewReader(r), event.MaxContent+1))
	switch {
	case err != nil:
		return coding.Hook{}, err
	case len(raw) > event.MaxContent:
		return coding.Hook{}, fmt.Errorf("it is over the limit of %d MiB", event.MaxContent>>20)
	case len(bytes.TrimSpace(raw)) == 0:
		return coding.Hook{}, errors.New("the input is empty")
	}
	if err := rawjson.CheckParts(raw); err != nil {
		return coding.Hook{}, err
	}
	object, err := rawjson.Split(raw)
	return coding.Hook{Object: object}, err
}

// isUnique reports whether the very same event can only be a second report of
// one thing. Without an id or a time in it, that thing may have happened again.
func isUnique(h coding.Hook, name string) bool {
	if h.Get("tool_use_id") != nil || h.Get("timestamp") != nil {
		return true
	}
	onceInATurn := []string{
		"userpromptsubmit", "beforesubmitprompt", "posttoolbatch", "afteragentresponse", "stop", "subagentstop",
	}
	return slices.Contains(onceInATurn, name) && h.First("prompt_id", "turn_id", "generation_id") != ""
}
