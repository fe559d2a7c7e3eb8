package outline

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
)

// Tone says how a mark bears on a step. A page gives each a colour.
type Tone string

// The tones.
const (
	Good  Tone = "good"
	Bad   Tone = "bad"
	Warn  Tone = "warn"
	Plain Tone = "plain"
)

// ToneOf returns the tone of a step's status, a run's outcome or a reviewer's verdict.
func ToneOf[S ~string](status S) Tone {
	switch string(status) {
	case string(event.OK), string(event.Approved):
		return Good
	case string(event.Error), string(event.TimedOut), string(event.Failure), string(event.Rejected), string(event.Stopped):
		return Bad
	case string(event.Ended), "":
		return Plain
	}
	return Warn
}

// Mark is a few words that must stand with a step wherever it is shown. They are our own,
// and hold no recorded text.
type Mark struct {
	Text string
	Tone Tone
	// Loud marks are those that a terminal prints in capitals.
	Loud bool
}

// Marks returns all of a step's marks.
func Marks(e *query.Entry) (marks []Mark) {
	add := func(applies bool, mark Mark) {
		if applies && mark.Text != "" {
			marks = append(marks, mark)
		}
	}
	add(len(e.Faults()) > 0, Mark{"tampered", Bad, true})
	add(e.Delegated, Mark{Text: "sub-agent", Tone: Plain})
	add(e.Inferred && e.IsCall(), Mark{Text: "inferred", Tone: Plain})
	add(e.Kind != event.Review, status(e))
	add(e.Requested != "", Mark{Text: "arguments changed", Tone: Warn})
	add(e.Ruling != nil, RulingMark(e.Ruling))
	add(e.Late(), Mark{Text: "late", Tone: Warn})
	add(e.Erased(), Mark{Text: "content erased", Tone: Plain})
	add(e.Redactions() > 0 && !e.Inferred, Mark{Text: fmt.Sprintf("%d redacted", e.Redactions()), Tone: Plain})
	return marks
}

// status marks every call that is not known to have succeeded.
func status(e *query.Entry) Mark {
	switch {
	case e.Status == event.OK:
		return Mark{}
	case e.Unfinished():
		return Mark{Text: "no result seen", Tone: Warn}
	case e.Status == "" && e.IsCall():
		return Mark{Text: "outcome unknown", Tone: Plain}
	}
	return Mark{Name(e.Status), ToneOf(e.Status), e.Status.Failed() || e.Status == event.Denied}
}

// RulingMark describes a ruling, with how far it can be trusted. A model's word has no tone.
func RulingMark(r *query.Ruling) Mark {
	switch {
	case r == nil:
		return Mark{}
	case r.Reported:
		return Mark{Text: "reported as " + Name(r.Verdict) + " by the model", Tone: Plain}
	}
	return Mark{Text: Name(r.Verdict) + " by a person", Tone: ToneOf(r.Verdict)}
}

// RunRuling is [RulingMark] for the ruling that heads a run.
func RunRuling(r *query.Ruling) Mark {
	mark := RulingMark(r)
	if r != nil && r.OfStep {
		mark.Text = "a step was " + mark.Text
	}
	return mark
}

// Grounds returns who made a ruling, and why.
func Grounds(r *query.Ruling) string {
	if r == nil {
		return ""
	}
	return text.Join(": ", Name(r.Person), Quote(r.Reason, proseWidth))
}

// Origin says who took a step and who reported it, where the run's heading does not.
func Origin(e *query.Entry) (parts []string) {
	if e.SubAgent != "" && e.Kind != event.Span {
		parts = append(parts, "by "+Name(e.SubAgent))
	}
	switch {
	case !e.OfManySenders || e.IsOversight():
	case e.Sender == "":
		parts = append(parts, "sent with no token")
	default:
		parts = append(parts, "sent by "+Name(e.Sender))
	}
	return parts
}

// Result returns what came of a step: the account of its failure or refusal, and any
// output that this does not hold. The first is to be shown first, so that no amount
// of the second can hide it.
func Result(e *query.Entry) (failure, output string) {
	switch bad := e.Status.Failed() || e.Status == event.Denied; {
	case e.Error == "" && bad:
		return e.Output, ""
	case e.Error != "" && strings.Contains(e.Error, e.Output):
		return e.Error, ""
	}
	return e.Error, e.Output
}

// Failure returns about width bytes of the account of a failure, on one line. Of a long
// one that is its start and its last line, where a traceback names the error.
func Failure(account string, width int) string {
	if len(account) <= maxAccount {
		account = text.Unescape(account)
	}
	account = strings.TrimSpace(text.WithoutColour(account))
	last := strings.LastIndexByte(account, '\n')
	if len(account) <= width || last < 0 {
		return Quote(account, width)
	}
	end := Quote(account[last:], width*2/3)
	return Quote(account[:last], max(width-len(end), width/3)) + " " + end
}

// maxAccount is the longest account of a failure that is looked through for escapes.
const maxAccount = 64 << 10

// Exchange returns the HTTP exchange that a step records, or nil if it is none.
func Exchange(e *query.Entry) *gateway.HTTP {
	return gateway.ReadHTTP(&e.Events[0].Event, &e.Events[0].Content)
}

// Answered returns how an exchange was answered, as in "404 Not Found".
func Answered(x *gateway.HTTP) string {
	if x.Status == 0 {
		return "no response"
	}
	return text.Join(" ", strconv.Itoa(x.Status), http.StatusText(x.Status))
}
