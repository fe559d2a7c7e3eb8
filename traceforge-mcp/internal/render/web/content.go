package web

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/outline"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// rooms says how much is shown of each sort of value.
type rooms struct{ opening, prose, data room }

// The rooms on a page, for the one step that was asked for, and in a report. A
// report prints only what is unfolded, so that a step takes a fraction of a sheet.
var (
	pageRooms   = rooms{room{12, 64 << 10}, room{12, 8 << 10}, room{7, 4 << 10}}
	focusRooms  = rooms{prose: room{12, 1 << 20}, data: room{7, 1 << 20}}
	reportRooms = rooms{room{9, 64 << 10}, room{6, 64 << 10}, room{4, 64 << 10}}
)

// The most bytes of images, in base64, on a page and with the step that was asked for.
const (
	pageImages  = 8 << 20
	focusImages = 32 << 20
)

func (p *Run) rooms(s *run.Step) rooms {
	switch {
	case p.Report():
		return reportRooms
	case s != nil && s == p.focus:
		return focusRooms
	}
	return pageRooms
}

// stepBuilder lays out the steps of one page, so that what they share is shown once.
type stepBuilder struct {
	*Run
	images gallery
	seed   maphash.Seed
	seen   map[uint64]bool
}

func newStepBuilder(p *Run) *stepBuilder {
	return &stepBuilder{p, gallery{pageImages}, maphash.MakeSeed(), map[uint64]bool{}}
}

// isNew reports whether s has not been shown before.
func (t *stepBuilder) isNew(s string) bool {
	hash := maphash.String(t.seed, s)
	defer func() { t.seen[hash] = true }()
	return !t.seen[hash]
}

// filling adds values to one step.
type filling struct {
	*step
	rooms  rooms
	images *gallery
}

func (f filling) add(to *[]*value, v *value, class string) {
	if v.Cut && !f.Focus && !f.Page.Report() {
		v.More = f.Link(f.Page.View)
	}
	v.Class, v.Open = text.Join(" ", v.Class, class), f.Focus
	if to == &f.Aside { // which is folded already
		v.Short = nil
	}
	*to = append(*to, v)
}

func (f filling) prose(to *[]*value, label, s string) {
	if strings.TrimSpace(s) != "" {
		f.add(to, prose(label, s, f.rooms.prose), "")
	}
}

func (f filling) answer(to *[]*value, label, s string) {
	if strings.TrimSpace(s) != "" {
		f.add(to, answer(label, s, f.rooms.prose), "")
	}
}

func (f filling) data(to *[]*value, label, s, class string) {
	if s != "" {
		l := layout{edits: class == "arguments", exact: f.Page.View == Events, images: f.images}
		f.add(to, l.data(label, s, f.rooms.data), class)
	}
}

func (t *stepBuilder) build(e *query.Entry) *step {
	f := filling{t.head(e), t.rooms(e.Place.Step), &t.images}
	if f.Focus {
		f.images = &gallery{focusImages}
	}
	if t.View == Timeline {
		f.Bar = t.Axis.bars[e.Place.Step]
	}
	if t.View == Events {
		f.raw()
		return f.step
	}

	if x := outline.Exchange(e); x != nil {
		f.exchange(x)
		return f.step
	}
	if e.Kind == event.ToolCall {
		label := "Arguments"
		if e.Requested != "" {
			label = "Ran with"
		}
		f.data(&f.Body, label, e.Input, "arguments")
		f.data(&f.Body, "Asked for", e.Requested, "arguments")
	}
	failure, output := outline.Result(e)
	if e.Status == event.Denied {
		f.data(&f.Body, "Refusal", failure, "failure")
	} else {
		f.data(&f.Body, "Error", failure, "failure")
	}
	switch e.Kind {
	case event.ToolCall:
		f.data(&f.Body, "Result", output, "")
	case event.ModelCall:
		t.modelCall(f, output)
	case event.Decision:
		f.decision()
	case event.Review:
		if subject := t.Subject(e.Place.Step); subject != nil {
			f.Subject, f.SubjectRef = brief(titleOf(subject)), t.refs[subject]
		}
		f.prose(&f.Body, "", e.Text)
	case event.Span:
		// What goes into and comes out of a span is mostly told by the steps inside it.
		f.prose(&f.Body, "", e.Text)
		f.data(&f.Aside, "Input", e.Input, "")
		f.data(&f.Aside, "Output", output, "")
	default:
		f.prose(&f.Body, "", e.Text)
		f.data(&f.Body, "Input", e.Input, "")
		f.data(&f.Body, "Output", output, "")
	}
	if t.Report() {
		f.Aside = nil
	}
	return f.step
}

// modelCall shows a model's reply. Of what it was asked, the rest of the conversation
// has all but the instructions, and any media.
func (t *stepBuilder) modelCall(f filling, output string) {
	if f.Model == nil || f.Model.Reply == nil {
		f.answer(&f.Body, "", f.Text)
		f.data(&f.Body, "Output", output, "")
	}
	for _, part := range reply(f.Entry).Parts {
		switch part.Kind {
		case chat.Text:
			f.answer(&f.Body, "", part.Text)
		case chat.Reasoning:
			f.answer(&f.Aside, "Reasoning", part.Text)
		case chat.Media:
			f.data(&f.Body, "Media", cmp.Or(part.Text, part.MediaType), "")
		}
	}
	if f.Model == nil || len(f.Model.Messages) == 0 {
		f.data(&f.Aside, "Input", f.Input, "")
		return
	}
	answered := 0
	for i, m := range f.Model.Messages {
		if m.Role == chat.Assistant {
			answered = i
		}
	}
	for i, m := range f.Model.Messages {
		for _, part := range m.Parts {
			switch {
			case m.Role == chat.System && part.Kind == chat.Text && t.isNew(part.Text):
				f.prose(&f.Aside, "Instructions", part.Text)
			case i >= answered && m.Role != chat.Assistant && part.Kind == chat.Media && t.isNew(part.Text):
				f.data(&f.Given, "Given to the model", cmp.Or(part.Text, part.MediaType), "")
			}
		}
	}
}

// exchange shows a request that is no model call, such as a tool's, and its response.
func (f filling) exchange(x *gateway.HTTP) {
	if strings.Contains(x.URL, "?") || len(x.URL) > lineBytes/2 { // of which a heading has only the start
		f.data(&f.Body, "Address", x.URL, "")
	}
	f.data(&f.Body, "Request", x.Request, "arguments")
	class := ""
	if f.Status.Failed() {
		class = "failure"
	}
	response := x.Response
	if mediaType, _ := imageIn(response); x.Base64 && mediaType == "" {
		response = "(" + plural(len(strings.TrimRight(response, "="))*3/4, "byte") + " that are not text)"
	}
	f.data(&f.Body, "Response: "+outline.Answered(x), cmp.Or(response, "(no body)"), class)
	f.data(&f.Body, "Error", x.Error, "failure")
	f.data(&f.Body, "Not recorded", x.Missing, "")
	if !f.Page.Report() {
		var header strings.Builder
		_ = x.Header.Write(&header) // a Builder gives no error
		f.data(&f.Aside, "Response headers", header.String(), "")
	}
}

func (f filling) decision() {
	f.prose(&f.Body, "Chosen", f.Action)
	others := slices.DeleteFunc(slices.Clone(f.Alternatives), func(s string) bool { return s == f.Action })
	f.prose(&f.Body, "Not chosen", strings.Join(others, "\n"))
	f.prose(&f.Body, "Reasoning", f.Text)
	if share, err := strconv.ParseFloat(f.Confidence, 64); err == nil && share >= 0 && share <= 1 {
		f.Confidence = strconv.FormatFloat(100*share, 'g', 4, 64) + "%"
	}
	f.prose(&f.Body, "Confidence", f.Confidence)
}

// raw shows what each of the step's events holds, as it arrived.
func (f filling) raw() {
	for _, e := range f.Events {
		raw, c := rawEvent{Event: e}, &e.Content
		for _, field := range [][2]string{
			{"Name", c.Name}, {"Text", c.Text}, {"Input", c.Input}, {"Output", c.Output}, {"Action", c.Action},
			{"Alternatives", strings.Join(c.Alternatives, "\n")}, {"Confidence", c.Confidence}, {"Reviewer", c.Person},
			{"Directory", c.Dir}, {"Undeclared arguments", c.Extra}, {"Metadata", c.Metadata},
		} {
			f.data(&raw.Fields, field[0], field[1], "")
		}
		f.Raw = append(f.Raw, raw)
	}
}
