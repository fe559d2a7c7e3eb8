package replay

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// Request answers a request of the program. A refusal has a status on which no SDK
// tries again.
func (s *session) Request(w http.ResponseWriter, r *gateway.Request) {
	s.secrets.Learn(r.HTTP)
	address := gateway.Address(r.HTTP.URL)
	if !r.ToProvider {
		if conn := s.dialOwn(r.HTTP.Context(), address); conn != nil {
			defer conn.Close()
			s.passToOwn(w, r, conn)
			return
		}
	}
	letThrough := s.box.Allows(address) || s.PassOthers && r.ToProvider
	switch {
	case r.API != "":
		s.answerModelCall(w, r)
	case r.Purpose == gateway.Work:
		s.answerRequest(w, r, letThrough)
	case letThrough || s.Sandbox.Unsealed:
		gateway.Pass(w, r, s.upstream)
	case r.Purpose == gateway.Telemetry:
		writeJSON(w, "{}")
	case r.HTTP.Method == http.MethodPost && strings.HasSuffix(r.HTTP.URL.Path, "/token"):
		// The record's answers need no credentials, but a cloud's SDK does not ask without any.
		writeJSON(w, `{"access_token":"replay","token_type":"Bearer","expires_in":3600}`)
	default:
		s.noteStopped(address)
		provider.Refuse(w, http.StatusNotFound, "a replay has no cloud credentials")
	}
}

func writeJSON(w http.ResponseWriter, body string) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, body)
}

// answerRequest answers what is no model call.
func (s *session) answerRequest(w http.ResponseWriter, r *gateway.Request, letThrough bool) {
	address := gateway.Address(r.HTTP.URL)
	asked := s.describe(r)
	form := s.requestForm(asked)
	recorded := s.takeRequest(asked, form)
	// Where the record could not have held the request, lacking it says nothing of the program.
	untouched := slices.Contains(s.recording.Untouched, address) && (r.IsUpgrade() || !s.recordedHosts[address])
	unrecordable := !s.recording.Proxied || untouched
	letThrough = letThrough && (recorded == nil || !s.RecordFirst)
	switch {
	case letThrough && s.Live != nil && !unrecordable:
		gateway.PassAndCopy(w, r, s.upstream, s.secrets, s.noteServed)
	case letThrough, recorded == nil && unrecordable && s.Sandbox.Unsealed && !r.ToProvider:
		gateway.Pass(w, r, s.upstream)
	case recorded != nil && recorded.Missing != "":
		d := Departure{What: fmt.Sprintf("the answer to %s (%s)", asked, recorded.Missing)}
		provider.Refuse(w, http.StatusBadRequest, s.depart(d))
	case recorded != nil:
		s.revealed(*recorded.HTTP).Answer(w, r.HTTP)
	case isHealthCheck(r):
		writeJSON(w, "{}")
	case unrecordable:
		s.noteStopped(address)
		provider.Refuse(w, http.StatusBadRequest, asked.String()+" was stopped, since this is a replay")
	case !r.ToProvider && s.mayBecomeOwn(r.HTTP.URL):
		s.noteStopped(address)
		d := s.lacking(asked, form)
		d.unlessOwn = address
		s.depart(d)
		panic(http.ErrAbortHandler) // as from a port that is not open yet
	default:
		s.noteStopped(address)
		provider.Refuse(w, http.StatusBadRequest, s.depart(s.lacking(asked, form)))
	}
}

// noteServed adds to the new recording a request that a real server has answered.
func (s *session) noteServed(x *gateway.HTTP) {
	x.URL, x.Request = s.Redact(x.URL), s.Redact(x.Request)
	x.Response = gateway.EditBody(x.Response, x.Base64, x.Header.Get("Content-Type"), s.Redact)
	for _, values := range x.Header {
		for i := range values {
			values[i] = s.Redact(values[i])
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.done.Served.Requests = append(s.done.Served.Requests, &Request{HTTP: x})
}

// revealed returns x with the originals that the program has in place of their stand-ins.
func (s *session) revealed(x gateway.HTTP) *gateway.HTTP {
	x.Response = gateway.EditBody(x.Response, x.Base64, x.Header.Get("Content-Type"), s.standIns.Reveal)
	x.Header = x.Header.Clone()
	for _, values := range x.Header {
		for i := range values {
			values[i] = s.standIns.Reveal(values[i])
		}
	}
	return &x
}

// isHealthCheck reports whether r only asks if a model provider is there.
func isHealthCheck(r *gateway.Request) bool {
	last := r.HTTP.URL.Path[strings.LastIndexByte(r.HTTP.URL.Path, '/')+1:]
	named := slices.Contains([]string{"hello", "health", "healthz", "ping"}, last)
	return r.ToProvider && (r.HTTP.Method == http.MethodHead || r.HTTP.Method == http.MethodGet && named)
}

// describe returns r as it would have been recorded.
func (s *session) describe(r *gateway.Request) *gateway.HTTP {
	asked := r.Describe(s.secrets)
	asked.URL, asked.Request = s.Redact(asked.URL), s.Redact(asked.Request)
	return asked
}

// takeRequest returns the recorded answer to a request, or nil. One that only reads may
// be made any number of times, as when a program waits for something.
func (s *session) takeRequest(asked *gateway.HTTP, form string) *Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.requests.take(form, asked.Reads())
	if e == nil {
		return nil
	}
	s.done.Requests++
	s.done.Served.Requests = append(s.done.Served.Requests, e.recorded)
	return e.recorded
}

func (s *session) lacking(asked *gateway.HTTP, form string) Departure {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests.departure("the request "+asked.String(), "request", requestLikeness(asked), form)
}

// requestForm returns the JSON by which a request is matched. Its query and a form in its
// body are objects, so that their order does not count and --ignore can name their fields.
func (s *session) requestForm(x *gateway.HTTP) string {
	address, query, _ := strings.Cut(x.URL, "?")
	if whole, err := url.Parse(address); err == nil && x.ToProvider {
		address = whole.EscapedPath()
	}
	form := struct {
		Method string            `json:"method"`
		URL    string            `json:"url"`
		Query  map[string]string `json:"query,omitempty"`
		Form   map[string]string `json:"form,omitempty"`
		Body   string            `json:"body,omitzero"`
	}{Method: x.Method, URL: address, Query: s.fields(query), Body: x.Request}
	if x.IsForm() {
		form.Form, form.Body = s.fields(x.Request), ""
	}
	encoded, _ := json.Marshal(form, rawjson.Lenient, json.Deterministic(true))
	return s.Ignore.Form(string(encoded))
}

// fields reads a query or a form, and loses nothing of one that is not well formed. A field
// that held a credential in the record is left out, since a replay may be given any key.
func (s *session) fields(query string) map[string]string {
	fields := map[string]string{}
	for name, value := range pairs(query) {
		if s.secretFields[name] {
			continue
		}
		if earlier, repeated := fields[name]; repeated {
			value = earlier + "&" + value
		}
		fields[name] = value
	}
	return fields
}

func pairs(query string) iter.Seq2[string, string] {
	unescape := func(s string) string {
		plain, _ := url.QueryUnescape(s)
		return cmp.Or(plain, s)
	}
	return func(yield func(name, value string) bool) {
		for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
			name, value, _ := strings.Cut(pair, "=")
			if !yield(unescape(name), unescape(value)) {
				return
			}
		}
	}
}

// secretFields returns the names in queries and forms whose whole value was a credential.
func secretFields(requests []*Request) map[string]bool {
	names := map[string]bool{}
	for _, x := range requests {
		_, query, _ := strings.Cut(x.URL, "?")
		if x.IsForm() {
			query += "&" + x.Request
		}
		for name, value := range pairs(query) {
			if strings.HasPrefix(value, "[REDACTED:") && strings.Index(value, "]") == len(value)-1 {
				names[name] = true
			}
		}
	}
	return names
}

func requestLikeness(x *gateway.HTTP) *likeness {
	return &likeness{after: x.String(), news: wordsOf(x.URL, x.Request)}
}
