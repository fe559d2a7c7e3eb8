package web

//revive:disable:unexported-return These methods are exported only so that templates can call them.

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/verify"
)

// View is a way to look at a run's steps.
type View string

// The views. The conversation is the usual one, and has no name.
const (
	Conversation View = ""
	Timeline     View = "timeline"
	Events       View = "events"
	Problems     View = "problems" // failures, refusals, and reviews that are no approvals
)

// Views returns every view.
func Views() []View { return []View{Conversation, Timeline, Events, Problems} }

// maxListed is how many problems or faults a run's opening lists.
const maxListed = 6

// Run is the page of a run, or its report.
type Run struct {
	Frame
	*query.Run
	View View
	// MayReview says that the reader may record a review, and FormKey is what
	// keeps a form that is sent twice from recording two.
	MayReview bool
	FormKey   string
	// InSession says that other runs have the same session.
	InSession bool
	// Witnessed holds the word of third parties on all of the run, and Witnesses
	// says where each of the store's stands, if that is news.
	Witnessed []verify.Attestation
	Witnesses []Witness
	// Bundle is set for a report.
	Bundle *Bundle

	Pager    pager
	Axis     axis
	Troubles []*step // the first few of them
	Troubled int
	// Comparisons holds those among the steps that were read, newest first.
	Comparisons []comparison.Heading

	conversation []query.Place
	shown        []query.Place
	focus        *run.Step
	refs         map[*run.Step]string
	err          error
}

// Witness is a sentence on how far a witness has followed the store.
type Witness struct {
	Standing string
	Refused  bool
}

// Bundle describes the signed bundle that a report is a view of.
type Bundle struct {
	Root, Fingerprint string
	Events            int64
	// File is a name for it, and Arguments is what follows `export` to write it,
	// or empty if the report was made from that file.
	File, Arguments string
	// Notes are the verifier's, in that case.
	Notes []string
}

func (*Run) template() string { return "run.html" }
func (p *Run) failure() error { return p.err }

// NewRun returns the page of r in a view. It holds all of the steps that were read,
// until [Run.Turn] or [Run.Focus] chooses some.
func NewRun(r *query.Run, view View) (*Run, error) {
	p := &Run{Run: r, conversation: r.Conversation(), refs: map[*run.Step]string{}}
	p.name()
	p.choose(view)
	troubles := p.troubles()
	p.Troubled = len(troubles)
	for e, err := range r.Entries(troubles[:min(len(troubles), maxListed)]) {
		if err != nil {
			return nil, err
		}
		p.Troubles = append(p.Troubles, p.head(e))
	}

	compared := slices.DeleteFunc(slices.Clone(r.Steps), func(s query.Place) bool { return s.Kind != event.Comparison })
	slices.Reverse(compared)
	for e, err := range r.Entries(compared) {
		if err != nil {
			return nil, err
		}
		var part comparison.Heading
		if json.Unmarshal([]byte(e.Events[0].Content.Output), &part, rawjson.Lenient) == nil && part.ID != "" {
			p.Comparisons = append(p.Comparisons, part)
		}
	}
	return p, nil
}

// name gives each step the name by which links know it. That is the number of its
// first event, after that of the trace if the run has several. A step that was only
// seen inside another's event adds its place there.
func (p *Run) name() {
	seen, traces := map[string]int{}, map[string]int{}
	for i, id := range p.TraceIDs() {
		traces[id] = i + 1
	}
	for _, inferred := range []bool{false, true} {
		for _, s := range p.Steps {
			if s.Inferred != inferred {
				continue
			}
			first := s.Sources[0]
			for _, from := range s.Sources {
				if from.TraceID == first.TraceID && from.Seq < first.Seq {
					first = from
				}
			}
			ref := p.eventRef(traces[first.TraceID], first)
			seen[ref]++
			if seen[ref] > 1 {
				ref += "-" + strconv.Itoa(seen[ref])
			}
			p.refs[s.Step] = ref
		}
	}
}

func (p *Run) eventRef(trace int, e run.Source) string {
	if len(p.Traces) == 1 || e.TraceID == p.ID {
		return strconv.FormatInt(e.Seq, 10)
	}
	return fmt.Sprintf("%d.%d", trace, e.Seq)
}

// EventRef returns a name for the step of an event, which [Run.Focus] knows.
func (p *Run) EventRef(traceID string, seq int64) string {
	return p.eventRef(slices.Index(p.TraceIDs(), traceID)+1, run.Source{TraceID: traceID, Seq: seq})
}

func (p *Run) choose(view View) {
	p.View = view
	switch view {
	case Timeline:
		p.shown = p.Tree()
	case Events:
		p.shown = slices.DeleteFunc(slices.Clone(p.Steps), func(s query.Place) bool { return s.Inferred })
	case Problems:
		p.shown = p.troubles()
	default:
		p.shown = p.conversation
	}
}

// troubles returns the steps that failed, were refused or were ruled against.
func (p *Run) troubles() []query.Place {
	var found []query.Place
	for _, s := range p.conversation {
		against := s.Kind == event.Review && s.Status != event.Approved
		if s.Status.Failed() || s.Status == event.Denied || against {
			found = append(found, query.Place{Step: s.Step})
		}
	}
	return found
}

// Turn keeps one page of the steps. Of a run that was read in parts, that is the part.
func (p *Run) Turn(page int) {
	if p.Parts > 1 {
		p.Pager = pager{p.Tab(p.View), p.Part + 1, p.Parts}
	} else {
		p.shown, p.Pager = paginate(p.shown, page, p.Tab(p.View))
	}
	if p.View == Timeline {
		p.Axis = axisOf(p.shown, p.Started)
	}
}

// Focus turns to the page of the step with the given name, or else with the given
// [query.Run.StepID], and shows that step in full. For plumbing it changes to the timeline.
// It reports whether there is such a step.
func (p *Run) Focus(ref, id string) bool {
	var byID *run.Step
	if ref == "" {
		byID = p.StepOf(id)
	}
	meant := func(e run.Source) bool { return p.EventRef(e.TraceID, e.Seq) == ref }
	i := slices.IndexFunc(p.Steps, func(s query.Place) bool { return s.Step == byID || p.refs[s.Step] == ref })
	if i < 0 {
		i = slices.IndexFunc(p.Steps, func(s query.Place) bool { return !s.Inferred && slices.ContainsFunc(s.Sources, meant) })
	}
	if i < 0 {
		return false
	}
	p.focus = p.Steps[i].Step
	place := func() int { return slices.IndexFunc(p.shown, func(s query.Place) bool { return s.Step == p.focus }) }
	if place() < 0 {
		p.choose(Timeline)
	}
	p.Turn(place()/pageSize + 1)
	return true
}

// Tab returns the address of the run in a view.
func (p *Run) Tab(view View) Address { return runLink(p.ID).With("view", string(view)) }

// tab is a link, which may be to the page that has it.
type tab struct {
	Label   string
	Link    *Address
	Current bool
}

// Tabs leads to each view. The parts of a long run are the same in each.
func (p *Run) Tabs() (tabs []tab) {
	labels := map[View]string{Conversation: "Conversation", Timeline: "Timeline", Events: "Events", Problems: "Problems"}
	for _, view := range Views() {
		link := p.Tab(view)
		if p.Part > 0 && view != Problems {
			link = link.With("page", strconv.Itoa(p.Part+1))
		}
		tabs = append(tabs, tab{labels[view], &link, view == p.View})
	}
	return tabs
}

// Selects leads to the runs that have the same value for a filter, unless this is a report.
func (p *Run) Selects(filter, value string) tab {
	if p.Report() {
		return tab{Label: value}
	}
	return tab{Label: value, Link: new(Link("/").With(filter, value))}
}

// RulingLink leads to the review that made a ruling.
func (p *Run) RulingLink(r *query.Ruling) string { return p.StepLink(Conversation, p.refs[r.Review]) }

// form is the form that records a review.
type form struct {
	Who    string
	Hidden []parameter
}

// Form returns the form for a step, or for the whole run if s is nil.
func (p *Run) Form(s *step) form {
	f := form{p.Who, []parameter{{Name: "id", Value: p.ID}, {Name: "key", Value: p.FormKey}}}
	if s != nil {
		f.Hidden = append(f.Hidden, parameter{Name: "event", Value: p.StepID(s.Place.Step)},
			parameter{Name: "step", Value: s.Ref})
	}
	return f
}

// StepLink leads to the step with the given name, on whichever page has it.
func (p *Run) StepLink(view View, ref string) string {
	if p.Report() {
		return "#step-" + ref
	}
	return p.Tab(view).With("step", ref).String() + "#step-" + ref
}

// Title returns the start of the task, or says why there is none.
func (p *Run) Title() string { return title(&p.Summary) }

func title(s *catalog.Summary) string {
	if s.Task == "" && s.Erased() {
		return "Content erased"
	}
	return cmp.Or(brief(text.Prose(s.Task)), "No task recorded")
}

// LongTask returns the task if the title is only its start, and no prompt holds it.
func (p *Run) LongTask() *value {
	prompted := slices.ContainsFunc(p.Steps, func(s query.Place) bool { return s.Kind == event.Prompt && !s.Plumbing })
	if len(p.Task) <= briefBytes || prompted {
		return nil
	}
	return prose("Task", p.Task, p.rooms(nil).opening)
}

// Said returns the agent's last word, if there is one.
func (p *Run) Said() *value {
	if strings.TrimSpace(p.Answer) == "" {
		return nil
	}
	return p.markCut(answer("", p.Answer, p.rooms(nil).opening), p.Answer)
}

// Failure returns the run's own account of why it failed, if there is one.
func (p *Run) Failure() *value {
	if p.Error == "" {
		return nil
	}
	v := layout{images: &gallery{}}.data("The run failed", p.Error, p.rooms(nil).opening)
	v.Class += " failure"
	return p.markCut(v, p.Error)
}

// markCut says so if v, of a run that was read in parts, shows only what its summary keeps of s.
func (p *Run) markCut(v *value, s string) *value {
	if p.Parts > 1 && clipped(s) {
		v.Cut, v.More = true, p.Tab(Problems).String()
	}
	return v
}

// clipped reports whether a text in a summary is as long as that keeps, and so may have been cut.
func clipped(s string) bool { return len(s) > catalog.MaxListedTask-utf8.UTFMax }

// Playable reports whether the run may have what a case needs.
func (p *Run) Playable() bool {
	hasHTTP := p.Notes > 0 && slices.Contains(p.Channels, event.Gateway)
	return !p.Erased() && (p.ModelCalls+p.ToolCalls > 0 || hasHTTP)
}

// FirstFaults returns the faults that the verdict has room for.
func (p *Run) FirstFaults() []ledger.Fault { return p.Faults[:min(len(p.Faults), maxListed)] }

// Folded counts the steps that the conversation leaves out.
func (p *Run) Folded() int { return len(p.Steps) - len(p.conversation) }

// Shown yields the page's steps. Their content is read as they are written, and not kept.
func (p *Run) Shown() iter.Seq[*step] {
	return func(yield func(*step) bool) {
		faults, builder := len(p.Faults), newStepBuilder(p)
		for e, err := range p.Entries(p.shown) {
			p.err = err
			if err != nil || !yield(builder.build(e)) {
				return
			}
		}
		if faults == 0 {
			p.err = p.Err() // the verdict above these steps no longer holds
		}
	}
}
