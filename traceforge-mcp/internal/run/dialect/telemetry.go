package dialect

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/price"
)

// readTelemetry reads a span or a log record from what the conventions' tables
// found in it. It sets aside the labels that were sealed, which an older reading
// may have got wrong.
func readTelemetry(r *record, f *Facts) {
	said := &r.said
	f.Event = event.Event{
		TraceID: r.TraceID, Kind: event.Span, Channel: r.Channel, Time: r.Time, Duration: r.Duration,
		SpanID: r.SpanID, ParentID: r.ParentID, Phase: r.Phase, Seq: r.Seq,
		Agent: said[agent], Model: said[model], Provider: said[provider], Tier: said[tier],
	}
	f.Witness += " " + r.scope + " " + r.declaredBy
	f.Session = cmp.Or(said[session], r.resource.get("session.id"))
	f.User = cmp.Or(said[user], r.resource.get("user.id", "enduser.id"))
	f.Project, f.Branch, f.Task = said[project], said[branch], said[task]
	f.ResponseID, f.RequestID = said[responseID], said[requestID]
	if service := r.resource.get("service.name"); !strings.HasPrefix(service, "unknown_service") {
		f.Service = service
	}
	r.tally.AddObject(said[usageObject])
	f.Usage = r.tally.Usage()
	f.state(said[cost])

	if r.form == Log {
		f.Kind, f.Plumbing, f.Witness = event.Note, true, f.Witness+" "+r.name()
		f.Text = r.body
		if said[kindOf] == "" { // so its usage is that of a call which a span reports
			f.Usage, f.Cost, f.Priced, f.Stated = event.Usage{}, 0, false, false
			return
		}
	}
	f.Entry = r.flags&remoteParent != 0 || r.spanKind == serverSpan || r.spanKind == consumerSpan
	readStatus(r, f)
	switch r.kind() {
	case modelCall:
		readModelCall(r, f)
	case toolCall:
		readToolCall(r, f)
	default:
		readWrapper(r, f)
	}
}

// kind guesses for older instrumentation, which declares none.
func (r *record) kind() kind {
	switch {
	case r.said[kindOf] != "":
		return r.said[kindOf]
	case r.said[tool] != "":
		return toolCall
	case r.said[model] != "":
		return modelCall
	}
	return other
}

// state takes the sender's own figure for the cost, if it is one.
func (f *Facts) state(usd string) {
	if usd == "" {
		return
	}
	if n, err := strconv.ParseFloat(strings.TrimSpace(usd), 64); err == nil && n >= 0 && n <= event.MaxCost.USD() {
		f.Cost, f.Priced, f.Stated = event.Cost(math.Round(n*1e9)), true, true
	}
}

func readToolCall(r *record, f *Facts) {
	f.Kind, f.Plumbing, f.Text = event.ToolCall, false, ""
	f.Tool = cmp.Or(r.said[tool], strings.TrimPrefix(r.name(), "execute_tool "))
	f.Input = chat.Arguments(cmp.Or(r.said[arguments], r.said[input]))
	returned := chat.ReadResult(cmp.Or(r.said[result], r.said[output]))
	f.Output, f.CallID = returned.Text, cmp.Or(r.said[callID], returned.CallID)
	if f.Status != event.OK && (f.Output == "{}" || f.Output == "null") { // which stand for no result
		f.Output = ""
	}
	if returned.Failed && f.Status == event.OK {
		f.Status, f.Error = event.Error, returned.Text
	}
}

func readModelCall(r *record, f *Facts) {
	f.Kind, f.Plumbing, f.Text = event.ModelCall, false, ""
	readRequest(r, f, cmp.Or(r.said[history], r.said[input]))
	readResponse(r, f, cmp.Or(r.said[reply], r.said[output]))
	if !r.whole() {
		return
	}
	f.instruct(r.pool.Message(r.said[instructions], chat.System))
	if offered := r.pool.Tools(r.said[tools]); offered != nil {
		f.Tools = offered
	}
	f.Settings = cmp.Or(f.Settings, chat.Settings(r.said[settings]))
}

// whole reports whether a model's instructions, tools and settings are wanted.
func (r *record) whole() bool { return r.pool != nil && !r.pool.Brief }

// instruct puts system instructions that were sent apart before the other messages.
func (f *Facts) instruct(system *chat.Message) {
	if system != nil && (len(f.Messages) == 0 || f.Messages[0].Role != chat.System) {
		f.Messages = append([]*chat.Message{system}, f.Messages...)
	}
}

// readRequest reads a list of messages, or a request's whole body.
func readRequest(r *record, f *Facts, body string) {
	if r.pool == nil && f.Model != "" {
		return
	}
	request, model := r.pool.Request(body)
	f.Request = request
	if f.Model == "" {
		f.Model, r.modelAskedFor = model, true
	}
}

// readResponse reads a list of messages, or a response's whole body. What the
// event says of itself is believed before what the body says.
func readResponse(r *record, f *Facts, body string) {
	response := r.pool.Response(body)
	if r.modelAskedFor || response.FellBack {
		f.Model = cmp.Or(response.Model, f.Model)
	}
	f.Reply, f.Error = response.Reply, cmp.Or(response.Error, f.Error)
	f.ResponseID, f.Tier = cmp.Or(f.ResponseID, response.ID), price.FullerTier(f.Tier, response.Tier)
	if response.Extras != nil {
		f.Extras = response.Extras
	}
	if !f.Stated {
		f.state(response.Cost)
	}
	// Instrumentors often pass on the totals but not the details.
	if f.Usage.Total() == 0 || response.Usage.Output >= f.Usage.Output && response.Usage.Input >= f.Usage.Input {
		f.Usage = chat.Fuller(f.Usage, response.Usage)
	}
}

// readWrapper reads a span that is no call. It may be an agent, or the top of a
// trace, and then tells what the run was asked and what it answered.
func readWrapper(r *record, f *Facts) {
	f.IsAgent = r.kind() == agentRun
	f.Plumbing = !f.IsAgent
	f.Input = cmp.Or(r.said[history], r.said[input], r.said[arguments])
	f.Output = cmp.Or(r.said[reply], r.said[output], r.said[result])
}
