package replay

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"sync"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// Player answers a program from a record.
type Player struct {
	Providers provider.Environment
	Ignore    Ignore
	// Redact takes the secrets out of a text, as was done to the record.
	Redact func(string) string
	// PassOthers lets requests that are no model calls reach the provider.
	PassOthers bool
	// Lenient answers a model call that the record lacks as the nearest one that has
	// not been made, which keeps a changed program on its recorded path.
	Lenient bool
}

// Performance says what a program did when it was run again.
type Performance struct {
	ExitCode int
	// ModelCalls and ToolCalls count the requests that were answered.
	ModelCalls, ToolCalls int
	// Departures holds the first of the requests that were refused, and Refused
	// counts them all.
	Departures []Departure
	Refused    int
	// Unasked holds the recorded requests that were not made.
	Unasked []Missed
	// Asked holds, for a lenient player, the request that each call answered.
	Asked map[*Call]Asked
}

// Faithful reports whether the program asked just what was recorded.
func (p *Performance) Faithful() bool { return p.Refused == 0 && len(p.Unasked) == 0 }

// Departure is a request that the record has no answer for.
type Departure struct {
	// What is its kind, as "a model call" or "a call of the tool read_file".
	What string
	// Acts says that the program did something else. Otherwise the request is of a
	// kind that the record could not have held.
	Acts bool
	// Nearest names the most similar recorded request, if there is one. Changes lead
	// from that to this one, and there are none if it was only made once too often.
	Nearest string
	Changes []compare.Change
}

// String says in a line how the request departs.
func (d Departure) String() string {
	switch {
	case d.Nearest == "":
		return d.What + " is not in the record"
	case len(d.Changes) == 0:
		return fmt.Sprintf("%s repeats %s more often than was recorded", d.What, d.Nearest)
	}
	return fmt.Sprintf("%s is not in the record; the nearest is %s", d.What, d.Nearest)
}

// Missed is a recorded request that the program did not make.
type Missed struct {
	Name string
	// Call is nil for a call of a tool.
	Call *Call
}

// Asked is a request of a changed program.
type Asked struct {
	// Call and Header are as the program sent them, with its secrets.
	provider.Call
	Header http.Header
	// Changes lead from the recorded request to this one.
	Changes []compare.Change
}

// maxDepartures is how many refused requests are described.
const maxDepartures = 10

// Play runs cmd as [gateway.Serve] does, and answers it from r.
func (p Player) Play(r *Recording, cmd *exec.Cmd) (*Performance, error) {
	s := p.stage(r)
	code, err := gateway.Serve(cmd, p.Providers, s)
	return s.finish(code), err
}

// stage is one performance while it lasts.
type stage struct {
	Player
	models, tools []*cue

	mu     sync.Mutex
	byForm map[string][]*cue // the cues that have not been given, in recorded order
	done   Performance
}

// cue is a recorded request. Either call or tool is set.
type cue struct {
	name  string
	call  *Call
	tool  *toolCall
	like  func() *likeness
	given bool
}

func (p Player) stage(r *Recording) *stage {
	s := &stage{Player: p, byForm: map[string][]*cue{}, done: Performance{Asked: map[*Call]Asked{}}}
	for i, call := range r.Calls {
		s.models = append(s.models, &cue{name: fmt.Sprintf("model call %d", i+1), call: call,
			like: sync.OnceValue(func() *likeness { return likenessOf(call.Model.Messages) })})
	}
	for i, tool := range r.tools {
		s.tools = append(s.tools, &cue{name: fmt.Sprintf("tool call %d (%s)", i+1, tool.Tool), tool: tool,
			like: sync.OnceValue(func() *likeness { return toolLikeness(tool.ToolCall) })})
	}
	for _, c := range slices.Concat(s.models, s.tools) {
		key := compare.Fingerprint(s.recordedForm(c))
		s.byForm[key] = append(s.byForm[key], c)
	}
	return s
}

func (s *stage) finish(code int) *Performance {
	s.done.ExitCode = code
	for _, c := range slices.Concat(s.models, s.tools) {
		if !c.given {
			s.done.Unasked = append(s.done.Unasked, Missed{c.name, c.call})
		}
	}
	return &s.done
}

func (s *stage) recordedForm(c *cue) string {
	switch {
	case c.tool != nil:
		return s.toolForm(c.tool.ToolCall)
	case c.call.Wire != nil:
		return s.Ignore.form(c.call.Wire.Comparable())
	}
	return s.Ignore.form(conversation(c.call.Model.Messages))
}

func (s *stage) toolForm(call gateway.ToolCall) string {
	return s.Ignore.form(fmt.Sprintf(`{"tool":%s,"arguments":%s}`, gjson.AppendJSONString(nil, call.Tool), cmp.Or(call.Arguments, "{}")))
}

func toolLikeness(call gateway.ToolCall) *likeness {
	return &likeness{after: call.Tool, news: wordsOf(call.Arguments)}
}

// give returns the first cue with the given form that has not been given, or nil.
func (s *stage) give(form string) *cue {
	key := compare.Fingerprint(form)
	for i, c := range s.byForm[key] {
		if !c.given {
			c.given, s.byForm[key] = true, s.byForm[key][i+1:]
			return c
		}
	}
	return nil
}

// nearest returns the cue that is most like a request, among those that have not
// been given if there are any. It returns nil if there are no cues.
func nearest(cues []*cue, like *likeness) (best *cue) {
	var highest float64
	for _, c := range cues {
		if best != nil && c.given && !best.given {
			continue
		}
		if score := like.score(c.like()); best == nil || score > highest || best.given && !c.given {
			best, highest = c, score
		}
	}
	return best
}

// depart notes a request that is refused, and returns what to tell the program.
func (s *stage) depart(d Departure) error {
	if s.done.Refused++; len(s.done.Departures) < maxDepartures {
		s.done.Departures = append(s.done.Departures, d)
	}
	if len(d.Changes) > 0 {
		return fmt.Errorf("%s (%s)", d, d.Changes[0])
	}
	return errors.New(d.String())
}

// Link has MCP proxies take their answers from the record.
func (s *stage) Link() gateway.Link { return gateway.Link{Tools: s.callTool} }

func (s *stage) callTool(call gateway.ToolCall) (gateway.ToolAnswer, error) {
	call.Arguments = s.Redact(s.Providers.WithoutKeys(nil).Replace(call.Arguments))
	form := s.toolForm(call)
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.give(form); c != nil && c.tool != nil {
		s.done.ToolCalls++
		return c.tool.answer, nil
	}
	d := Departure{What: "a call of the tool " + text.Shorten(call.Tool, 100), Acts: true}
	if c := nearest(s.tools, toolLikeness(call)); c != nil {
		d.Nearest, d.Changes = c.name, compare.Values("call", s.recordedForm(c), form)
	}
	return gateway.ToolAnswer{}, s.depart(d)
}

// Request answers a model call from the record. A refusal has a status on which no
// SDK tries again.
func (s *stage) Request(w http.ResponseWriter, r *gateway.Request) {
	if r.API == "" && s.PassOthers {
		gateway.Pass(w, r)
		return
	}
	x, err := s.answer(r)
	if err != nil {
		provider.Refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	w.Header().Set("Retry-After-Ms", "1") // a recorded failure need not be waited out again
	x.Answer(w, r.Call)
}

func (s *stage) answer(r *gateway.Request) (provider.Exchange, error) {
	body := s.Redact(s.Providers.WithoutKeys(r.HTTP.Header).Replace(r.Comparable()))
	form := s.Ignore.form(body)
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.API == "" {
		request := text.Shorten(r.HTTP.Method+" "+r.HTTP.URL.Path, 200)
		return provider.Exchange{}, s.depart(Departure{What: request + ", which is no model call and needs --pass-others,"})
	} else if r.Unread != nil {
		return provider.Exchange{}, s.depart(Departure{What: fmt.Sprintf("a model call that could not be read (%v)", r.Unread)})
	}

	d := Departure{What: "a model call", Acts: true}
	c := s.give(form)
	if c == nil || c.call == nil {
		request, _ := new(chat.Pool).Request(body)
		said := s.Ignore.form(conversation(request.Messages))
		if c = s.give(said); c == nil {
			if c = nearest(s.models, likenessOf(request.Messages)); c == nil {
				return provider.Exchange{}, s.depart(d)
			} else if c.call.Wire == nil {
				form = said
			}
			if d.Nearest, d.Changes = c.name, compare.Values("request", s.recordedForm(c), form); !s.Lenient || c.given {
				return provider.Exchange{}, s.depart(d)
			}
		}
	}
	x, err := c.call.exchange(r.API)
	if err != nil {
		return x, s.depart(Departure{What: fmt.Sprintf("the answer to %s (%v)", c.name, err)})
	}
	if c.given = true; s.Lenient {
		s.done.Asked[c.call] = Asked{r.Call, r.HTTP.Header, d.Changes}
	}
	s.done.ModelCalls++
	return x, nil
}

// exchange returns the recorded answer as api gives it.
func (c *Call) exchange(api provider.API) (x provider.Exchange, err error) {
	switch {
	case c.Wire != nil && c.Wire.Missing != "":
		return x, errors.New(c.Wire.Missing)
	case c.Wire != nil && c.Wire.API == api:
		return *c.Wire, nil
	case c.Failed():
		return provider.Refusal(http.StatusInternalServerError, "the recorded call failed: "+c.Error), nil
	case c.Model.Reply == nil:
		return x, errors.New("it was recorded without its content")
	}
	x.API, x.Status = api, http.StatusOK
	x.Response, err = provider.Answer{Model: c.Name, Reply: c.Model.Reply, Usage: c.Usage, Tag: strconv.FormatInt(c.Sources[0].Seq, 10)}.Response(api)
	return x, err
}
