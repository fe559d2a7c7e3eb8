package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/ci"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/modeldiff"
)

func printEstimate(w io.Writer, p *modeldiff.Plan) {
	say(w, "%s in %s, of which %d can be asked again",
		text.Count(p.Calls, "model call"), text.Count(len(p.Traces), "trace"), p.Estimate.Requests)
	if p.NotAsked > 0 {
		say(w, "the change does not touch %s, which will not be asked", text.Count(p.NotAsked, "other call"))
	}
	if p.Estimate.Requests == 0 {
		return
	}
	say(w, "estimate: %s", describeEstimate(p.Estimate.Plus(p.Judging)))
	if p.Judging.Requests > 0 {
		say(w, "of that, the judge: %s", describeEstimate(p.Judging))
	}
	say(w, "each call that differs takes more: about 10 to 20 requests, to confirm a change or to find it noise")
	switch {
	case p.Play != nil && p.Player.Sandbox.Unsealed:
		say(w, "the program runs once for each trace, with no sandbox: its tools really run")
	case p.Play != nil:
		say(w, "the program runs once for each trace, in the sandbox")
	}
}

// printPrompts lists system prompts, each from near the place where it leaves the others.
func printPrompts(w io.Writer, prompts []modeldiff.Prompt) {
	const most, width, lead = 10, 150, 40
	say(w, "the selected calls have %s:", text.Count(len(prompts), "system prompt"))
	listed := prompts[:min(len(prompts), most)]
	for _, p := range listed {
		shared := 0
		for _, other := range listed {
			if other != p {
				shared = max(shared, sharedStart(p.Text, other.Text))
			}
		}
		shown := text.Shorten(p.Text, width)
		if shared > width-lead {
			shown = text.Shorten(p.Text, lead) + text.Shorten(p.Text[len(text.Clip(p.Text, shared-lead)):], width-lead)
		}
		fmt.Fprintf(w, "  %9s  %s\n", text.Count(p.Calls, "call"), text.Line(cmp.Or(shown, "(none)")))
	}
	if len(prompts) > most {
		fmt.Fprintf(w, "  and %d more\n", len(prompts)-most)
	}
}

func sharedStart(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// callProgress draws a bar on a terminal. A log gets a line now and then instead.
func callProgress(w io.Writer) (update func(done, total int64), finish func()) {
	if term.Is(w) {
		return term.Progress(w, "comparing calls")
	}
	last := time.Now()
	return func(done, total int64) {
		if time.Since(last) > 5*time.Second {
			say(w, "compared %d of %d calls", done, total)
			last = time.Now()
		}
	}, func() {}
}

// maxListed is how many calls of a kind that is no finding are printed.
const maxListed = 5

func printModelDiff(out io.Writer, r *comparison.Result) error {
	w := bufio.NewWriter(out)
	n := r.Counts
	fmt.Fprintf(w, "Calls compared: %d in %s (%s)\n\n%s\n", n.Calls, text.Count(len(r.Traces), "trace"), n, r.Headline())

	for _, kind := range comparison.Kinds() {
		printCalls(w, r.Traces, kind)
	}
	printList(w, "Volatile arguments, which the old set-up varies too", r.Volatile)
	printList(w, "Adapted for the model", r.Adapted)
	var programNotes []string
	for _, trace := range r.Traces {
		for _, note := range trace.Notes {
			programNotes = append(programNotes, trace.TraceID+"  "+note)
		}
	}
	printList(w, "While the program ran", programNotes)
	printExcluded(w, r.Excluded)

	fmt.Fprintln(w)
	if r.NotAsked > 0 {
		fmt.Fprintf(w, "Skipped:  %s, which the change does not touch\n", text.Count(r.NotAsked, "call"))
	}
	if s := r.CostUSD; s != nil {
		fmt.Fprintf(w, "Cost:     %s -> %s%s, over %s\n",
			text.Dollars(s.Recorded, 0), text.Dollars(s.New, 0), percent(s), text.Count(s.Calls, "call"))
	} else {
		fmt.Fprintln(w, "Cost:     not known for both set-ups")
	}
	if s := r.LatencyMS; s != nil {
		took := func(ms float64) string { return text.Duration(time.Duration(ms * float64(time.Millisecond))) }
		fmt.Fprintf(w, "Latency:  %s -> %s%s, the median of %s\n",
			took(s.Recorded), took(s.New), percent(s), text.Count(s.Calls, "call"))
	} else {
		fmt.Fprintln(w, "Latency:  not known for both set-ups")
	}
	fmt.Fprintf(w, "Spent:    %s on %s", text.Dollars(r.SpentUSD, int64(r.Unpriced)), text.Count(r.Requests, "request"))
	if r.JudgeRequests > 0 {
		fmt.Fprintf(w, ", %d of them to the judge", r.JudgeRequests)
	}
	if r.Reused > 0 {
		fmt.Fprintf(w, ", with %s kept from before", text.Count(r.Reused, "answer"))
	}
	fmt.Fprintf(w, "\nId:       %s\n", text.Line(text.Join(", for the change ", r.ID, r.ChangeID)))
	for _, note := range r.Notes {
		fmt.Fprintln(w, text.Line(note))
	}
	return w.Flush()
}

func percent(s *comparison.Shift) string {
	if s.Recorded == 0 {
		return ""
	}
	return fmt.Sprintf(" (%+.0f%%)", 100*(s.New/s.Recorded-1))
}

// describe returns the account of a call among those of its kind.
func describe(c comparison.Call, kind comparison.Kind) string {
	switch {
	case kind.Stands:
		return describeFinding(c)
	case kind.Asked:
		return text.Line(c.Asked)
	}
	return describeCall(c)
}

func describeCall(c comparison.Call) string {
	c.Why = ""
	return text.Line(text.Join("  ", c.Label, c.Account()))
}

func describeFinding(c comparison.Call) string {
	lines := []string{describeCall(c)}
	for _, change := range c.Changes[min(1, len(c.Changes)):] {
		lines = append(lines, text.Line(change.String()))
	}
	if c.Why != "" {
		lines = append(lines, "the judge: "+text.Line(c.Why))
	}
	if c.Asked != "" {
		lines = append(lines, "the request had changed: "+text.Line(c.Asked))
	}
	return strings.Join(lines, "\n      ")
}

// printCalls lists the calls of one kind. Only findings are listed in full.
func printCalls(w io.Writer, traces []comparison.Trace, kind comparison.Kind) {
	found := 0
	for _, trace := range traces {
		for _, c := range trace.Calls {
			if !kind.Holds(c) {
				continue
			}
			found++
			if found == 1 {
				fmt.Fprintf(w, "\n%s:\n", kind.Title)
			}
			if kind.Stands || found <= maxListed {
				fmt.Fprintf(w, "  %s  call %d  %s\n", text.Line(trace.TraceID), c.Number, describe(c, kind))
			}
		}
	}
	if !kind.Stands && found > maxListed {
		fmt.Fprintf(w, "  and %d more, which --json lists\n", found-maxListed)
	}
}

func printList(w io.Writer, title string, lines []string) {
	const most = 10
	if len(lines) > 0 {
		fmt.Fprintf(w, "\n%s:\n", title)
	}
	for _, line := range lines[:min(len(lines), most)] {
		fmt.Fprintf(w, "  %s\n", text.Line(line))
	}
	if len(lines) > most {
		fmt.Fprintf(w, "  and %d more, which --json lists\n", len(lines)-most)
	}
}

func printExcluded(w io.Writer, excluded []comparison.Excluded) {
	var lines []string
	for _, left := range excluded {
		lines = append(lines, left.TraceID+"  "+left.Reason)
	}
	printList(w, "Traces left out", lines)
}

// modelDiffReport returns the result for CI, with a check for each run.
func modelDiffReport(title string, r *comparison.Result) *ci.Report {
	report := &ci.Report{Title: title, Summary: text.Join("\n", r.Headline(), r.Counts.String(), strings.Join(r.Notes, "\n"))}
	outcomes := map[comparison.Verdict]ci.Outcome{comparison.Passed: ci.Passed, comparison.Changed: ci.Failed}
	accounted := r.Verdict != comparison.Incomplete
	for _, trace := range r.Traces {
		check := ci.Check{Name: trace.TraceID, Outcome: outcomes[trace.Verdict()]}
		if check.Outcome != ci.Passed {
			var detail strings.Builder
			for _, kind := range comparison.Kinds() {
				printCalls(&detail, []comparison.Trace{trace}, kind)
			}
			check.Message, check.Detail, accounted = trace.Counts().String(), strings.TrimSpace(detail.String()), true
		}
		report.Checks = append(report.Checks, check)
	}
	if !accounted { // by any one run
		var detail strings.Builder
		printExcluded(&detail, r.Excluded)
		batch := ci.Check{Name: "the batch", Message: r.Headline(), Detail: strings.TrimSpace(detail.String())}
		report.Checks = append(report.Checks, batch)
	}
	return report
}
