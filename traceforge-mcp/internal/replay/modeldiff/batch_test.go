package modeldiff

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/meaning"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/price"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/modeltest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/verify"
)

func init() { firstWait = time.Millisecond }

// rig is a store of recorded runs, and a provider to ask.
type rig struct {
	Options
	t        *testing.T
	ids      []string
	requests atomic.Int64
}

func newRig(t *testing.T, model http.Handler) *rig {
	r := &rig{t: t, Options: Options{Store: storetest.New(t), Money: Money{Price: price.Filter(t.TempDir())}, Concurrency: 4}}
	r.Load = func(ctx context.Context, id string) (*replay.Recording, error) { return replay.Load(ctx, r.Store, id) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		model.ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	var err error
	r.Player.Providers, err = provider.ReadEnvironment(func(name string) string {
		if strings.HasSuffix(name, "_KEY") {
			return "a-key-for-tests-1234"
		}
		return server.URL
	})
	require.NoError(t, err)
	r.Player.Redact, r.Change.Models = func(s string) string { return s }, rebuild.Models{{New: "gpt-4o-mini"}}
	return r
}

func from(role chat.Role, parts []chat.Part) *chat.Message {
	return &chat.Message{Role: role, Parts: parts}
}

// record stores a conversation as a gateway would have seen it.
func (r *rig) record(messages ...*chat.Message) string {
	id := fmt.Sprint("run-", len(r.ids))
	var drafts []event.Draft
	for i, m := range messages {
		if m.Role != chat.Assistant {
			continue
		}
		q, err := rebuild.FromTelemetry(r.Player.Providers, provider.Origin{Model: "gpt-4o"}, chat.Request{Messages: messages[:i]})
		require.NoError(r.t, err)
		response, err := provider.Answer{Model: "gpt-4o", Reply: m, Usage: modeltest.Usage, Tag: fmt.Sprint(i)}.Response(provider.Chat)
		require.NoError(r.t, err)
		drafts = append(drafts, event.Draft{
			Event:   event.Event{TraceID: id, Kind: event.ModelCall, Channel: event.Gateway, Status: event.OK, Time: time.Unix(1.78e9+int64(i), 0)},
			Content: event.Content{Input: q.Body(), Output: response, Metadata: `{"api":"chat","status":200}`},
		})
	}
	storetest.Append(r.t, r.Store, drafts...)
	r.ids = append(r.ids, id)
	return id
}

// recordRefunds stores n runs of one call each.
func (r *rig) recordRefunds(n int) {
	for i := range n {
		r.record(from(chat.User, modeltest.Say(fmt.Sprint("Refund order ", i))), from(chat.Assistant, refund("12")))
	}
}

func refund(amount string) []chat.Part { return modeltest.Call("refund", `{"amount":`+amount+"}") }

func (r *rig) try(ctx context.Context) (*comparison.Result, error) {
	plan, err := Prepare(ctx, r.Options, r.ids, true)
	require.NoError(r.t, err)
	return plan.Run(ctx, func(int64, int64) {})
}

func (r *rig) run() *comparison.Result {
	result, err := r.try(r.t.Context())
	require.NoError(r.t, err)
	return result
}

var steady = modeltest.Script(func(modeltest.Question) []chat.Part { return refund("12") })

// generous refunds more, unless it is the recorded model.
var generous = modeltest.Script(func(q modeltest.Question) []chat.Part {
	return refund(map[bool]string{true: "12", false: "249"}[q.Model == "gpt-4o"])
})

func TestAResultIsStoredSignedAndErasedWithItsRun(t *testing.T) {
	r := newRig(t, generous)
	done := from(chat.Tool, []chat.Part{{Kind: chat.ToolResult, Text: "done"}})
	id := r.record(from(chat.User, modeltest.Say("Refund both")), from(chat.Assistant, refund("12")), done, from(chat.Assistant, refund("12")))
	r.recordRefunds(1)
	result := r.run()
	assert.Equal(t, comparison.Counts{Calls: 3, Behavioural: 2, Consequent: 1}, result.Counts)
	assert.Equal(t, "Behaviour changed in 2 of 2 traces.", result.Headline())
	assert.Equal(t, "amount: 12 -> 249 (over 3 calls, new: 15 of 15; old: 0 of 12)", result.Traces[0].Calls[0].Account())

	stored, err := comparison.Load(t.Context(), r.Store, result.ID)
	require.NoError(t, err)
	assert.Equal(t, result.Traces, stored.Traces)
	var bundle bytes.Buffer
	require.NoError(t, comparison.Sign(&bundle, r.Store, stored))
	key, err := r.Store.PublicKey()
	require.NoError(t, err)
	_, err = verify.Bundle(&bundle, key)
	require.NoError(t, err)

	require.NoError(t, r.Store.Erase(t.Context(), id, "asked to", nil))
	stored, err = comparison.Load(t.Context(), r.Store, result.ID)
	require.NoError(t, err)
	assert.Equal(t, comparison.Trace{TraceID: id, Erased: true}, stored.Traces[0])
	assert.Equal(t, result.Traces[1], stored.Traces[1])
	listed := 0
	for summary, err := range comparison.List(t.Context(), r.Store) {
		require.NoError(t, err)
		assert.NotContains(t, fmt.Sprint(summary.Traces), "amount")
		listed++
	}
	assert.Equal(t, 1, listed)
}

func TestWhatWasPaidForOutlivesAnInterruptionButNotAnErasure(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	var r *rig
	r = newRig(t, modeltest.Script(func(modeltest.Question) []chat.Part {
		if r.requests.Load() >= 5 {
			interrupt()
		}
		return refund("12")
	}))
	r.Concurrency = 1
	r.recordRefunds(10)
	_, err := r.try(ctx)
	require.ErrorIs(t, err, ErrInterrupted)
	require.EqualValues(t, 5, r.requests.Swap(0))

	require.NoError(t, r.Store.Erase(t.Context(), r.ids[0], "asked to", nil))
	for range comparison.Stored[string](r.Store, r.ids[0], keyName) {
		assert.Fail(t, "the key to an erased run's answers is left")
	}
	files, err := filepath.Glob(filepath.Join(r.Store.Dir(), keptFolder, "*", "*"))
	require.NoError(t, err)
	require.Len(t, files, 5)
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.NotContains(t, string(content), "refund")
	}
	r.ids = r.ids[1:]

	result := r.run()
	assert.Equal(t, [2]int{5, 4}, [2]int{result.Requests, result.Reused})
	assert.Equal(t, comparison.Passed, result.Verdict)
	result = r.run()
	assert.Equal(t, [2]int{9, 0}, [2]int{result.Requests, result.Reused}, "a finished comparison leaves nothing to reuse")
}

func TestMaxCostIsNeverPassed(t *testing.T) {
	r := newRig(t, generous)
	r.recordRefunds(8)
	r.Fresh, r.Concurrency = true, 16
	for _, usd := range []float64{0.00001, 0.0001, 0.002, 0.01} {
		r.MaxCost = event.Cost(usd * 1e9)
		result := r.run()
		assert.LessOrEqual(t, result.SpentUSD, usd)
		assert.GreaterOrEqual(t, result.SpentUSD, usd-0.0012, "it stops no sooner than it must")
		assert.EqualValues(t, result.Requests, r.requests.Swap(0))
		assert.Equal(t, ErrSpent.Error(), result.Stopped)
		assert.NotEqual(t, comparison.Passed, result.Verdict)
	}
}

func TestAnAnswerCutShortToFitShowsNothing(t *testing.T) {
	r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		fmt.Fprintf(w, `{"choices":[{"message":{"content":"Well,"}}],"usage":{"prompt_tokens":200,"completion_tokens":%d}}`,
			gjson.GetBytes(body, "max_completion_tokens").Int())
	}))
	r.recordRefunds(1)
	r.MaxCost = 1e6
	result := r.run()
	assert.Equal(t, comparison.Counts{Calls: 1, Errored: 1}, result.Counts)
	assert.InDelta(t, 0.0007, result.SpentUSD, 0.0003)
}

func TestConcurrencyIsBoundedAndRetryAfterObeyedByAll(t *testing.T) {
	var mu sync.Mutex
	var throttled time.Time
	var inFlight, most, early int
	r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		mu.Lock()
		first := throttled.IsZero()
		if inFlight++; first {
			throttled = time.Now()
		}
		if most = max(most, inFlight); time.Since(throttled) < time.Second {
			early++
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		} else {
			mu.Unlock()
			steady.ServeHTTP(w, request)
			mu.Lock()
		}
		inFlight--
		mu.Unlock()
	}))
	r.recordRefunds(12)
	assert.Equal(t, comparison.Counts{Calls: 12, Unchanged: 12}, r.run().Counts)
	assert.LessOrEqual(t, most, r.Concurrency)
	assert.LessOrEqual(t, early, r.Concurrency)
}

func TestNoAnswerIsNoPass(t *testing.T) {
	fixed := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
	}
	for name, c := range map[string]struct {
		model    http.Handler
		detail   string
		requests int64
	}{
		"an outage":              {fixed(503, "down"), "HTTP 503: down", maxOutages * 3},
		"a wrong key":            {fixed(401, `{"error":{"message":"bad key a-key-for-tests-1234"}}`), "bad key [REDACTED:credential]", maxOutages},
		"a request that is bad":  {fixed(400, `{"error":{"message":"too long"}}`), "refused the request: HTTP 400: too long", 10},
		"a page in place of one": {fixed(200, "<html>Sign in</html>"), "it sent <html>", maxOutages},
		"an error with 200":      {fixed(200, `{"error":{"message":"overloaded"}}`), "overloaded", maxOutages},
		"a retired old model": {http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			if request.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte("mini")) {
				generous.ServeHTTP(w, request)
			} else {
				http.NotFound(w, request)
			}
		}), "amount: 12 -> 249, which could not be confirmed (the old set-up: no answer", 30},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.model)
			r.Concurrency = 1
			r.recordRefunds(10)
			result := r.run()
			assert.Equal(t, comparison.Incomplete, result.Verdict)
			assert.Equal(t, comparison.Counts{Calls: 10, Errored: 10}, result.Counts)
			assert.Contains(t, result.Traces[0].Calls[0].Detail, c.detail)
			assert.LessOrEqual(t, r.requests.Load(), c.requests)
		})
	}
}

func TestACallThatCannotBeRebuiltIsNeverUnchanged(t *testing.T) {
	r := newRig(t, steady)
	r.recordRefunds(1)
	storetest.Append(t, r.Store, event.Draft{Event: event.Event{TraceID: r.ids[0], Kind: event.ModelCall, Channel: event.MCP, Model: "gpt-4o"}},
		event.Draft{Event: event.Event{TraceID: r.ids[0], Kind: event.End, Channel: event.Gateway}, Content: event.Content{Metadata: `{"calls_not_recorded":1}`}})
	result := r.run()
	assert.Equal(t, comparison.Counts{Calls: 3, Unchanged: 1, NotRebuilt: 2}, result.Counts)
	assert.Equal(t, comparison.Incomplete, result.Verdict)
}

func TestATamperedRunIsNoPass(t *testing.T) {
	r := newRig(t, steady)
	r.Store = catalog.New(t.TempDir())
	r.recordRefunds(2)
	storetest.Replace(t, r.Store, "payloads", "Refund order 1", "Refund order 7")
	plan, err := Prepare(t.Context(), r.Options, r.ids, false)
	require.NoError(t, err)
	assert.True(t, plan.lacking)
	assert.NotContains(t, plan.Traces, r.ids[1])
}

func TestFilesAreReadAsTheyAreSaved(t *testing.T) {
	write := func(content string) string {
		path := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	for _, saved := range []string{"a\né", "\ufeffa\r\né\r\n", "\xff\xfea\x00\n\x00\xe9\x00", "\n\na\ré\n"} {
		change, _, err := ChangeFlags{System: write(saved)}.Read()
		require.NoError(t, err)
		assert.Equal(t, "a\né", *change.System)
	}
	for saved, want := range map[string]string{"\ufeff\n\n": "empty", "a\xe9": "not text in UTF-8", "a\x00b\x00": "byte order mark"} {
		_, _, err := ChangeFlags{System: write(saved)}.Read()
		assert.ErrorContains(t, err, want)
	}
	for _, saved := range []string{`[{"name":"f"}]`, "\ufeff" + `{"tools":[{"name":"f"}]}`, `{"result":{"tools":[{"name":"f"}]}}`} {
		change, _, err := ChangeFlags{Tools: write(saved)}.Read()
		require.NoError(t, err)
		assert.JSONEq(t, `[{"name":"f"}]`, change.Tools)
	}
	for saved, want := range map[string]string{"[{": "not valid JSON", `{"name":"f"}`: "array of tools", `[{"name":"f"},3]`: "tool 2 has no name"} {
		_, _, err := ChangeFlags{Tools: write(saved)}.Read()
		assert.ErrorContains(t, err, want)
	}
}

// conversations returns the first trial of each of tau-bench's 50 airline tasks.
func conversations(t *testing.T) []sharedtest.TauRun {
	runs := slices.DeleteFunc(sharedtest.TauBench[sharedtest.TauRun](t), func(r sharedtest.TauRun) bool { return r.Trial != 0 })
	require.Len(t, runs, 50)
	return runs
}

const (
	// stray is how often the simulated model departs where a tool call was recorded.
	stray = 0.3
	// plantedTool is the tool whose arguments the planted change alters.
	plantedTool = "get_user_details"
)

// One batch goes the whole way, through the store and HTTP, with the planted change
// in it. Every other call shows that noise is not taken for a change.
func TestRealConversationsWithAStrayingModel(t *testing.T) {
	var mu sync.Mutex
	random, next := rand.New(rand.NewPCG(1, 4)), map[string][]chat.Part{}
	place := func(history []*chat.Message) string { return fmt.Sprint(len(history), history[0].Text()) }
	r := newRig(t, modeltest.Script(func(q modeltest.Question) []chat.Part {
		mu.Lock()
		defer mu.Unlock()
		if q.System() == meaning.Instructions { // about words that a stray left out
			return modeltest.Say(`{"why": "", "same": true}`)
		}
		reply := next[place(q.Messages)]
		switch last := reply[len(reply)-1]; {
		case last.Kind == chat.ToolCall && random.Float64() < stray:
			return modeltest.Call(last.Tool, fmt.Sprintf(`{"stray":%d}`, random.Int()))
		case last.Tool == plantedTool && q.Model != "gpt-4o":
			return modeltest.Call(plantedTool, `{"user_id":"someone_else"}`)
		}
		return reply
	}))
	touched := 0
	for _, conversation := range conversations(t) {
		messages := []*chat.Message{from(chat.System, modeltest.Say(fmt.Sprint("Task ", conversation.Task)))}
		planted := false
		for _, m := range conversation.Messages {
			said := from(chat.Role(m.Role), nil)
			switch {
			case m.Role == "system":
				continue
			case m.Role == "tool":
				said.Parts = []chat.Part{{Kind: chat.ToolResult, Text: m.Content}}
			case m.Content != "":
				said.Parts = modeltest.Say(m.Content)
			}
			for _, call := range m.Calls {
				said.Parts, planted = append(said.Parts, modeltest.Call(call.Function.Name, call.Function.Arguments)...), planted || call.Function.Name == plantedTool
			}
			next[place(messages)], messages = said.Parts, append(messages, said)
		}
		if r.record(messages...); planted {
			touched++
		}
	}
	result := r.run()
	t.Logf("%+v in %d requests; the change touches %d runs", result.Counts, result.Requests, touched)
	assert.Zero(t, result.Counts.Unjudged())
	assert.GreaterOrEqual(t, float64(result.Counts.Roots()), 0.9*float64(touched))
	others := 0
	for _, trace := range result.Traces {
		others += len(slices.DeleteFunc(trace.Calls, func(c comparison.Call) bool { return !c.Class.Stands() || c.Label == plantedTool }))
	}
	assert.LessOrEqual(t, others, 1, "the coin is not seeded, and a false alarm has a chance of up to 5%")
}
