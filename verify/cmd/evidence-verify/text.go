package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"agent-evidence.example/mcp.git/verify"
)

// text renders the result for a person. Scripts rely on each verdict's first
// line, which is that of Pramana's verifier.
func (r *result) text() string {
	var p page
	notes, notePrefix := r.Notes, "Note: "
	closing := "This is what the key's holder signed. What was left out, and whether the agent did right, are outside the check."
	switch r.Verdict {
	case verify.Valid:
		switch run := r.Summary.Run; {
		case r.Summary.Period != nil:
			p.period(r.Summary)
			closing = "This is what the key's holder signed. Check that it is the selection that you asked for. " +
				"What was never recorded, and whether the agents did right, are outside the check."
		case r.Summary.Comparison != nil:
			p.comparison(r.Summary)
		default:
			p.line("OK — %d event(s), merkle_root=%s", run.Events, run.MerkleRoot)
			if run.Gaps > 0 {
				p.line("  %s", notes[0])
				notes = notes[1:]
			}
			p.run(r.Summary)
		}
	case verify.Tampered:
		p.line("TAMPERED / INVALID:")
		for _, fault := range r.Errors {
			p.line("  - %s", fault)
		}
	case verify.Unsupported:
		p.line("UNSUPPORTED BUNDLE TYPE: %s", r.Errors[0])
	case verify.KeyMismatch:
		p.line("KEY MISMATCH — bundle NOT checked: %s", r.Errors[0])
	case verify.Unreadable:
		p.line("evidence-verify: error: %s", r.Errors[0])
		notePrefix = "evidence-verify: hint: "
	}
	for _, note := range notes {
		p.line("%s%s", notePrefix, note)
	}
	if r.Verdict == verify.Valid {
		p.line("%s", closing)
	}
	return p.String()
}

// A page is text for a terminal.
type page struct{ strings.Builder }

// line adds one line. It escapes whatever is not printable, so that recorded
// text can neither begin a line of its own nor drive the terminal.
func (p *page) line(format string, args ...any) {
	for _, r := range fmt.Sprintf(format, args...) {
		if unicode.IsGraphic(r) {
			p.WriteRune(r)
		} else {
			p.WriteString(escape(r))
		}
	}
	p.WriteByte('\n')
}

// field adds a labelled line, unless the value is empty.
func (p *page) field(label, value string) {
	if value != "" {
		p.line("  %-8s %s", label, value)
	}
}

func (p *page) signer(s *verify.Summary) {
	p.field("tenant", s.TenantID)
	p.field("key", s.KeyFingerprint)
}

func (p *page) period(s *verify.Summary) {
	period := s.Period
	proven := period.Selection
	proven.Until = period.Through
	p.line("OK — %d run(s), %d event(s): %v", len(period.Runs), period.Events, proven)
	p.signer(s)
	p.field("late", strconv.Itoa(period.Late))
	p.field("erased", strconv.Itoa(period.Erased))
	p.field("log", fmt.Sprintf("all %d entries of the signer's log are accounted for", period.LogSize))
}

func (p *page) run(s *verify.Summary) {
	run := s.Run
	p.signer(s)
	p.field("trace", run.TraceID)
	p.field("agent", strings.Join(run.Agents, ", "))
	p.field("sender", strings.Join(run.Senders, ", "))
	p.field("channels", strings.Join(run.Channels, ", "))
	if !run.From.IsZero() {
		p.field("from", run.From.Format(time.RFC3339Nano))
		p.field("to", run.To.Format(time.RFC3339Nano))
	}
	if !run.RecordedFrom.IsZero() {
		p.field("recorded", run.RecordedFrom.Format(time.RFC3339)+" to "+run.RecordedTo.Format(time.RFC3339))
	}
	p.field("payloads", strconv.FormatInt(run.Payloads, 10))
	p.field("outcome", run.Outcome)
	switch {
	case run.Logged == nil:
	case len(s.Traces) > 1:
		p.field("log", fmt.Sprintf("%d of the events are in the signer's log of %d entries", run.Logged.Events, run.Logged.LogSize))
	default:
		p.field("log", fmt.Sprintf("events 1 to %d are in the signer's log of %d entries", run.Logged.Events, run.Logged.LogSize))
	}
}

func (p *page) comparison(s *verify.Summary) {
	c := s.Comparison
	counts := make([]string, len(c.Counts))
	for i, count := range c.Counts {
		counts[i] = fmt.Sprintf("%d %s", count.Count, count.Bucket)
	}
	p.line("OK — MODEL-DIFF COMPARISON (not a production record), change_id=%s, %d call site(s), %s",
		pythonRepr(c.ChangeID), c.CallSites, strings.Join(counts, " · "))
	p.signer(s)
	p.field("signed", c.SignedAt)
	for i, f := range c.Findings {
		if i == 0 || f.TraceID != c.Findings[i-1].TraceID {
			p.field("trace", f.TraceID)
		}
		p.line("    %s %s: %s", f.Classification, f.Label, f.Detail)
	}
}

// pythonRepr quotes a change id as Python does, for the first line's sake.
func pythonRepr(s string) string {
	if s == "" {
		return "None"
	}
	mark := '\''
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		mark = '"'
	}
	var b strings.Builder
	for _, r := range s {
		switch {
		case r == mark || r == '\\':
			b.WriteString(`\` + string(r))
		case unicode.IsPrint(r):
			b.WriteRune(r)
		default:
			b.WriteString(escape(r))
		}
	}
	return string(mark) + b.String() + string(mark)
}

// escape spells out a character as Python does.
func escape(r rune) string {
	switch {
	case r == '\n' || r == '\r' || r == '\t':
		return strings.Trim(strconv.QuoteRune(r), "'")
	case r <= 0xff:
		return fmt.Sprintf(`\x%02x`, r)
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04x`, r)
	}
	return fmt.Sprintf(`\U%08x`, r)
}
