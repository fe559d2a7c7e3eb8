package replay

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/sandbox"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/proxytest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func asking(words string) string {
	return `{"model":"m","messages":[{"role":"user","content":"` + words + `"}]}`
}

// seen returns a call that a gateway recorded.
func seen(request string, status int, response string) *Call {
	return NewCall(provider.Exchange{Call: provider.Call{API: provider.Chat, Request: request}, Status: status, Response: response})
}

// rig is a replay whose program is the test.
type rig struct {
	*session
	t      *testing.T
	getenv func(string) string
	client *http.Client
}

func newRig(t *testing.T, p Player, r *Recording) *rig {
	var err error
	p.Providers, err = provider.ReadEnvironment(gateway.Getenv([]string{"OPENAI_BASE_URL=http://127.0.0.1:1/v1"}))
	require.NoError(t, err)
	p.Redact = strings.NewReplacer("hunter2", "[REDACTED:password]").Replace
	box, err := sandbox.New(t.Context(), p.Sandbox)
	require.NoError(t, err)
	s := p.newSession(r, box, nil)
	g, err := gateway.Listen(p.Providers, nil, s)
	require.NoError(t, err)
	t.Cleanup(g.Close)
	environ, err := g.Environ(nil)
	require.NoError(t, err)
	getenv := gateway.Getenv(environ)
	return &rig{s, t, getenv, proxytest.Client(t, getenv)}
}

func stageOf(t *testing.T, p Player, calls ...*Call) *rig {
	return newRig(t, p, &Recording{Calls: calls, Proxied: true})
}

// ask makes a model call.
func (r *rig) ask(api provider.API, body string) string {
	path := map[provider.API]string{provider.Chat: "/chat/completions", provider.Responses: "/responses"}[api]
	return proxytest.Do(r.t, r.client, "POST "+r.getenv("OPENAI_BASE_URL")+path, body)
}

func (r *rig) do(request, body string, header ...string) string {
	return proxytest.Do(r.t, r.client, request, body, header...)
}

func (r *rig) finish(exitCode int) *Playback {
	return r.session.finish(&sandbox.Result{ExitCode: exitCode})
}

func TestParallelCallsAreMatchedByContent(t *testing.T) {
	for _, changed := range []string{"", "Please: "} {
		var calls []*Call
		for i := range 50 {
			calls = append(calls, seen(asking(fmt.Sprint("Summarise page ", i)), 200, fmt.Sprint(i)))
		}
		s := stageOf(t, Player{Lenient: changed != ""}, calls...)
		var all sync.WaitGroup
		for i := range 50 {
			all.Go(func() {
				assert.Equal(t, fmt.Sprint("200 ", 49-i), s.ask(provider.Chat, asking(fmt.Sprint(changed, "Summarise page ", 49-i))))
			})
		}
		all.Wait()
		assert.True(t, s.finish(0).Faithful())
	}
}

func TestARepeatedRequestGetsItsAnswersInOrderAndNoMore(t *testing.T) {
	s := stageOf(t, Player{}, seen(asking("Hi"), 429, "wait"), seen(asking("Hi"), 200, "hello"))
	assert.Equal(t, "429 wait", s.ask(provider.Chat, asking("Hi")))
	assert.Equal(t, "200 hello", s.ask(provider.Chat, asking("Hi")))
	assert.Regexp(t, "^400 .*repeats model call 1 more often than was recorded", s.ask(provider.Chat, asking("Hi")))
	assert.False(t, s.finish(0).Faithful())
}

func TestADepartureNamesTheNearestRequest(t *testing.T) {
	s := stageOf(t, Player{}, seen(asking("Book a flight"), 200, "1"), seen(asking("Refund 12 dollars"), 200, "2"))
	s.ask(provider.Chat, asking("Refund 249 dollars"))
	assert.Contains(t, s.do("POST "+s.getenv("OPENAI_BASE_URL")+"/embeddings", "{}"), "/v1/embeddings is not in the record")
	played := s.finish(0)
	assert.Equal(t, Departure{What: "a model call", Acts: true, Nearest: "model call 2", Changes: []compare.Change{
		{Field: "messages[0].content", A: `"Refund 12 dollars"`, B: `"Refund 249 dollars"`},
	}}, played.Departures[0])
	assert.Equal(t, 2, played.Refused)
	assert.Len(t, played.Unasked, 2)
}

func TestWhatMakesTwoRequestsTheSame(t *testing.T) {
	const two = `{"messages":[{"content":"%s"},{"content":"%s"}]}`
	for name, c := range map[string]struct {
		recorded, asked, ignore string
		same                    bool
	}{
		"order, nulls and numbers":     {`{"messages":[],"a":1.0,"b":null,"c":[1]}`, `{"messages":[],"c":[1], "a":1}`, "", true},
		"what the model never sees":    {`{"messages":[],"a":1,"user":"x"}`, `{"messages":[],"a":1,"stream":false,"metadata":{}}`, "", true},
		"the same name further in":     {`{"messages":[],"a":{"user":"x"}}`, `{"messages":[],"a":{"user":"y"}}`, "", false},
		"a setting":                    {`{"messages":[],"temperature":0}`, `{"messages":[],"temperature":1}`, "", false},
		"a secret that was redacted":   {asking("[REDACTED:password]"), asking("hunter2"), "", true},
		"JSON in a string":             {asking(`{\"a\":1,\"b\":2}`), asking(`{\"b\": 2, \"a\": 1}`), "", true},
		"a key of JSON in a string":    {asking(`{\"at\":1}`), asking(`{\"at\":2}`), "id,at", true},
		"a key is no pattern":          {asking("at 1"), asking(" 1"), "at", false},
		"a pattern":                    {asking("on 2026-01-02."), asking("on 2026-11-30."), `\d{4}-\d\d-\d\d`, true},
		"one message":                  {fmt.Sprintf(two, "a", "b"), fmt.Sprintf(two, "x", "b"), "messages[0].content", true},
		"one message, and not another": {fmt.Sprintf(two, "a", "b"), fmt.Sprintf(two, "a", "x"), "messages[0].content", false},
		"Claude Code's billing line":   {asking("x-anthropic-billing-header: cch=1a;"), asking("x-anthropic-billing-header: cch=2b;"), "", true},
		"the line after that":          {asking(`x-anthropic-billing-header: cch=1a;\nYes`), asking(`x-anthropic-billing-header: cch=1a;\nNo`), "", false},
	} {
		var p Player
		if c.ignore != "" {
			var err error
			p.Ignore, err = compare.ParseIgnore([]string{c.ignore})
			require.NoError(t, err)
		}
		assert.Equal(t, c.same, stageOf(t, p, seen(c.recorded, 200, "yes")).ask(provider.Chat, c.asked) == "200 yes", name)
	}
}

func TestACallFromTelemetryIsAnsweredByAnyAPI(t *testing.T) {
	call := seen(asking("Hi"), 200, "")
	call.Wire, call.Status = nil, event.OK
	call.Model.Reply = &chat.Message{Role: chat.Assistant, Parts: []chat.Part{{Kind: chat.Text, Text: "Hello"}}}
	assert.Regexp(t, `^200 .*"output_text","text":"Hello"`, stageOf(t, Player{}, call).ask(provider.Responses, `{"model":"m","input":"Hi"}`))
	assert.Regexp(t, `^400 .*Bye`, stageOf(t, Player{}, call).ask(provider.Responses, `{"model":"m","input":"Bye"}`))
}

func TestAToolsFailureIsGivenAsItCame(t *testing.T) {
	const protocol, own = `{"code":-32602,"message":"no"}`, `{"isError":true,"content":[]}`
	assert.Equal(t, gateway.ToolAnswer{Error: protocol}, toolAnswer(event.Error, protocol))
	assert.Equal(t, gateway.ToolAnswer{Result: own}, toolAnswer(event.Error, own))
}

// Some servers give every response the same id.
func TestEachCallThatAGatewaySawIsPlayed(t *testing.T) {
	st := storetest.New(t)
	for _, words := range []string{"One", "Two"} {
		storetest.Append(t, st, event.Draft{
			Event:   event.Event{TraceID: "run", Kind: event.ModelCall, Channel: event.Gateway, Status: event.OK, Duration: time.Minute},
			Content: event.Content{Input: asking(words), Output: `{"id":"1","choices":[{"message":{"content":"Yes"}}]}`, Metadata: `{"api":"chat","status":200}`},
		})
	}
	r, err := Load(t.Context(), st, "run")
	require.NoError(t, err)
	assert.Len(t, r.Calls, 2)
}

func FuzzForm(f *testing.F) {
	f.Add(asking(`{\"at\":[1,null]}`))
	ignore, err := compare.ParseIgnore([]string{"at", `\d+`})
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, request string) {
		if form := ignore.Form(request); strings.HasPrefix(request, "{") && chat.IsJSON(request) {
			assert.True(t, chat.IsJSON(form), form)
		}
	})
}
