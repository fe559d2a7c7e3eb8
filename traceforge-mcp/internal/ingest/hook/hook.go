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

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/sink"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/workplace"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/coding"
)

// Record puts the hook event in r into a sink. If agent is empty, the event is
// recorded under the agent that sent it. If the event ends a turn, Record
// returns the paths of the transcripts that it names, for the caller to read.
func Record(to sink.Sink, r io.Reader, agent string) (transcripts []string, err error) {
	h, err := read(r)
	if err != nil {
		return nil, fmt.Errorf("read the hook event: %w", err)
	}
	name := strings.ToLower(h.Name())
	switch {
	case h.Session() == "":
		return nil, errors.New(`the hook event has no "session_id"`)
	case name == "":
		return nil, errors.New(`the hook event has no "hook_event_name"`)
	case coding.IsOwnTool(h.Text("tool_name")):
		return nil, nil
	}

	d := sink.Raw(event.Hook, h.Session(), h.JSON())
	d.Agent, d.Time = agent, time.Now() // on receipt, not when the store's lock comes free
	if isUnique(h, name) {
		d.Key = sink.Key(&d) // a hook that is installed twice reports everything twice
	}
	if name == "sessionstart" || strings.Contains(name, "prompt") || name == "beforeagent" {
		d.Content.Extra = "{" + workplace.Of(h.Dir()).Member() + "}"
	}
	if tally, err := to.Put([]event.Draft{d})(); err != nil || tally.Cause != nil {
		return nil, fmt.Errorf("%s was not recorded: %w", h.Name(), cmp.Or(err, tally.Cause))
	}

	switch name {
	case "stop", "stopfailure", "afteragent", "sessionend":
		transcripts = []string{h.Text("transcript_path")}
	case "subagentstop":
		transcripts = []string{h.Text("agent_transcript_path")}
	}
	return slices.DeleteFunc(transcripts, func(path string) bool { return path == "" }), nil
}

// read returns the one JSON object in r.
func read(r io.Reader) (coding.Hook, error) {
	raw, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), event.MaxContent+1))
	switch {
	case err != nil:
		return coding.Hook{}, err
	case len(raw) > event.MaxContent:
		return coding.Hook{}, fmt.Errorf("it is over the limit of %d MiB", event.MaxContent>>20)
	case len(bytes.TrimSpace(raw)) == 0:
		return coding.Hook{}, errors.New("the input is empty")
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
	onceInATurn := []string{"userpromptsubmit", "beforesubmitprompt", "posttoolbatch", "afteragentresponse", "stop", "subagentstop"}
	return slices.Contains(onceInATurn, name) && h.First("prompt_id", "turn_id", "generation_id") != ""
}
