package standin

import (
	"fmt"
	"time"
)

// SampleChange is the change id of the model upgrade in [Sample].
const SampleChange = "upgrade-to-atlas-2"

// Sample returns a made-up travel agency's account: four traces from 21 to 23
// September 2026, three of them compared after a model upgrade. The upgrade has
// two roots, of which one is confirmed and one is noise.
func Sample() *Account {
	day := func(d, hour int) time.Time { return time.Date(2026, time.September, d, hour, 0, 0, 0, time.UTC) }
	tool := func(name, payload string) Step { return Step{Attrs: map[string]string{"tool": name}, Payload: payload} }
	search := tool("search_fares", `{"input":{"to":"LIS"},"output":{"economy":212.40,"business":980}}`)
	book := tool("book_fare", `{"input":{"cabin":"economy","account":12345678901234567890},"output":{"ok":true}}`)
	choose := Step{Kind: "LLM_CALL", Attrs: map[string]string{"model": "atlas-1"}, Payload: `{"input":"Choose a fare.","output":"economy"}`}

	searched := Row{Site: "site-0", Classification: "NO_CHANGE", Label: "search_fares", Reached: true}
	chose := func(model, classification, detail string) Row {
		return Row{Site: "site-1", Classification: classification, Label: "Choose a fare.", Detail: detail, Model: model, Reached: true}
	}
	booked := func(detail string) Row {
		return Row{Site: "site-2", Classification: "BEHAVIOURAL", Label: "book_fare", Detail: detail, Consequent: true, Reached: true}
	}
	upgrade := func(id, clock string, rows ...Row) Run {
		return Run{ID: id, CreatedAt: "2026-09-24T" + clock + "+00:00", ChangeID: SampleChange, Model: "atlas-2", Rows: rows}
	}
	control := func(of, clock string, rows ...Row) Run {
		run := upgrade(of+"_control", clock, rows...)
		run.Model, run.IsControl, run.ControlOf = "atlas-1", true, of
		return run
	}

	var account Account
	account.Add(Trace{ID: "trip-lisbon", Start: day(21, 9), Steps: []Step{search, choose, book}, Runs: []Run{
		control("mdr_lisbon", "10:05:00", searched, chose("atlas-1", "NO_CHANGE", "")),
		upgrade("mdr_lisbon", "10:04:00", searched, chose("atlas-2", "BEHAVIOURAL", "cabin: economy -> business"), booked("price: 212.40 -> 980")),
	}})
	account.Add(Trace{ID: "trip-osaka", Start: day(22, 8), Steps: []Step{search, choose, book}, Runs: []Run{
		control("mdr_osaka", "10:03:00", searched, chose("atlas-1", "BEHAVIOURAL", "seat: aisle -> middle")),
		upgrade("mdr_osaka", "10:02:00", searched, chose("atlas-2", "BEHAVIOURAL", "seat: aisle -> window"), booked("seat: 14C -> 14A")),
	}})
	book.Diverged = true
	account.Add(Trace{ID: "trip-quito", Start: day(22, 23), Steps: []Step{search, choose, book}, Runs: []Run{
		upgrade("mdr_quito", "10:01:00", searched, chose("atlas-2", "COSMETIC", "the same fare, in other words")),
	}})
	account.Add(Trace{ID: "visa-handoff", Start: day(23, 0), Steps: []Step{
		search,
		{Kind: "MSG_SEND", Payload: `{"message":"Is a visa needed?"}`},
		{Kind: "MSG_RECV", Agent: "visa-agent", Payload: `{"message":"Is a visa needed?"}`},
		{Kind: "CAPTURE_GAP", Agent: "visa-agent", Attrs: map[string]string{"reason": "unsupported_call"}},
		{Kind: "CAPTURE_GAP", Attrs: map[string]string{"reason": "run_summary", "undeclared_gaps": "2"}},
	}})
	return &account
}

// Fleet returns an account of n like traces that started step apart, trace-0000
// being the newest. Each has one comparison, mdr_0000 and so on, with one root,
// under the change id "rollout".
func Fleet(n int, step time.Duration) *Account {
	var account Account
	newest := time.Date(2026, time.September, 22, 12, 0, 0, 1, time.UTC)
	for i := range n {
		start := newest.Add(-time.Duration(i) * step)
		account.Add(Trace{
			ID:    fmt.Sprintf("trace-%04d", i),
			Start: start,
			Steps: []Step{{Agent: fmt.Sprintf("agent-%d", i%10), Payload: `{"input":{},"output":{}}`}},
			Runs: []Run{{
				ID: fmt.Sprintf("mdr_%04d", i), CreatedAt: start.Add(time.Hour).Format(time.RFC3339), ChangeID: "rollout",
				Rows: []Row{{Site: "site-0", Classification: "BEHAVIOURAL", Detail: "1 -> 2", Reached: true}},
			}},
		})
	}
	return &account
}
