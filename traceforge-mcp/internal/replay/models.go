package replay

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// unseen holds the members of a request that never reach the model.
var unseen = []string{"stream", "stream_options", "user", "metadata", "prompt_cache_key", "safety_identifier"}

// billingLine is what Claude Code puts first in its system prompt, for Anthropic's
// accounts. It holds a hash that differs between runs.
var billingLine = lazy.Regexp(`x-anthropic-billing-header:[^"\\]*`)

// steady returns a request without what differs between any two runs of a program.
func (s *session) steady(request string) string {
	return s.dates.asRecorded(billingLine().ReplaceAllLiteralString(request, ""))
}

func (s *session) modelForm(request string) string {
	return s.Ignore.Form(s.steady(request), unseen...)
}

func (s *session) recordedForm(call *Call) string {
	if call.Wire != nil {
		return s.modelForm(call.Wire.Comparable())
	}
	return s.modelForm(conversation(call.Model.Messages))
}

// match is what the record has for a model call.
type match struct {
	// entry is nil if the record lacks the call. departure then says how.
	entry     *entry[*Call]
	departure Departure
	restored  []restoration
	// again says that the record holds the same request once more.
	again bool
}

func (s *session) answerModelCall(w http.ResponseWriter, r *gateway.Request) {
	refuse := func(d Departure) { provider.Refuse(w, http.StatusBadRequest, s.depart(d)) }
	if r.Unread != nil {
		refuse(Departure{What: fmt.Sprintf("a model call that could not be read (%v)", r.Unread)})
		return
	}
	cleaned, asked := r.Call, Asked{Call: r.Call, Header: r.HTTP.Header}
	m := match{entry: s.takeUnchanged(r.Call)}
	if m.entry == nil {
		cleaned.Request = s.clean(cleaned.Request)
		m = s.match(cleaned)
		cleaned.Request = restoredBody(cleaned.Request, m.restored)
		asked.Request, asked.Changes = restoredBody(s.standIns.Hide(asked.Request), m.restored), m.departure.Changes
	}

	var x provider.Exchange
	var err error
	switch {
	case m.entry != nil:
		if x, err = m.entry.recorded.exchange(r.API, m.entry.number); err != nil {
			refuse(Departure{What: fmt.Sprintf("the answer to %s (%v)", m.entry.name, err)})
			return
		}
	case s.Live == nil:
		refuse(m.departure)
		return
	default:
		if x, err = s.Live(r.HTTP.Context(), asked); err != nil {
			refuse(Departure{What: fmt.Sprintf("a model call that could not be asked (%v)", err)})
			return
		}
	}
	s.noteAnswered(m, asked, cleaned, x)

	// A recorded failure need not be waited out, nor tried again where it was not.
	w.Header().Set("Retry-After-Ms", "1")
	if !m.again {
		w.Header().Set("X-Should-Retry", "false")
	}
	x.Response = s.standIns.Reveal(x.Response)
	x.Answer(w, r.Call)
}

// match finds the recorded call that answers a request, and marks it as given.
func (s *session) match(call provider.Call) (m match) {
	form := s.modelForm(call.Comparable())
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.entry = s.models.take(form, false); m.entry != nil {
		m.again = s.models.peek(form) != nil
		return m
	}

	request, _ := new(chat.Pool).Request(call.Request)
	said := s.modelForm(conversation(request.Messages))
	if m.entry = s.models.take(said, false); m.entry != nil {
		m.again = s.models.peek(said) != nil
		return m
	}
	m.departure = Departure{What: "a model call", Acts: true}
	nearest := s.models.nearest(likenessOf(request.Messages))
	if nearest == nil {
		return m
	}

	// A strict replay of a run whose HTTP was recorded needs no such help, and must not hide what it lacks.
	if !s.recording.Proxied || s.Lenient || s.Live != nil {
		m.restored = s.restore(request.Messages, nearest.recorded.Model.Messages)
	}
	if nearest.recorded.Wire == nil {
		form = s.modelForm(conversation(request.Messages))
	} else if len(m.restored) > 0 {
		call.Request = restoredBody(call.Request, m.restored)
		form = s.modelForm(call.Comparable())
	}
	if m.entry = s.models.take(form, false); m.entry != nil {
		m.again = s.models.peek(form) != nil
		return m
	}

	m.departure.Nearest, m.departure.Changes = nearest.name, compare.Values("request", nearest.form(), form)
	if s.Lenient && !nearest.given {
		m.entry, m.again, nearest.given = nearest, true, true
	}
	return m
}

func (s *session) noteAnswered(m match, asked Asked, cleaned provider.Call, x provider.Exchange) {
	var served *Call
	switch {
	case s.Live == nil:
	case m.entry != nil && m.entry.recorded.Wire != nil:
		served = m.entry.recorded
	default:
		x.Call, x.Response = cleaned, s.clean(x.Response)
		x.Streamed = x.Status == http.StatusOK && x.Streams()
		served = NewCall(x)
		if m.entry != nil {
			served.Cost, served.Priced = m.entry.recorded.Cost, m.entry.recorded.Priced
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range m.restored {
		if !slices.Contains(s.done.Restored, r.tool) {
			s.done.Restored = append(s.done.Restored, r.tool)
		}
	}
	if served != nil {
		s.done.Served.Calls = append(s.done.Served.Calls, served)
		s.noteAsked(served.Model.Reply)
	}
	if m.entry == nil {
		return
	}
	call := m.entry.recorded
	s.noteAsked(call.Model.Reply)
	s.done.ModelCalls++
	if call.Wire == nil {
		s.done.MessagesOnly++
	}
	if s.Lenient {
		s.done.Asked[call] = asked
	}
}

// exchange returns the recorded answer as api gives it. The ids that it makes up hold the call's number.
func (c *Call) exchange(api provider.API, number int) (x provider.Exchange, err error) {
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
	answer := provider.Answer{Model: c.Name, Reply: c.Model.Reply, Usage: c.Usage, Tag: strconv.Itoa(number)}
	x.API, x.Status = api, http.StatusOK
	x.Response, err = answer.Response(api)
	return x, err
}
