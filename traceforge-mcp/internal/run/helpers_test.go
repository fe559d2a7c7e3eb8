package run_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/otlp"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/price"
)

// draftsIn returns the events of a file of OTLP requests.
func draftsIn(t testing.TB, path string) []event.Draft {
	t.Helper()
	f, err := os.Open(path)
	require.NoError(t, err)
	defer f.Close()
	drafts, err := otlp.Drafts(f, event.Import)
	require.NoError(t, err)
	return drafts
}

// seal gives the drafts what a store would: their places and their prices.
func seal(drafts []event.Draft) []event.Draft {
	drafts = slices.Clone(drafts)
	for i := range drafts {
		d := &drafts[i]
		d.Seq, d.Time, d.Recorded = int64(i+1), d.Time.UTC(), at(3_600_000+i)
		if !d.Priced {
			d.Cost, d.Priced = price.Of(&d.Event)
		}
	}
	return drafts
}

func readAs(detail run.Detail, events []event.Draft) *run.Run {
	r := run.NewReader(detail)
	for i := range events {
		r.Add(&events[i].Event, &events[i].Content)
	}
	return r.Run()
}

// read returns the reading of the drafts as one run. It checks that neither the
// order in which their events are read nor a brief reading changes it.
func read(t testing.TB, drafts ...event.Draft) *run.Run {
	t.Helper()
	events := seal(drafts)
	whole := readAs(run.Whole, events)
	requireBriefAgrees(t, whole, events)
	for seed := range uint64(2) {
		shuffle(events, seed)
		require.Equal(t, whole, readAs(run.Whole, events), "in another order")
		requireBriefAgrees(t, whole, events)
	}
	return whole
}

func shuffle(drafts []event.Draft, seed uint64) {
	rand.New(rand.NewPCG(seed, 1)).Shuffle(len(drafts), func(i, j int) { drafts[i], drafts[j] = drafts[j], drafts[i] })
}

// requireBriefAgrees checks that a brief reading has the figures of a whole one, and
// its steps once each is filled in from just the events that it needs.
func requireBriefAgrees(t testing.TB, whole *run.Run, events []event.Draft) {
	t.Helper()
	brief := readAs(run.Brief, events)
	require.Equal(t, whole.Figures, brief.Figures)
	require.Equal(t, whole.Story, brief.Story)
	require.Len(t, brief.Steps, len(whole.Steps))
	var sum run.Counts
	for i, want := range whole.Steps {
		var contents run.Contents
		needs := brief.Needs(i)
		for _, d := range events {
			if slices.Contains(needs, run.Source{TraceID: d.TraceID, Seq: d.Seq}) {
				contents.Add(&d.Event, &d.Content)
			}
		}
		got := brief.Filled(i, &contents)
		if got.Model != nil && got.Model.Partial {
			got.Model, want.Model = nil, nil
		}
		require.Equal(t, want, got, "a brief reading")
		for _, row := range brief.SubtotalsOf(i) {
			sum.Add(+1, row.Counts)
		}
	}
	require.Equal(t, whole.Counts, sum)
}

// readEach reads each trace as a run of its own, and returns the earliest first.
func readEach(t testing.TB, drafts []event.Draft) []*run.Run {
	t.Helper()
	traces := map[string][]event.Draft{}
	for _, d := range drafts {
		traces[d.TraceID] = append(traces[d.TraceID], d)
	}
	var runs []*run.Run
	for _, trace := range traces {
		runs = append(runs, read(t, trace...))
	}
	slices.SortFunc(runs, func(a, b *run.Run) int { return cmp.Or(a.Started.Compare(b.Started), a.Ended.Compare(b.Ended)) })
	return runs
}

func stepsOf(r *run.Run, kind event.Kind) []run.Step {
	return slices.DeleteFunc(slices.Clone(r.Steps), func(s run.Step) bool { return s.Kind != kind })
}

const trace = "0123456789abcdef0123456789abcdef"

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func at(ms int) time.Time { return epoch.Add(time.Duration(ms) * time.Millisecond) }

func spanID(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%016x", n)
}

// span describes a span. Its times are in milliseconds, and an end of -1 is none.
type span struct {
	id, parent, start, end int
	name, scope            string
	// attributes and more are members of a JSON object: of its attributes, and
	// of the rest of its metadata.
	attributes, more string
}

func (s span) draft(t testing.TB) event.Draft {
	t.Helper()
	w := &wire.Span{TraceID: trace, SpanID: spanID(s.id), ParentID: spanID(s.parent), Name: s.name, Start: wire.Uint64(at(s.start).UnixNano())}
	if s.end >= 0 {
		w.End = wire.Uint64(at(s.end).UnixNano())
	}
	metadata := fmt.Sprintf(`{"resource":{"service.name":"shop"},"scope":{"name":%q},"attributes":{%s}`, s.scope, s.attributes)
	if s.more != "" {
		metadata += "," + s.more
	}
	require.NoError(t, w.SetMetadata(metadata+"}"))
	d, err := otlp.SpanDraft(w, event.OTLP)
	require.NoError(t, err)
	require.NoError(t, d.Normalize())
	return d
}

func drafts(t testing.TB, spans ...span) (all []event.Draft) {
	t.Helper()
	for _, s := range spans {
		all = append(all, s.draft(t))
	}
	return all
}

// readSpans returns the reading of the spans, which must not depend on the order
// in which they arrive.
func readSpans(t testing.TB, spans ...span) *run.Run {
	t.Helper()
	all := drafts(t, spans...)
	r := read(t, all...)
	slices.Reverse(all)
	reversed := read(t, all...)
	require.Equal(t, r.Figures, reversed.Figures)
	require.Equal(t, r.Story, reversed.Story)
	return r
}

// logRecord returns the event of a log record in the span parent.
func logRecord(parent, ms int, name, members string) event.Draft {
	d := event.Draft{
		Event:   event.Event{TraceID: trace, Kind: event.Note, Channel: event.OTLP, ParentID: spanID(parent), Time: at(ms)},
		Content: event.Content{Name: name, Metadata: `{"log":true,` + members + `}`},
	}
	run.Label(&d)
	return d
}

// sealed returns an event whose own fields say what it means.
func sealed(channel event.Channel, kind event.Kind, ms int, fill func(*event.Draft)) event.Draft {
	d := event.Draft{Event: event.Event{TraceID: "t", Channel: channel, Kind: kind, Time: at(ms), Agent: "helper"}}
	if fill != nil {
		fill(&d)
	}
	return d
}

// These return the attributes of spans, in OpenTelemetry's convention.

func agent(name string) string {
	return fmt.Sprintf(`"gen_ai.operation.name":"invoke_agent","gen_ai.agent.name":%q`, name)
}

func tool(name, arguments string) string {
	return fmt.Sprintf(`"gen_ai.operation.name":"execute_tool","gen_ai.tool.name":%q,"gen_ai.tool.call.arguments":%q`, name, arguments)
}

const gpt = `"gen_ai.operation.name":"chat","gen_ai.request.model":"gpt-4o"`

func tokens(in, out int) string {
	return fmt.Sprintf(`,"gen_ai.usage.input_tokens":%d,"gen_ai.usage.output_tokens":%d`, in, out)
}

func turnParts(sent, reply string) string {
	return fmt.Sprintf(`,"gen_ai.input.messages":%q,"gen_ai.output.messages":%q`, "["+sent+"]", "["+reply+"]")
}

const failed = `"status":{"code":2}`

// outline returns a line for each step that is neither plumbing nor a span.
func outline(r *run.Run) (lines []string) {
	for _, s := range r.Steps {
		if s.Plumbing || s.Kind == event.Span {
			continue
		}
		words := []string{string(s.Kind), s.Name, s.Text, s.Input, s.Output, string(s.Status)}
		if s.Inferred {
			words = append(words, "(inferred)")
		}
		lines = append(lines, strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " "))
	}
	return lines
}
