package coding

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// Format is one agent's way to write a transcript.
type Format struct {
	// Opens reports whether a file's first line, which may be cut short, is of this format.
	Opens func(first gjson.Result) bool
	// Origin reads the first line of the file at path. It may ask for the first line
	// of another file. It is nil if each line names its own origin.
	Origin func(first gjson.Result, path string, firstLine func(path string) string) Origin
	// Unpack, if set, returns the lines that the first object stands for.
	Unpack func(first string) []string
	Part   func(line gjson.Result) Part
	// Fork, if set, returns a judge of the lines of one file. It is asked from the first
	// line on, until it finds that no more are copied from another session.
	Fork func() func(line gjson.Result) Verdict
	// BeginsTurn is set if a copy may come with no mark. It tells a prompt.
	BeginsTurn func(line gjson.Result) bool
	// IsLink, if set, tells the line of a sub-agent that goes to a trace named after
	// it. The agent's telemetry goes there too, and that line joins it to the session.
	IsLink func(line gjson.Result, o Origin) bool
	// Subagents returns the folder that holds the transcripts of a session's
	// sub-agents. It is nil if they lie among all the others.
	Subagents func(path string, o Origin) string

	// origin, if set, names a line in the same way as its unmarked copies.
	origin func(*record, facts) string
	// wrote tells a line of this format that came without its agent.
	wrote func(*record) bool
	read  func(*record, facts)
}

// Part is what becomes of one line. It must follow from that line alone, so
// that a file gives the same events however far it had grown at each reading.
type Part int

const (
	// Own is a line that is an event.
	Own Part = iota
	// Rider is a line of the agent's bookkeeping, which is kept inside the next event.
	Rider
	// Repeat is a line that only says earlier ones again. It is left out, since it
	// would bring their content back after an erasure.
	Repeat
	// Unknown is an event too, but of a type that may not be read in full.
	Unknown
)

// Verdict says whether a fork has copied a line, and the undecided ones before it.
type Verdict int

const (
	// Undecided leaves it to a later line.
	Undecided Verdict = iota
	// Copied lines are left out. Their own session has them, and may be erased.
	Copied
	// Needed is a line that is kept, though the copy may go on after it.
	Needed
	// Fresh lines are the session's own, and so are all that follow.
	Fresh
)

// TypeOf returns the type of a line, as a user would look for it in the file.
func TypeOf(line gjson.Result) string {
	return cmp.Or(strings.TrimSpace(line.Get("type").Str+" "+line.Get("payload.type").Str), "(none)")
}

// parts says what becomes of each type of line. A type that ends in * stands for all
// that begin so.
type parts map[string]Part

func newParts(own, riders, repeats string) parts {
	p := parts{}
	for part, kinds := range map[Part]string{Own: own, Rider: riders, Repeat: repeats} {
		for kind := range strings.FieldsSeq(kinds) {
			p[kind] = part
		}
	}
	return p
}

func (p parts) of(kind string) Part {
	if part, known := p[kind]; known {
		return part
	}
	if end := strings.IndexAny(kind, ".-_"); end > 0 {
		if part, known := p[kind[:end+1]+"*"]; known {
			return part
		}
	}
	return Unknown
}

func ownIf(kind gjson.Result, kinds ...string) Part {
	if slices.Contains(kinds, kind.Str) {
		return Own
	}
	return Rider
}

// Origin is the session that a line belongs to, and where in it.
type Origin struct{ Session, Subagent, Dir string }

// Author returns the agent whose transcript begins with the given line, or nil.
func Author(first string) *Agent {
	line := gjson.Parse(first)
	return findAgent(func(a *Agent) bool { return line.IsObject() && a.Transcript != nil && a.Transcript.Opens(line) })
}

// readLine reads a line of a transcript. The labels that were sealed may be an
// older reading's, and so are set aside.
func readLine(r *record) (*Agent, facts) {
	agent := agentNamed(r.Harness)
	if agent == nil || agent.Transcript == nil {
		wrote := func(a *Agent) bool { return a.Transcript != nil && a.Transcript.wrote != nil && a.Transcript.wrote(r) }
		agent = cmp.Or(findAgent(wrote), &claudeCode)
	}
	f := newFacts(&dialect.Facts{Session: r.TraceID, Housekeeping: true, Report: dialect.Report{
		Step: dialect.Step{
			Kind: event.Note, Name: r.Get("type"), Plumbing: true, Time: r.Time, Agent: r.Agent, ParentID: r.ParentID,
		},
		Source:   dialect.Source{TraceID: r.TraceID, Seq: r.Seq, Channel: r.Channel},
		Reporter: string(r.Channel), Rank: rankTranscript,
	}})
	agent.Transcript.read(r, f)
	f.locate(r, r.Content().Dir)
	return agent, f
}

// LabelLine seals in d, a line of a transcript, what that line says by itself. The
// lines of one call share a CallID, and each may repeat the call's usage.
func LabelLine(d *event.Draft) {
	r := dialect.Decode(&d.Event, &d.Content, nil)
	agent, f := readLine(r)
	d.Harness = agent.ID
	if agent.Transcript.origin != nil && f.role == plain {
		d.Origin = agent.Transcript.origin(r, f)
	}
	if f.role != plain || f.Kind == event.Span {
		return // it takes other lines to know what this one is
	}
	d.Kind, d.Phase, d.Status, d.Usage, d.Extras = f.Kind, f.Phase, f.Status, f.Usage, f.Extras
	d.Tool, d.CallID = f.Tool, cmp.Or(f.ResponseID, f.CallID)
	d.Model, d.Provider, d.Tier = f.ModelName, f.Provider, f.Tier
}

// unread makes f, a line of an unknown type, a note that is shown if the line has a
// member in which a call could lie.
func (f facts) unread(r *record, members ...string) {
	if f.Kind == event.Note && r.Get(members...) != "" {
		f.Plumbing, f.Text = false, "a line of the transcript whose type is not known; a call in it is not counted"
	}
}
