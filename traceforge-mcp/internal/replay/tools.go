package replay

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
)

// Link has MCP proxies take their answers from the record.
func (s *session) Link() gateway.Link { return gateway.Link{Tools: s.callTool} }

func (s *session) callTool(call gateway.ToolCall) (gateway.ToolAnswer, error) {
	call.Arguments = s.clean(call.Arguments)
	recorded, departure := s.takeToolCall(call)
	if recorded == nil {
		return gateway.ToolAnswer{}, errors.New(s.depart(departure))
	}
	return gateway.ToolAnswer{
		Result: s.standIns.Reveal(recorded.Answer.Result), Error: s.standIns.Reveal(recorded.Answer.Error),
	}, nil
}

// takeToolCall returns the recorded call that answers one, or else how that departs. A
// client may ask about a task any number of times.
func (s *session) takeToolCall(call gateway.ToolCall) (*ToolCall, Departure) {
	form := s.toolForm(call)
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.tools.take(form, call.Task)
	if e == nil {
		what := "a call of the tool "
		if call.Task {
			what = "the MCP request "
		}
		return nil, s.tools.departure(what+text.Shorten(call.Tool, 100), "call", toolLikeness(call), form)
	}
	if !call.Task {
		s.done.ToolCalls++
	}
	s.done.Served.Tools = append(s.done.Served.Tools, e.recorded)
	return e.recorded, Departure{}
}

func (s *session) toolForm(call gateway.ToolCall) string {
	tool := gjson.AppendJSONString(nil, call.Tool)
	return s.Ignore.Form(fmt.Sprintf(`{"tool":%s,"arguments":%s}`, tool, cmp.Or(call.Arguments, "{}")))
}

func toolLikeness(call gateway.ToolCall) *likeness {
	return &likeness{after: call.Tool, news: wordsOf(call.Arguments)}
}
