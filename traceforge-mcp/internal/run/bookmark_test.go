package run_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/agenttest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
)

// follower reads a growing run as a catalog does, and keeps its bookmark as JSON.
type follower struct {
	window int
	events []event.Draft
	mark   []byte
	loaded int // events, in the last reading
}

func (f *follower) add(t testing.TB, more []event.Draft) (run.Figures, run.Story) {
	t.Helper()
	var mark *run.Bookmark
	if f.mark != nil {
		require.NoError(t, json.Unmarshal(f.mark, &mark))
	}
	f.events, f.loaded = append(f.events, more...), 0
	refs := make([]run.Ref, len(f.events))
	for i := range f.events {
		refs[i] = run.RefOf(int64(i), &f.events[i].Event)
	}
	if added := refs[len(refs)-len(more):]; mark.Takes(added) {
		refs = added
	} else {
		mark = nil
	}
	figures, story, mark, err := run.ContinueWithin(f.window, mark, refs, func(refs []run.Ref, add func(run.Ref, *event.Event, *event.Content)) error {
		for _, ref := range refs {
			add(ref, &f.events[ref.Trace].Event, &f.events[ref.Trace].Content)
		}
		f.loaded += len(refs)
		return nil
	})
	require.NoError(t, err)
	f.mark, err = json.Marshal(mark, json.Deterministic(true))
	require.NoError(t, err)
	return figures, story
}

// checkFollowing checks that a run which is read in a window, at once or as it grows,
// reads as it does whole.
func checkFollowing(t *testing.T, window int, drafts []event.Draft) {
	t.Helper()
	checkSealed(t, window, seal(drafts))
}

func checkSealed(t *testing.T, window int, events []event.Draft) {
	t.Helper()
	want := readAs(run.Brief, events)
	once, growing := &follower{window: window}, &follower{window: window}
	figures, story := once.add(t, events)
	require.NotEqual(t, "null", string(once.mark), "the run is too short to test the window")
	if want.Spread > 0 {
		want.Spread = figures.Spread // which only a run that is read in parts needs
	}
	require.Equal(t, want.Figures, figures)
	require.Equal(t, want.Story, story)

	random := rand.New(rand.NewPCG(1, 2))
	for rest := events; len(rest) > 0; {
		n := min(len(rest), 1+random.IntN(len(events)/4))
		figures, story = growing.add(t, rest[:n])
		rest = rest[n:]
	}
	require.Equal(t, want.Figures, figures)
	require.Equal(t, want.Story, story)
	require.Equal(t, string(once.mark), string(growing.mark))
}

func loop(t testing.TB, turns int) (events []event.Draft) {
	longRun(t, turns, 10, func(d event.Draft) { events = append(events, d) })
	return events
}

func TestWindowReadsAsTheWhole(t *testing.T) {
	events := loop(t, 100)
	checkFollowing(t, 8, events)

	t.Run("a late root that repeats the usage", func(t *testing.T) {
		checkFollowing(t, 8, append(events[1:], span{id: 1, end: 5000, attributes: agent("a") + tokens(10_000, 1000)}.draft(t)))
	})
	t.Run("a cost that is stated for all", func(t *testing.T) {
		checkFollowing(t, 8, append(events[1:], span{id: 1, end: 5000, attributes: agent("a") + `,"gen_ai.usage.cost":5`}.draft(t)))
	})
	t.Run("a result long after its request", func(t *testing.T) {
		half := func(ms int, phase event.Phase, status event.Status) event.Draft {
			return sealed(event.Proxy, event.ToolCall, ms, func(d *event.Draft) { d.Tool, d.CallID, d.Phase, d.Status = "slow", "s", phase, status })
		}
		checkFollowing(t, 8, slices.Concat([]event.Draft{half(5, event.Request, "")}, events, []event.Draft{half(990, event.Result, event.Error)}))
	})
	t.Run("a long sub-agent between two calls of one reply", func(t *testing.T) {
		inner := slices.Clone(events)
		inner[0].ParentID = spanID(1004)
		const results = `,{"role":"tool","tool_call_id":"a","content":"1"},{"role":"tool","tool_call_id":"b","content":"2"}`
		checkFollowing(t, 8, slices.Concat(inner, drafts(t,
			span{id: 1001, start: -20, end: 2000, attributes: agent("lead")},
			span{id: 1002, parent: 1001, start: -19, end: -10, attributes: gpt + turnParts(question, asksTwo)},
			span{id: 1004, parent: 1001, start: -5, end: 1005, attributes: tool("sky", `{"town":"A"}`)},
			span{id: 1005, parent: 1001, start: 1010, end: 1015, attributes: tool("sky", `{"town":"B"}`)},
			span{id: 1006, parent: 1001, start: 1020, end: 1025, attributes: gpt + turnParts(question+","+asksTwo+results, "")})))
	})
}

var idPattern = regexp.MustCompile(`\b(call_|chatcmpl-|resp_|msg_|toolu_)`)

func TestWindowReadsRealFrameworksAsTheWhole(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(sharedtest.Path(t, "frameworks"), "*", "A.jsonl"))
	require.NoError(t, err)
	// Each run has its turn in one trace, with ids of its own.
	var all []event.Draft
	for i, file := range files {
		drafts := draftsIn(t, file)
		began := slices.MinFunc(drafts, func(a, b event.Draft) int { return a.Time.Compare(b.Time) }).Time
		for _, d := range drafts {
			d.TraceID, d.Time = trace, epoch.Add(time.Duration(i)*time.Hour+d.Time.Sub(began))
			d.Content.Metadata = idPattern.ReplaceAllString(d.Content.Metadata, fmt.Sprint("${1}", i, "x"))
			all = append(all, d)
		}
	}
	checkFollowing(t, 32, all)
}

// The hooks are fed today, so they lie after all of the session's other events.
func TestWindowReadsRealSessionsAsTheWhole(t *testing.T) {
	for _, agent := range []string{"claude-code", "codex", "gemini-cli"} {
		dir := sharedtest.Path(t, "coding-agents/"+agent)
		capture := agenttest.Capture{
			Hooks: filepath.Join(dir, "hooks.jsonl"), OTLP: filepath.Join(dir, "otlp.jsonl"),
			Transcripts: filepath.Join(dir, "transcript"), Named: "nowhere",
		}
		for order, window := range map[string]int{"t": 8, "th": 8, "toh": 24} {
			t.Run(agent+"/"+order, func(t *testing.T) {
				st := agenttest.NewStore(t)
				capture.Feed(t, st, order)
				session, err := st.Summary(agenttest.Listed(t, st)[0])
				require.NoError(t, err)
				var events []event.Draft
				for r, err := range st.EventsOf(session.Traces, 1) {
					require.NoError(t, err)
					events = append(events, event.Draft{Event: r.Event, Content: r.Content})
				}
				checkSealed(t, window, events)
			})
		}
	}
}

func TestOneMoreEventLoadsAsManyHoweverLongTheRun(t *testing.T) {
	for _, turns := range []int{200, 2000} {
		events := seal(loop(t, turns))
		f := &follower{window: 16}
		f.add(t, events[:len(events)-1])
		figures, _ := f.add(t, events[len(events)-1:])
		assert.EqualValues(t, turns, figures.ToolCalls)
		assert.Less(t, f.loaded, 60)
		assert.Less(t, len(f.mark), 32_000)
	}
}
