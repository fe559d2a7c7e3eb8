package compare_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

type run []event.Draft

func call(tool, arguments, result string) event.Draft {
	return event.Draft{
		Event:   event.Event{Kind: event.ToolCall, Tool: tool, Status: event.OK},
		Content: event.Content{Input: arguments, Output: result},
	}
}

func decision(action, reasoning string, alternatives ...string) event.Draft {
	return event.Draft{
		Event:   event.Event{Kind: event.Decision},
		Content: event.Content{Action: action, Text: reasoning, Alternatives: alternatives},
	}
}

func said(words string) event.Draft {
	return event.Draft{Event: event.Event{Kind: event.ModelCall}, Content: event.Content{Output: words}}
}

func prompt(words string) event.Draft {
	return event.Draft{Event: event.Event{Kind: event.Prompt}, Content: event.Content{Text: words}}
}

func end(outcome event.Outcome, summary string) event.Draft {
	return event.Draft{Event: event.Event{Kind: event.End, Outcome: outcome, Final: true}, Content: event.Content{Text: summary}}
}

func with(d event.Draft, change func(*event.Draft)) event.Draft {
	change(&d)
	return d
}

func record(t *testing.T, st *catalog.Store, id string, steps run) {
	t.Helper()
	drafts := append(run{{Event: event.Event{Kind: event.Start}}}, steps...)
	for i := range drafts {
		if drafts[i].TraceID = id; drafts[i].Channel == "" {
			drafts[i].Channel = event.MCP
		}
	}
	storetest.Append(t, st, drafts...)
}

func compareRuns(t *testing.T, a, b run, ignore ...string) *compare.Result {
	t.Helper()
	st := storetest.New(t)
	record(t, st, "a", a)
	record(t, st, "b", b)
	result, err := compare.Stored(t.Context(), st, "a", "b", ignore)
	require.NoError(t, err)
	assertAddsUp(t, result)
	return result
}

func assertAddsUp(t *testing.T, r *compare.Result) {
	t.Helper()
	n := r.Counts
	assert.Equal(t, n.Steps, n.Behavioural+n.World+n.Cosmetic+n.Unchanged)
	assert.Len(t, r.Rows, n.Steps)
	assert.Len(t, findings(r), n.Steps-n.Unchanged)
	assert.Equal(t, n.Behavioural > 0, r.Root != nil)
}

// findings writes each finding as a line, in run order.
func findings(r *compare.Result) (lines []string) {
	add := func(place string, fs ...*compare.Finding) {
		for _, f := range fs {
			if f != nil {
				lines = append(lines, fmt.Sprintf("%s %d %s %s", place, f.Step, f.Class, f.Summary))
			}
		}
	}
	add("other", r.Other...)
	add("root", r.Root)
	add("follows", r.Following...)
	return lines
}

func TestFindings(t *testing.T) {
	get, notify := call("get_order", `{"id":7}`, "ok"), call("notify", `{}`, "sent")
	refund := func(amount string) event.Draft { return call("issue_refund", `{"amount":`+amount+`}`, "done") }
	at := func(d event.Draft, second int64) event.Draft {
		d.Channel, d.Time, d.SpanID = event.OTLP, time.Unix(1e9+second, 0), fmt.Sprint(second)
		return d
	}
	lasting := func(d event.Draft, second int64) event.Draft {
		d.Channel, d.Time, d.Duration = event.Proxy, time.Unix(1e9+second, 0), 5*time.Second
		return d
	}
	withID := func(id string) event.Draft {
		return with(call("f", "{}", "queued as "+id), func(d *event.Draft) { d.CallID = id })
	}
	half := func(d event.Draft, phase event.Phase) event.Draft {
		d.Channel, d.CallID, d.Phase = event.Hook, "call-1", phase
		return d
	}

	for name, c := range map[string]struct {
		a, b   run
		ignore []string
		want   []string
	}{
		"an argument, and what follows it": {
			a: run{said("Checking."), get, refund("12.0"), notify, end(event.Success, "")},
			b: run{said("Let me look."), get, refund("249.0"), call("notify", `{}`, "bounced"), end(event.Partial, "")},
			want: []string{
				"other 1 cosmetic model  output: Checking. -> Let me look.",
				"root 3 behavioural issue_refund  amount: 12.0 -> 249.0",
				"follows 4 world notify  result: sent -> bounced",
				"follows 5 behavioural outcome: success -> partial",
			},
		},
		"an inserted step shifts nothing": {
			a: run{get, refund("1"), refund("2"), notify}, b: run{get, refund("0"), refund("1"), refund("2"), notify},
			want: []string{`root 2 behavioural issue_refund  only in B: {"amount":0}`},
		},
		"a removed step": {
			a: run{get, notify}, b: run{notify},
			want: []string{`root 1 behavioural get_order  only in A: {"id":7}`},
		},
		"a changed call among repeats stays one finding": {
			a: run{refund("1"), refund("1"), refund("1"), get}, b: run{refund("9"), refund("1"), refund("1"), notify},
			want: []string{"root 1 behavioural issue_refund  amount: 1 -> 9", "follows 4 behavioural tool: get_order -> notify"},
		},
		"a repeated call is new where it repeats": {
			a: run{get}, b: run{get, get},
			want: []string{`root 2 behavioural get_order  only in B: {"id":7}`},
		},
		"calls in another order": {
			a: run{get, notify}, b: run{notify, get},
			want: []string{`root 1 behavioural get_order  only in A: {"id":7}`, `follows 3 behavioural get_order  only in B: {"id":7}`},
		},
		"wording cannot pull calls apart": {
			a: run{said("x"), said("y"), get}, b: run{get, said("x"), said("y")},
			want: []string{
				"other 1 cosmetic model  only in A: x", "other 2 cosmetic model  only in A: y",
				"other 4 cosmetic model  only in B: x", "other 5 cosmetic model  only in B: y",
			},
		},
		"a chosen action": {
			a: run{decision("approve", "fine")}, b: run{decision("decline", "risky")},
			want: []string{"root 1 behavioural decision  action: approve -> decline"},
		},
		"reasoning and a summary": {
			a: run{decision("approve", "fine"), end(event.Success, "Done.")}, b: run{decision("approve", "good"), end(event.Success, "Paid.")},
			want: []string{"other 1 cosmetic decision  reasoning: fine -> good", "other 2 cosmetic outcome  summary: Done. -> Paid."},
		},
		"spacing in prose, and the order of alternatives": {
			a: run{decision("approve", "all  fine\n", "x", "y")}, b: run{decision(" approve", "all fine", "y", "x")},
		},
		"key order, spacing, escapes and spellings of a number": {
			a: run{call("f", `{"a":12,"b":["é",1e2]}`, `{"x":0,"y":1}`)}, b: run{call("f", `{ "b": ["\u00e9", 100.00], "a": 12.0 }`, `{"y":1, "x":-0.0}`)},
		},
		"no arguments at all": {a: run{call("f", "", "")}, b: run{call("f", "{ }", "")}},
		"ids too long for a float": {
			a: run{refund("9007199254740993")}, b: run{refund("9007199254740992")},
			want: []string{"root 1 behavioural issue_refund  amount: 9007199254740993 -> 9007199254740992"},
		},
		"a number and a string": {
			a: run{refund("12")}, b: run{refund(`"12"`)},
			want: []string{`root 1 behavioural issue_refund  amount: 12 -> "12"`},
		},
		"null and nothing": {
			a: run{call("f", `{"to":[{"cc":null}]}`, "")}, b: run{call("f", `{"to":[{}]}`, "")},
			want: []string{"root 1 behavioural f  to[0].cc: null -> (none)"},
		},
		"a key twice": {
			a: run{call("f", `{"n":1,"n":2}`, "")}, b: run{call("f", `{"n":2}`, "")},
			want: []string{`root 1 behavioural f  arguments: {"n":1,"n":2} -> {"n":2}`},
		},
		"arguments that are not JSON": {
			a: run{call("sh", "rm ./x", "")}, b: run{call("sh", "rm . /x", "")},
			want: []string{"root 1 behavioural sh  arguments: rm ./x -> rm . /x"},
		},
		"the same call fails": {
			a: run{get}, b: run{with(get, func(d *event.Draft) { d.Status = event.TimedOut })},
			want: []string{"other 1 world get_order  status: success -> timeout"},
		},
		"another prompt": {
			a: run{prompt("yes")}, b: run{prompt("no")},
			want: []string{"other 1 world prompt  text: yes -> no"},
		},
		"a run that has not ended": {
			a: run{end(event.Success, "")}, b: run{},
			want: []string{"root 1 behavioural outcome: success -> active"},
		},
		"ignored keys": {
			a:      run{call("f", `{"rid":1,"user":{"id":1},"legs":[{"at":1}],"id":1}`, ""), call("g", "", `{"rid":1}`)},
			b:      run{call("f", `{"user":{"id":2,"rid":3},"legs":[{"at":2}],"id":2}`, ""), call("g", "", `{"rid":2}`)},
			ignore: []string{"rid", " user.id", "legs[].at", ""},
			want:   []string{"root 1 behavioural f  id: 1 -> 2"},
		},
		"a pattern, and a key within a string": {
			a:      run{call("f", `{"at":"by 10:41","@id":1}`, `{"text":"{\"rid\":1}"}`)},
			b:      run{call("f", `{"at":"by 11:07","@id":2}`, `{"text":"{\"rid\":2}"}`)},
			ignore: []string{`\d{1,2}:\d\d`, "rid,trace", "@id"},
		},
		"an index names one element": {
			a: run{call("f", `{"legs":[{"at":1},{"at":2}]}`, "")}, b: run{call("f", `{"legs":[{"at":3},{"at":4}]}`, "")},
			ignore: []string{"legs[0].at"}, want: []string{"root 1 behavioural f  legs[1].at: 2 -> 4"},
		},
		"an ignored key is a whole key": {
			a: run{call("f", `{"paid":1}`, "")}, b: run{call("f", `{"paid":2}`, "")}, ignore: []string{"id"},
			want: []string{"root 1 behavioural f  paid: 1 -> 2"},
		},
		"parallel calls in another order": {
			a: run{lasting(get, 1), lasting(refund("1"), 2), lasting(refund("2"), 3), lasting(notify, 20)},
			b: run{lasting(refund("2"), 1), lasting(refund("1"), 2), lasting(get, 3), lasting(notify, 20)},
		},
		"parallel in one run only": {a: run{lasting(get, 1), lasting(notify, 2)}, b: run{notify, get}},
		"a change among parallel calls": {
			a:    run{lasting(refund("1"), 1), lasting(refund("2"), 2), lasting(get, 3)},
			b:    run{lasting(get, 1), lasting(refund("2"), 2), lasting(refund("9"), 3)},
			want: []string{"root 3 behavioural issue_refund  amount: 1 -> 9"},
		},
		"a call that waited for another": {
			a: run{lasting(get, 1), lasting(notify, 9)}, b: run{lasting(notify, 1), lasting(get, 9)},
			want: []string{`root 1 behavioural get_order  only in A: {"id":7}`, `follows 3 behavioural get_order  only in B: {"id":7}`},
		},
		"a call's own id":             {a: run{withID("call_9f8e7d6c5b")}, b: run{withID("call_0a1b2c3d4e")}},
		"an end that judges nothing":  {a: run{end(event.Ended, "")}, b: run{end(event.Success, "")}},
		"spans go by their own times": {a: run{at(get, 1), at(notify, 2)}, b: run{at(notify, 9), at(get, 8)}},
		"two halves are one call": {
			a: run{get}, b: run{half(call("get_order", `{"id":7}`, ""), event.Request), half(call("get_order", "", "ok"), event.Result)},
		},
		"reviews are not part of a run": {a: run{get}, b: run{get, {Event: event.Event{Kind: event.Review, Status: event.Approved}}}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, findings(compareRuns(t, c.a, c.b, c.ignore...)))
		})
	}
}

func TestNotesSayWhatCannotBeSeen(t *testing.T) {
	using := func(model string) event.Draft { return with(said("hi"), func(d *event.Draft) { d.Model = model }) }
	secret := call("f", "", "[REDACTED:password]")
	assert.Equal(t, []string{
		`"Follows" means later in the run, not proven cause.`,
		"The runs used different models: old in A, new in B.",
		"Run B has not ended, so more steps may come.",
		"Run B recorded no arguments for 1 of its tool calls, so a change in them cannot be seen.",
		"Run B had secrets redacted, so a change in them cannot be seen.",
	}, compareRuns(t, run{using("old"), end(event.Success, "")}, run{using("new"), secret}).Notes)
	assert.Contains(t, compareRuns(t, run{said("hi")}, run{}).Notes,
		"Neither run recorded a tool call or a decision, so only the outcome can show a change in behaviour.")
}

func TestAFindingIsSmallAndStillShowsTheChange(t *testing.T) {
	long := strings.Repeat("長", 100_000)
	arguments := func(middle string) string {
		members := make([]string, 20)
		for i := range members {
			members[i] = fmt.Sprintf(`"%d%s":"%s"`, i, long[:3000], long+middle+long)
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	root := compareRuns(t, run{call(long[:999], arguments("前"), "")}, run{call(long[:999], arguments("後"), "")}).Root
	require.NotNil(t, root)
	assert.True(t, root.MoreChanges)
	assert.Regexp(t, "…長+前長+… -> …長+後長+…$", root.Summary)
	assert.True(t, utf8.ValidString(root.Summary))
	encoded, err := json.Marshal(root)
	require.NoError(t, err)
	assert.Less(t, len(encoded), 5000)
}

func TestATamperedRunIsNeverUnchanged(t *testing.T) {
	st := catalog.New(t.TempDir())
	record(t, st, "a", run{call("refund", "120", "")})
	record(t, st, "b", run{call("refund", "249", "")})
	storetest.Replace(t, st, "payloads", `"input":"249"`, `"input":"120"`)
	for _, ids := range [][2]string{{"a", "b"}, {"b", "a"}, {"b", "b"}} {
		_, err := compare.Stored(t.Context(), st, ids[0], ids[1], nil)
		assert.ErrorAs(t, err, new(*ledger.TamperError), "%s", ids)
	}
}

func TestAnErasedRunIsNeverUnchanged(t *testing.T) {
	st := storetest.New(t)
	record(t, st, "a", run{call("refund", "12", "")})
	require.NoError(t, st.Erase(t.Context(), "a", "asked to", nil))
	_, err := compare.Stored(t.Context(), st, "a", "a", nil)
	assert.ErrorIs(t, err, compare.ErrIncomparable)
	assert.ErrorContains(t, err, `"a" was erased`)
}
