package dialect

import (
	"cmp"
	"math"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/price"
)

// readTelemetry reads a span or a log record from what the conventions' tables
// found in it. It sets aside the labels that were sealed, which an older reading
// may have got wrong.
func readTelemetry(r *record, f *Facts) {
	said := &r.said
	*f = Facts{StandIn: r.standIn, Sessions: r.sessions, Users: r.users, Report: Report{
		Step: Step{
			Kind: event.Span, Name: f.Name, Agent: said[agent], Time: r.Time, Duration: r.Duration,
			SpanID: r.SpanID, ParentID: r.ParentID, Undated: r.storedAsNow(),
		},
		Source: f.Source, Form: f.Form, Reporter: f.Reporter, Timed: f.Timed, Phase: r.Phase,
		ModelName: said[model], Provider: said[provider], Tier: said[tier],
	}}
	f.Reporter += " " + r.scope + " " + r.declaredBy
	f.Session = cmp.Or(said[session], r.resource.get("session.id"))
	f.User = cmp.Or(said[user], r.resource.get("user.id", "enduser.id"))
	f.Sessions = append(f.Sessions, r.resource.get("session.id"))
	f.Users = append(f.Users, r.resource.get("user.id"), r.resource.get("enduser.id"))
	f.Project, f.Branch, f.Task, f.Release = said[project], said[branch], said[task], r.resource.get("service.version")
	f.ResponseID, f.RequestID = said[responseID], said[requestID]
	if service := r.resource.get("service.name"); !strings.HasPrefix(service, "unknown_service") {
		f.Service = service
	}
	r.tokens.AddObject(said[usageObject])
	f.Usage = r.tokens.Usage()
	f.state(said[cost])

	if r.form == Log {
		f.Kind, f.Plumbing, f.Reporter = event.Note, true, f.Reporter+" "+r.name()
		f.Text = r.body
		if said[kindOf] == "" { // so its usage is that of a call which a span reports
			f.Usage, f.Cost, f.Priced, f.Stated = event.Usage{}, 0, false, false
			return
		}
	}
	f.Entry = r.flags&remoteParent != 0 || r.spanKind == serverSpan || r.spanKind == consumerSpan || said[top] == "true"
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
	f.Tool = r.said[tool]
	if f.Tool == "" {
		f.Tool = strings.TrimPrefix(r.name(), "execute_tool ")
		f.StandIn = f.Tool
	}
	f.Input = chat.Arguments(cmp.Or(r.said[arguments], r.said[input]))
	returned := chat.ReadResult(cmp.Or(r.said[result], r.said[output]))
	f.Output, f.CallID = returned.Text, cmp.Or(r.said[callID], returned.CallID)
	if f.Status != event.OK && (f.Output == "{}" || f.Output == "null") { // which stand for no result
		f.Output = ""
	}
	if f.Status == event.OK && (returned.Failed || SaysFailed(returned.Text)) {
		f.Status, f.Error = event.Error, returned.Text
	}
}

func readModelCall(r *record, f *Facts) {
	f.Kind, f.Plumbing, f.Text = event.ModelCall, false, ""
	readRequest(r, f, cmp.Or(r.said[history], r.said[input]))
	readResponse(r, f, cmp.Or(r.said[reply], r.said[output]))
	if f.ModelName == "" {
		f.ModelName = cmp.Or(modelIn(r.said[input]), modelIn(r.said[settings]))
	}
	if !r.whole() {
		return
	}
	f.Asked, f.Host = r.said[askedModel], r.said[host]
	if address, err := url.Parse(f.Host); err == nil && address.Host != "" {
		f.Host = address.Host
	} else if port := r.get("server.port"); f.Host != "" && port != "" && port != "443" {
		f.Host = net.JoinHostPort(f.Host, port)
	}
	f.instruct(r.pool.Message(r.said[instructions], chat.System))
	if offered := r.pool.Tools(r.said[tools]); offered != nil {
		f.Tools = offered
	}
	f.Settings = cmp.Or(f.Settings, chat.Settings(r.said[settings]))
}

// modelIn returns the model that is named among the arguments of a call to one.
func modelIn(arguments string) string {
	object := gjson.Parse(chat.Arguments(arguments))
	if !object.IsObject() {
		return ""
	}
	paths := []string{"model", "model_name", "modelId", "model_id", "kwargs.model", "invocation_params.model"}
	for _, path := range paths {
		if name := object.Get(path).Str; name != "" {
			return name
		}
	}
	return ""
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
	if r.pool == nil && f.ModelName != "" {
		return
	}
	request, model := r.pool.Request(body)
	f.Request = request
	if f.ModelName == "" {
		f.ModelName, r.modelAskedFor = model, true
	}
}

// readResponse reads a list of messages, or a response's whole body. What the
// event says of itself is believed before what the body says.
func readResponse(r *record, f *Facts, body string) {
	response := r.pool.Response(body)
	if r.modelAskedFor || response.FellBack {
		f.ModelName = cmp.Or(response.Model, f.ModelName)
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
