package web

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/outline"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// maxIndent is how many levels of spans are indented. style.css has a class for each.
const maxIndent = 9

// step is one step of a run, ready to show.
type step struct {
	*query.Entry
	Page *Run
	Ref  string
	// Title and Gist make up the step's heading, and Marks follow it.
	Title, Gist string
	Marks       []outline.Mark
	Indent      int
	Focus       bool
	// Given is what a model was given that no other step shows, and Body is the
	// step's own content. Aside is shown only when asked for.
	Given, Body, Aside []*value
	// Subject names the step that a review is about.
	Subject, SubjectRef string
	// Raw holds the step's events in the view of them, and Bar is its place on the timeline.
	Raw []rawEvent
	Bar bar
}

type rawEvent struct {
	*query.Event
	Fields []*value
}

// head returns a step with its heading alone.
func (p *Run) head(e *query.Entry) *step {
	s := &step{
		Entry: e, Page: p, Ref: p.refs[e.Place.Step], Indent: min(e.Place.Depth, maxIndent), Focus: e.Place.Step == p.focus,
	}
	s.Title, s.Marks = text.Line(text.Shorten(titleOf(&e.Step), 4*event.MaxName)), outline.Marks(e)
	switch x := outline.Exchange(e); {
	case x != nil:
		s.Title, s.Gist = text.Line(x.Method), text.Line(text.Shorten(x.URL, 8*lineBytes))
	case e.Score != nil:
		s.Title, s.Gist = "Score", outline.Name(outline.Score(*e.Score))
	case e.Kind == event.ToolCall:
		s.Gist = gist(e.Input)
	case e.Kind == event.ModelCall:
		s.Gist = text.Brief(cmp.Or(askedFor(e), text.Prose(text.Shorten(reply(e).Text(), 1024))), lineBytes)
	case e.Kind == event.Decision:
		s.Gist = text.Brief(e.Action, lineBytes)
	default:
		s.Gist = text.Brief(e.Text, lineBytes)
	}
	// A line of text has these among its words, where a page has them among the marks.
	if e.Kind == event.Review {
		verdict := outline.RulingMark(&query.Ruling{Verdict: e.Status, Reported: e.Sources[0].Channel == event.MCP})
		s.Marks = append(s.Marks, verdict)
	} else if outcome := e.Events[0].Outcome; e.Kind == event.End && outcome != "" {
		s.Marks = append(s.Marks, outline.Mark{Text: outline.Name(outcome), Tone: outline.ToneOf(outcome)})
	}
	return s
}

func titleOf(s *run.Step) string {
	switch s.Kind {
	case event.Prompt:
		return "User"
	case event.Review:
		return text.Join(" by ", "Review", s.Person)
	case event.Start, event.End, event.Decision, event.Erasure:
	default:
		if s.Name != "" {
			return s.Name
		}
	}
	kind := words(cmp.Or(s.Kind, "unreadable event"))
	return strings.ToUpper(kind[:1]) + kind[1:]
}

func reply(e *query.Entry) *chat.Message {
	if e.Model == nil || e.Model.Reply == nil {
		return &chat.Message{}
	}
	return e.Model.Reply
}

func askedFor(e *query.Entry) string {
	var tools []string
	for _, part := range reply(e).Parts {
		if part.Kind == chat.ToolCall {
			tools = append(tools, part.Tool)
		}
	}
	if len(tools) == 0 {
		return ""
	}
	return "asks for " + strings.Join(tools, ", ")
}

// Why returns the start of the account of a failure, a refusal or a ruling.
func (s *step) Why() string {
	if x := outline.Exchange(s.Entry); x != nil {
		return text.Brief(text.Join(": ", x.URL, outline.Answered(x), x.Error), 3*lineBytes)
	}
	return outline.Failure(cmp.Or(s.Error, s.Output, s.Text), 2*lineBytes)
}

// Spoken reports whether the gist would only repeat what is right below it.
func (s *step) Spoken() bool {
	bodyShows := s.Page.View == Conversation || s.Page.View == Problems
	return bodyShows && s.Kind != event.ToolCall && askedFor(s.Entry) == "" && s.Score == nil && !s.isExchange()
}

func (s *step) isExchange() bool { return outline.Exchange(s.Entry) != nil }

// Icon names the step's icon.
func (s *step) Icon() string {
	if s.isExchange() {
		return "http"
	}
	return string(s.Kind)
}

// Origin says who took the step and who reported it, where the run's heading does not.
func (s *step) Origin() []string { return outline.Origin(s.Entry) }

// Succeeded reports whether the step is a call of a tool that is known to have gone well.
func (s *step) Succeeded() bool { return s.Kind == event.ToolCall && s.Status == event.OK }

// Reviewable reports whether the reader may rule on the step.
func (s *step) Reviewable() bool { return s.Page.MayReview && !s.IsOversight() }

// Classes returns the step's classes in the style sheet.
func (s *step) Classes() string {
	classes := text.Line(string(s.Kind)) + " indent" + strconv.Itoa(s.Indent)
	if s.Status.Failed() || len(s.Faults()) > 0 {
		classes += " failed"
	} else if s.Status == event.Denied {
		classes += " refused"
	}
	if s.isExchange() {
		classes += " http"
	}
	if s.Delegated {
		classes += " delegated"
	}
	if s.Focus {
		classes += " focus"
	}
	return classes
}

// Measures returns what stands beside the heading: how the step was seen, what it cost
// and when it was.
func (s *step) Measures() (all []string) {
	add := func(applies bool, measure string) {
		if applies {
			all = append(all, measure)
		}
	}
	// The run's opening lists its channels, so a step names its own only if one missed it.
	channels := s.Channels()
	missed := func(c event.Channel) bool { return c != event.CLI && !slices.Contains(channels, c) }
	var names []string
	for _, c := range channels {
		names = append(names, text.Line(string(c)))
	}
	add(slices.ContainsFunc(s.Page.Channels, missed), "by "+strings.Join(names, " and "))
	add(s.Usage.Total() > 0, plural(s.Usage.Total(), "token"))
	add(s.HasCost() && !s.Guessed, money(s.Cost))
	add(s.HasCost() && s.Guessed, "~"+money(s.Cost)+" (a guess)")
	add(s.Unpriced(), "unpriced")
	took := cmp.Or(s.Duration, s.Bar.Took)
	add(took > 0, duration(took))
	layout := time.TimeOnly
	if s.Time.UTC().Format(time.DateOnly) != s.Page.Started.UTC().Format(time.DateOnly) {
		layout = time.DateTime
	}
	add(!s.Time.IsZero() && !s.Undated, s.Time.UTC().Format(layout))
	return all
}

// RawLink leads to the event that tells most of the step.
func (s *step) RawLink() string {
	return s.Page.StepLink(Events, s.Page.EventRef(s.Sources[0].TraceID, s.Sources[0].Seq))
}

// Sealed returns the parts of the event that are no content.
func (e rawEvent) Sealed() []parameter {
	usage := ""
	if u := e.Usage; u.Total() > 0 {
		usage = fmt.Sprintf("%s (%s in, %s out)", count(u.Total()), count(u.Input), count(u.Output))
	}
	var all []parameter
	for _, field := range [][2]string{
		{"Id", e.ID}, {"Trace", e.TraceID}, {"Time", instant(e.Time)}, {"Recorded", instant(e.Recorded)}, {"Sender", e.Sender},
		{"Agent", e.Agent}, {"Tool", e.Tool}, {"Model", e.Model}, {"Provider", e.Provider},
		{"Status", string(e.Status)}, {"Tokens", usage},
		{"Span", e.SpanID}, {"Parent", e.ParentID}, {"Call", e.CallID}, {"About", e.Target}, {"Hash", e.Hash},
	} {
		if field[1] != "" {
			all = append(all, parameter{Label: field[0], Value: field[1]})
		}
	}
	return all
}

// Link leads to the step in a view.
func (s *step) Link(view View) string { return s.Page.StepLink(view, s.Ref) }
