package term

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/outline"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// maxFaults is how many faults are listed beside a verdict.
const maxFaults = 10

// rowWidth is the most bytes of recorded text in a row of a run's header.
const rowWidth = 500

// View says how a run is shown.
type View struct {
	// Full puts each step's whole content under its line, and Raw also what
	// arrived with it, such as a span's attributes.
	Full, Raw bool
	// Zone is the time zone of the clock.
	Zone *time.Location
}

// WriteRun writes a run's header, a line for each of the given steps, and then
// the run's answer and cost.
func WriteRun(out io.Writer, r *query.Run, steps iter.Seq2[*query.Entry, error], v View) error {
	vouchers, err := r.Vouchers()
	if err != nil {
		return err
	}
	w := bufio.NewWriter(out)
	writeHeader(w, r, v.Zone)
	for _, voucher := range vouchers {
		row(w, "Witnessed", text.Line(voucher.String()))
	}
	if r.Signed != nil {
		row(w, "Bundle", "signed by the key "+r.Signed.KeyFingerprint+", with the root "+r.Signed.Run.MerkleRoot)
		for _, note := range r.Signed.Notes {
			row(w, "Note", note)
		}
	}
	fmt.Fprintln(w)
	day, empty := r.Started.In(v.Zone).Format(time.DateOnly), true
	for e, err := range steps {
		if err != nil {
			return err
		}
		at := e.Time.In(v.Zone)
		clock := at.Format("15:04:05.000  ")
		if e.Undated {
			clock = strings.Repeat(" ", len(clock))
		} else if next := at.Format(time.DateOnly); next != day {
			day = next
			fmt.Fprintln(w, day)
		}
		if e.Kind == event.Prompt && e.Place.Depth == 0 && !empty {
			fmt.Fprintln(w)
		}
		if r.Undated {
			clock = ""
		}
		lead := clock + outline.Indent(e.Place.Depth)
		fmt.Fprint(w, lead, outline.Line(e))
		if v.Full || v.Raw || e.Kind == event.Decision {
			fmt.Fprint(w, outline.ID(e), stepID(r, e))
		}
		fmt.Fprintln(w)
		margin := strings.Repeat(" ", len(lead)+2)
		empty = false
		if e.Ruling != nil {
			fmt.Fprintf(w, "%s| ruling by %s\n", margin, outline.Grounds(e.Ruling))
		}
		if v.Full {
			writeFields(w, margin, said(e))
		}
		if v.Raw {
			writeFields(w, margin, arrived(e))
		}
	}
	if empty {
		fmt.Fprintln(w, "No step to show. With no filter, --raw shows every one.")
	}
	fmt.Fprintln(w)
	if r.Answer != r.Conclusion() {
		row(w, "Answer", outline.Quote(text.Prose(r.Answer), 4*rowWidth))
	}
	row(w, "Usage", usage(r.Spend))
	return w.Flush()
}

// stepID returns what follows an event's id if that names another of the event's steps.
func stepID(r *query.Run, e *query.Entry) string {
	if r.StepOf(e.Events[0].ID) == e.Place.Step || len(e.Faults()) > 0 {
		return ""
	}
	return "  step_id=" + outline.Name(r.StepID(e.Place.Step))
}

func row(w io.Writer, label, value string) {
	if value != "" {
		fmt.Fprintf(w, "%-10s %s\n", label, value)
	}
}

func writeHeader(w io.Writer, r *query.Run, zone *time.Location) {
	count := func(n int64, noun string) string {
		if n == 0 {
			return ""
		}
		return text.Count(n, noun)
	}
	row(w, "Trace", text.Isolate(text.Line(r.ID)))
	row(w, "Agent", outline.Name(r.Agent))
	row(w, "Task", outline.Quote(r.Task, rowWidth))
	if r.Session != r.ID {
		row(w, "Session", outline.Name(r.Session))
	}
	row(w, "User", outline.Name(r.User))
	row(w, "Project", outline.Name(r.Project))
	row(w, "Branch", outline.Name(r.Branch))
	row(w, "Release", outline.Name(r.Release))
	if r.Start.Content.Dir != r.Project {
		row(w, "Directory", outline.Name(r.Start.Content.Dir))
	}
	row(w, "Sent by", outline.Name(strings.Join(r.NamedSenders(), ", ")))
	started := r.Started.In(zone).Format("2006-01-02T15:04:05.000Z07:00")
	took := ", after " + text.Duration(r.Duration().Truncate(time.Millisecond))
	if r.Undated {
		started, took = "unknown", ""
	}
	row(w, "Started", started)
	row(w, "Status", outline.Name(r.Status())+took)
	if r.Outcome != event.Ended { // or it is only a harness's word for why it closed
		row(w, "Summary", outline.Quote(r.Conclusion(), rowWidth))
	}
	if r.Error != r.Conclusion() {
		row(w, "Error", outline.Failure(r.Error, rowWidth))
	}
	row(w, "Steps",
		text.Join(", ", count(r.Prompts, "prompt"), count(r.ModelCalls, "model call"), count(r.ToolCalls, "tool call"),
			count(r.Decisions, "decision"), count(r.Reviews, "review"), count(r.Notes, "note"), count(r.Spans, "span"),
			count(r.Errors, "error"), count(r.Denied, "denied call")))
	row(w, "Review", text.Join(", ", outline.RunRuling(r.Ruling).Text, outline.Grounds(r.Ruling)))
	var scores []string
	for _, score := range r.Scores {
		scores = append(scores, outline.Name(outline.Score(score)))
	}
	if r.ScoresCut {
		scores = append(scores, "and earlier ones, which are among the steps")
	}
	row(w, "Scores", strings.Join(scores, ", "))
	if r.Erased() {
		row(w, "Erased", "the content before its last erasure is gone")
	}
	if len(r.Faults) == 0 {
		row(w, "Integrity", r.Integrity())
		return
	}
	row(w, "Integrity", "TAMPERED, with "+text.Count(len(r.Faults), "fault"))
	for _, fault := range r.Faults[:min(len(r.Faults), maxFaults)] {
		if fault.TraceID == r.ID {
			fault.TraceID = ""
		}
		row(w, "", text.Brief(fault.String(), rowWidth))
	}
}

// usage describes tokens and their cost. It never gives a figure that is not known.
func usage(s run.Spend) string {
	if s.Tokens == 0 {
		return text.Join(", ", "tokens not recorded", strings.TrimPrefix(cost(s), unknown))
	}
	tokens := text.Count(s.Tokens, "token")
	if s.InputTokens+s.OutputTokens == s.Tokens {
		cached := ""
		if s.CacheReadTokens+s.CacheWriteTokens > 0 {
			cached = fmt.Sprintf("; of those in, %d read from the cache and %d written to it",
				s.CacheReadTokens, s.CacheWriteTokens)
		}
		tokens += fmt.Sprintf(" (%d in, %d out%s)", s.InputTokens, s.OutputTokens, cached)
	}
	return tokens + ", " + cost(s)
}

// unknown stands in a table for a figure that was not recorded.
const unknown = "-"

func cost(s run.Spend) string {
	if s == (run.Spend{}) {
		return unknown
	}
	return text.Guessed(text.Dollars(s.USD(), s.Unpriced), s.Guessed)
}

type field struct{ label, value string }

// said returns all that a step says. Of a model call that is the reply, as
// what the model was asked is the conversation so far.
func said(e *query.Entry) []field {
	fields := []field{
		{"text", text.Prose(e.Text)}, {"requested", readable(e.Requested)},
		{"input", readable(e.Input)}, {"output", readable(e.Output)},
		{"action", e.Action}, {"reviewer", e.Person},
	}
	if e.Error != e.Output {
		fields = append(fields, field{"error", readable(e.Error)})
	}
	for _, alternative := range e.Alternatives {
		fields = append(fields, field{"not chosen", alternative})
	}
	if e.Model != nil && e.Model.Reply != nil {
		for _, part := range e.Model.Reply.Parts {
			if part.Kind == chat.Media {
				part.Text = text.Shorten(part.Text, rowWidth)
			}
			fields = append(fields, field{string(part.Kind), text.Join(" ", part.Tool, text.Prose(part.Text))})
		}
	}
	return append(fields, field{"extra", readable(e.Sealed().Extra)})
}

func readable(value string) string { return text.WithoutColour(text.Unescape(value)) }

// arrived returns what each of a step's events holds beside the step's content.
func arrived(e *query.Entry) (fields []field) {
	if e.Inferred {
		return nil
	}
	for _, from := range e.Events {
		if len(e.Events) > 1 {
			fields = append(fields,
				field{"event", text.Join(" ", from.ID, string(from.Channel), string(from.Phase), from.Content.Name)})
		}
		fields = append(fields, field{"directory", from.Content.Dir}, field{"metadata", text.Unescape(from.Content.Metadata)})
	}
	return fields
}

// writeFields puts a bar before every line, so that none can pass for a step.
func writeFields(w io.Writer, margin string, fields []field) {
	for _, f := range fields {
		if f.value == "" {
			continue
		}
		lead := f.label + ": "
		for line := range strings.Lines(f.value) {
			fmt.Fprintf(w, "%s| %s%s\n", margin, lead, text.Isolate(text.Block(strings.TrimRight(line, "\r\n"))))
			lead = "  "
		}
	}
}
