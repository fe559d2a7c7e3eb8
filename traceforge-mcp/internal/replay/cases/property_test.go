//go:build linux || darwin

package cases

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/sjson"
	"pgregory.net/rapid"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/proxytest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can give others
	_ = flag.Set("rapid.checks", "20")
	os.Exit(m.Run())
}

// exchange is a request of a made-up program, and what its server answers.
type exchange struct {
	path, request string
	status        int
	response      string
}

var paths = map[provider.API]string{
	provider.Chat: "/v1/chat/completions", provider.Responses: "/v1/responses", provider.Messages: "/v1/messages",
	provider.Gemini: "/v1beta/models/m:generateContent", provider.Converse: "/model/m/converse",
}

var anyWords = rapid.Custom(func(t *rapid.T) string {
	pieces := []string{" ", "\n", ": ", "#", `"`, `\`, "{", "yes", "12", "é👋", "a longer sentence", "2026-01-31"}
	return "w" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 4).Draw(t, "pieces"), "")
})

// anyRun makes conversations by any API that go on, branch, fail and call tools over HTTP.
var anyRun = rapid.Custom(func(t *rapid.T) (run []exchange) {
	says := func(role chat.Role, text string) chat.Message {
		return chat.Message{Role: role, Parts: []chat.Part{{Kind: chat.Text, Text: text}}}
	}
	api := provider.Chat
	history := []chat.Message{says(chat.System, "s"), says(chat.User, "I am jo@acme.test, on +1 415 867 5309")}
	for i := range rapid.IntRange(1, 6).Draw(t, "calls") {
		if i == 0 || rapid.IntRange(0, 3).Draw(t, "another agent") == 0 {
			api = rapid.SampledFrom([]provider.API{provider.Chat, provider.Responses, provider.Messages, provider.Gemini, provider.Converse}).Draw(t, "api")
			history = slices.Concat([]chat.Message{says(chat.System, anyWords.Draw(t, "system"))}, history[1:])
		}
		tools := []chat.ToolSpec{{Name: "pay", Description: anyWords.Draw(t, "tool"), Parameters: `{"type":"object"}`}}
		q, err := provider.Write(api, "m", history, tools[:i%2], provider.Settings{Limit: 100})
		require.NoError(t, err)
		x := exchange{path: paths[api], request: q.Body, status: http.StatusOK}
		if rapid.IntRange(0, 5).Draw(t, "fails") == 0 {
			failure := rapid.SampledFrom([]string{`{"error":{"message":"later"}}`, "<h1>Busy</h1>", ""}).Draw(t, "failure")
			run = append(run, exchange{x.path, x.request, http.StatusServiceUnavailable, failure})
		}

		reply, next := says(chat.Assistant, anyWords.Draw(t, "reply")), says(chat.User, anyWords.Draw(t, "turn"))
		var paid []exchange
		if rapid.Bool().Draw(t, "calls a tool") {
			id, result := fmt.Sprint("c", i), anyWords.Draw(t, "result")
			arguments, _ := sjson.Set(`{"to":"jo@acme.test","n":12345678901234567890}`, "why", anyWords.Draw(t, "why"))
			reply.Parts = append(reply.Parts, chat.Part{Kind: chat.ToolCall, Tool: "pay", CallID: id, Text: arguments})
			next = chat.Message{Role: chat.Tool, Parts: []chat.Part{{Kind: chat.ToolResult, Tool: "pay", CallID: id, Text: result}}}
			paid = []exchange{{"/pay?to=jo%40acme.test", arguments, http.StatusCreated, result + rapid.SampledFrom([]string{"", "\xff"}).Draw(t, "byte")}}
		}
		x.response, err = provider.Answer{Model: "m", Reply: &reply, Tag: fmt.Sprint(i)}.Response(api)
		require.NoError(t, err)
		run, history = slices.Concat(run, []exchange{x}, paid), append(history, reply, next)
	}
	return run
})

// perform has start run a program that only lends the test its gateway, makes a run's
// requests through that, and returns the answers.
func perform(t *testing.T, base string, run []exchange, start func(*exec.Cmd)) (answers []string) {
	stdin, release, err := os.Pipe()
	require.NoError(t, err)
	defer stdin.Close()
	printed, stdout := io.Pipe()
	cmd := exec.Command("sh", "-c", `echo "$http_proxy $NODE_EXTRA_CA_CERTS"; cat`)
	cmd.Env, cmd.Stdin, cmd.Stdout = []string{"PATH=" + os.Getenv("PATH")}, stdin, stdout
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer stdout.Close()
		start(cmd)
	}()
	var proxy, roots string
	_, err = fmt.Fscan(printed, &proxy, &roots)
	require.NoError(t, err)
	client := proxytest.Client(t, gateway.Getenv([]string{"https_proxy=" + proxy, "NODE_EXTRA_CA_CERTS=" + roots}))
	for _, x := range run {
		status, body, _ := strings.Cut(proxytest.Do(t, client, "POST "+base+x.path, x.request, "Content-Type", "application/json"), " ")
		if status == "200" {
			body = compare.Fingerprint(body) // since the order of a response's members is not kept
		}
		if status == "400" {
			body = "refused" // in words that hold a stand-in or its original
		}
		answers = append(answers, status+" "+body)
	}
	release.Close()
	<-done
	return answers
}

func TestAnyRunReplaysAsACaseJustAsFromTheStore(t *testing.T) {
	var next atomic.Pointer[[]exchange]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		left := *next.Load()
		next.Store(new(left[1:]))
		w.WriteHeader(left[0].status)
		_, _ = io.WriteString(w, left[0].response)
	}))
	defer server.Close()
	st := storetest.New(t)
	providers, err := provider.ReadEnvironment(gateway.Getenv(nil))
	require.NoError(t, err)
	player := replay.Player{Providers: providers, Redact: strings.Clone}

	rapid.Check(t, func(rt *rapid.T) {
		run := anyRun.Draw(rt, "run")
		next.Store(new(run))
		var recorded gateway.Recording
		perform(t, server.URL, run, func(cmd *exec.Cmd) {
			recorder := &gateway.Recorder{Store: st, Providers: providers, Agent: "a", Warn: func(err error) { t.Error(err) }}
			recorded, _ = recorder.Run(cmd)
		})
		stored, err := Load(t.Context(), st, recorded.TraceID)
		require.NoError(rt, err)
		if rapid.IntRange(0, 3).Draw(rt, "by telemetry") == 0 {
			for _, call := range stored.Calls {
				call.Wire = nil
			}
		}
		data, _, err := Make(stored, Options{})
		require.NoError(rt, err)
		require.NotContains(rt, string(data), "acme")
		file, err := parse("case.yaml", data)
		require.NoError(rt, err, "%s", data)

		changed := slices.Clone(run)
		at := rapid.IntRange(0, len(run)-1).Draw(rt, "changed")
		from := rapid.SampledFrom([]string{`"w`, "jo@", "100", `"pay"`, "5309"}).Draw(rt, "change")
		changed[at].request = strings.Replace(changed[at].request, from, from[:1]+"1"+from[1:], 1)
		for i, asked := range [][]exchange{run, changed, run[:at]} {
			var outcomes [2]string
			for j, r := range []*replay.Recording{stored, file.Recording} {
				var p *replay.Playback
				answers := perform(t, server.URL, asked, func(cmd *exec.Cmd) { p, _ = player.Run(t.Context(), r, cmd) })
				outcomes[j] = fmt.Sprintf("%q %v %d %d %d %d", answers, p.Faithful(), p.Refused, len(p.Unasked), p.ModelCalls, p.Requests)
				assert.True(rt, i > 0 || p.Faithful(), "%v\n%s", p.Departures, data)
			}
			require.Equal(rt, outcomes[0], outcomes[1], "%s", data)
		}
	})
}
