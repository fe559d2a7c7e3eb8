package casefile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
)

// document is a case as its file lays it out, where calls share messages and settings.
type document struct {
	Version  int `json:"traceforge_case"`
	Header   `json:",inline"`
	Messages []JSON     `json:"messages,omitempty"`
	Settings []settings `json:"settings,omitempty"`
	Rest     `json:",inline"`
	Calls    []details `json:"calls,omitempty"`
}

// settings is what several calls have in common.
type settings struct {
	Endpoint Endpoint `json:"endpoint"`
	Request  JSON     `json:"request,omitzero"`
	// Response holds the members that every response with a reply has.
	Response JSON `json:"response,omitempty"`
}

// details is what one call has of its own.
type details struct {
	Call int `json:"call"`
	// Settings counts from 1, and is left out for the first.
	Settings int `json:"settings,omitzero"`
	Outcome  `json:",inline"`
	Response JSON `json:"response,omitempty"`
	// SentBack holds a patch for each message of the reply, if later requests have it otherwise.
	SentBack []JSON `json:"sent_back,omitempty"`
}

// ownMembers are never shared, so that recording one call anew changes no other's line.
var ownMembers = []string{
	"id", "responseId", "created", "created_at", "completed_at", "createTime", "usage", "usageMetadata", "metrics",
	"choices", "candidates", "output", "stop_reason", "stopReason", "status",
}

func layOut(c *Case) *document {
	d := &document{Version: Version, Header: c.Header, Rest: c.Rest, Calls: make([]details, len(c.Calls))}
	places := map[string]int{}
	var answered [][]*details // for each of d.Settings
	for i, call := range c.Calls {
		s := settings{Endpoint: call.Endpoint, Request: call.Request}
		key := string(marshal(s))
		place, known := places[key]
		if !known {
			place, places[key] = len(d.Settings), len(d.Settings)
			d.Settings, answered = append(d.Settings, s), append(answered, nil)
		}
		d.Calls[i] = details{Call: i + 1, Outcome: call.Outcome, Response: call.Response}
		if place > 0 {
			d.Calls[i].Settings = place + 1
		}
		if len(call.Reply) > 0 {
			answered[place] = append(answered[place], &d.Calls[i])
		}
	}
	for place, calls := range answered {
		d.Settings[place].Response = takeShared(calls)
	}
	d.Messages = writeMessages(c.Calls, d.Calls)
	return d
}

// takeShared takes out of some calls' responses the members that they all have.
func takeShared(calls []*details) JSON {
	if len(calls) == 0 {
		return nil
	}
	responses := make([]rawjson.Object, len(calls))
	for i, call := range calls {
		responses[i] = rawjson.Members(call.Response)
	}
	shared := slices.DeleteFunc(slices.Clone(responses[0]), func(m rawjson.Member) bool {
		differs := func(o rawjson.Object) bool { return string(o.Get(m.Name)) != string(m.Value) }
		return slices.Contains(ownMembers, m.Name) || slices.ContainsFunc(responses, differs)
	})
	for i, call := range calls {
		for _, m := range shared {
			responses[i].Take(m.Name)
		}
		call.Response = JSON(responses[i].JSON())
	}
	return JSON(shared.JSON())
}

// mistake is an error at a place in a document.
type mistake struct {
	at jsontext.Pointer
	error
}

func mistakeAt(section string, index int, format string, args ...any) error {
	return mistake{jsontext.Pointer(fmt.Sprintf("/%s/%d", section, index)), fmt.Errorf(format, args...)}
}

// assemble is the reverse of [layOut].
func (d *document) assemble(v Vocabulary) (*Case, error) {
	if err := d.check(v); err != nil {
		return nil, err
	}
	byNumber := map[int]details{}
	for _, own := range d.Calls {
		byNumber[own.Call] = own
	}
	calls, err := readMessages(d.Messages, byNumber)
	if err != nil {
		return nil, err
	}
	for i, own := range d.Calls {
		if calls[own.Call] == nil {
			return nil, mistakeAt("calls", i, "no message has `call: %d`; if that call is gone, remove this too", own.Call)
		}
	}
	if len(calls) > 0 && len(d.Settings) == 0 {
		return nil, mistake{"/messages", errors.New("the case has calls, and no settings for them")}
	}

	c := &Case{Header: d.Header, Rest: d.Rest}
	for _, number := range slices.Sorted(maps.Keys(calls)) {
		call, own := calls[number], byNumber[number]
		s := d.Settings[cmp.Or(own.Settings, 1)-1]
		call.Endpoint, call.Request, call.Response, call.Outcome = s.Endpoint, s.Request, own.Response, own.Outcome
		if len(call.Reply) > 0 {
			response := rawjson.Members(own.Response)
			shared := slices.DeleteFunc(rawjson.Members(s.Response), func(m rawjson.Member) bool {
				return response.Get(m.Name) != nil
			})
			call.Response = JSON(append(shared, response...).JSON())
		}
		c.Calls = append(c.Calls, *call)
	}
	return c, nil
}

func (d *document) check(v Vocabulary) error {
	for i := 0; i < len(d.Ignore) && v.CheckIgnore != nil; i++ {
		if err := v.CheckIgnore(d.Ignore[i]); err != nil {
			return mistakeAt("ignore", i, "%w", err)
		}
	}
	for i, rule := range d.Rules {
		if err := rule.check(); err != nil {
			return mistakeAt("rules", i, "%w", err)
		}
	}
	for i, s := range d.Settings {
		switch {
		case !slices.Contains(v.APIs, s.Endpoint.API):
			return mistakeAt("settings", i, "the api is %q, and must be one of %s", s.Endpoint.API, strings.Join(v.APIs, ", "))
		case !isMapping(s.Request) || !isMapping(s.Response):
			return mistakeAt("settings", i, "request and response must be mappings")
		}
	}
	seen := map[int]bool{}
	for i, own := range d.Calls {
		switch {
		case seen[own.Call]:
			return mistakeAt("calls", i, "call %d is here twice", own.Call)
		case own.Settings < 0 || own.Settings > len(d.Settings):
			return mistakeAt("calls", i, "there are no settings number %d", own.Settings)
		case !isMapping(own.Response):
			return mistakeAt("calls", i, "response must be a mapping")
		case own.Status != nil && !isStatus(*own.Status):
			return mistakeAt("calls", i, "%d is no HTTP status", *own.Status)
		}
		seen[own.Call] = true
	}
	for i, x := range d.HTTP {
		switch {
		case x.Request.Method == "" || x.Request.URL == "":
			return mistakeAt("http", i, "a request needs a method and a url")
		case !isStatus(x.Response.Status):
			at := jsontext.Pointer(fmt.Sprintf("/http/%d/response/status", i))
			return mistake{at, fmt.Errorf("%d is no HTTP status", x.Response.Status)}
		}
	}
	for i, x := range d.MCP {
		if x.Tool == "" {
			return mistakeAt("mcp", i, "a call needs a tool")
		}
	}
	for i, s := range d.StandIns {
		if s.Text == "" || s.Length < 1 || len(s.Check) < 4 || strings.Trim(s.Check, "0123456789abcdef") != "" {
			return mistakeAt("stand_ins", i,
				"a stand-in needs a text, a length, and a check of four or more hexadecimal digits")
		}
	}
	return nil
}

func isMapping(v JSON) bool { return v == nil || v.Kind() == '{' }

func isStatus(n int) bool { return n == 0 || n >= 100 && n <= 999 }

func (r Rule) check() error {
	kinds := 0
	for _, given := range []bool{r.MustCall != "", r.MustNotCall != "", r.MaxCalls != nil, r.MaxCost != nil} {
		if given {
			kinds++
		}
	}
	switch {
	case kinds != 1:
		return errors.New("a rule has just one of must_call, must_not_call, max_calls and max_cost; start each with a dash")
	case r.Tool != "" && r.MaxCalls == nil:
		return errors.New("tool goes only with max_calls")
	case r.With != nil && r.MustCall+r.MustNotCall+r.Tool == "":
		return errors.New("with needs a tool whose arguments it gives")
	case !isMapping(r.With):
		return errors.New("with must be a mapping, as in {amount: 12}")
	case r.MaxCalls != nil && *r.MaxCalls < 0, r.MaxCost != nil && *r.MaxCost < 0:
		return errors.New("a limit cannot be negative")
	}
	return nil
}
