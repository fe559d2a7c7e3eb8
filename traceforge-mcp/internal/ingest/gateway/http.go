package gateway

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// HTTP is a request that is no model call, such as a tool's, and its response. It is
// sealed as a note: the bodies are its input and output, and the rest is its metadata.
type HTTP struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	// ToProvider marks a request to a model provider, whose address may differ in a replay.
	ToProvider bool `json:"to_provider,omitzero"`
	// Request is the body, or its hash if it is not text. Of its header only the media
	// type is kept, in RequestType.
	Request     string `json:"-"`
	RequestType string `json:"request_type,omitzero"`

	// Status is zero if no response came.
	Status int `json:"status,omitzero"`
	// Header is the response's, less credentials and what only its transfer needed.
	Header http.Header `json:"header,omitempty"`
	// Response is the body, uncompressed. If it is not text, it is in Base64.
	Response string `json:"-"`
	Base64   bool   `json:"base64,omitzero"`
	// Error says why the response is not whole, if it is not. Abandoned says that the
	// cause was the program, which did not wait.
	Error     string `json:"error,omitzero"`
	Abandoned bool   `json:"abandoned,omitzero"`
	// Missing says why a body was not recorded.
	Missing string `json:"missing,omitzero"`
}

// ReadHTTP returns the exchange that an event records, or nil if it is none.
func ReadHTTP(e *event.Event, c *event.Content) *HTTP {
	if e.Kind != event.Note || e.Channel != event.Gateway {
		return nil
	}
	x := &HTTP{Request: c.Input, Response: c.Output}
	if json.Unmarshal([]byte(c.Metadata), x, rawjson.Lenient) != nil || x.Method == "" {
		return nil
	}
	return x
}

func (x *HTTP) content() event.Content {
	return event.Content{Name: x.String(), Input: x.Request, Output: x.Response, Metadata: encode(x)}
}

// String names the request by its method and its address, less the query.
func (x *HTTP) String() string {
	address, _, _ := strings.Cut(x.URL, "?")
	return text.Shorten(x.Method+" "+address, 200)
}

// Reads reports whether the request's method promises that it changes nothing.
func (x *HTTP) Reads() bool {
	return x.Method == http.MethodGet || x.Method == http.MethodHead || x.Method == http.MethodOptions
}

// IsForm reports whether the request's body is written as an address's query is. Some
// clients call any body a form unless they are told better.
func (x *HTTP) IsForm() bool {
	start := strings.TrimSpace(x.Request)
	isJSON := strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[")
	return x.RequestType == "application/x-www-form-urlencoded" && !isJSON
}

// Describe returns r as the record holds it, with no response yet.
func (r *Request) Describe(secrets *Secrets) *HTTP {
	address := *r.HTTP.URL
	address.User, address.RawQuery = nil, withoutSecretValues(address.RawQuery)
	x := &HTTP{Method: r.HTTP.Method, URL: secrets.Remove(address.String()), ToProvider: r.ToProvider}
	mediaType, parameters, _ := mime.ParseMediaType(r.HTTP.Header.Get("Content-Type"))
	x.Request, x.RequestType = r.Body, mediaType
	if boundary := parameters["boundary"]; boundary != "" { // which is random
		x.Request = strings.ReplaceAll(x.Request, "--"+boundary, "--boundary")
	}
	if x.IsForm() {
		x.Request = withoutSecretValues(x.Request)
	}
	x.Request = secrets.Remove(x.Request)
	if !isText(x.Request) {
		x.Request = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(x.Request)))
	}
	if r.Unread != nil {
		x.Missing = "the request was not recorded: " + r.Unread.Error()
	}
	return x
}

func isText(body string) bool { return utf8.ValidString(body) && !strings.Contains(body, "\x00") }

// EditBody applies edit to a response's body, if that is text. Text in an encoding such as
// Latin-1 is kept in Base64, and is known by its type.
func EditBody(body string, inBase64 bool, contentType string, edit func(string) string) string {
	if !inBase64 {
		return edit(body)
	}
	mediaType, _, _ := mime.ParseMediaType(contentType)
	textual := strings.HasPrefix(mediaType, "text/") || strings.HasSuffix(mediaType, "json") || strings.HasSuffix(mediaType, "xml")
	decoded, err := base64.StdEncoding.DecodeString(body)
	if !textual || err != nil {
		return body
	}
	return base64.StdEncoding.EncodeToString([]byte(edit(string(decoded))))
}

// withoutSecretValues puts a [Marker] for the credentials in a query or a form.
func withoutSecretValues(query string) string {
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		// A short value under one of these names is what is looked up, as in ?key=colour.
		vague := slices.ContainsFunc([]string{"key", "token", "auth"}, func(word string) bool {
			return strings.HasSuffix(strings.ToLower(name), word)
		})
		if value != "" && namesSecret(name) && (!vague || len(value) >= 16) {
			pairs[i] = name + "=" + Marker
		}
	}
	return strings.Join(pairs, "&")
}

// transferHeaders are those of a response that are not true of it when it is given again.
var transferHeaders = []string{"Date", "Content-Length", "Content-Encoding", "Alt-Svc", "Connection", "Keep-Alive"}

// setResponse adds what c has copied.
func (x *HTTP) setResponse(c *copier, secrets *Secrets) {
	x.Status, x.Header = c.status, http.Header{}
	for name, values := range c.header {
		if slices.Contains(transferHeaders, name) && (name != "Content-Length" || x.Method != http.MethodHead) {
			continue
		}
		for _, value := range values {
			x.Header.Add(name, secrets.Remove(withoutSecret(name, value)))
		}
	}
	body, err := c.body()
	if err != nil {
		x.Missing = cmp.Or(x.Missing, "the response was not recorded: "+err.Error())
	}
	x.Response = secrets.Remove(body)
	x.Base64 = !isText(body)
	if x.Base64 {
		x.Response = base64.StdEncoding.EncodeToString([]byte(x.Response))
	}
	if c.abandoned {
		x.Error, x.Abandoned = "the program did not wait for the whole answer", true
	} else if !c.whole() {
		x.Error = secrets.Remove(fmt.Sprint(c.err))
	}
}

// withoutSecret returns the value of a response's header as it is stored.
func withoutSecret(name, value string) string {
	switch {
	case name == "Set-Cookie":
		cookie, attributes, _ := strings.Cut(value, ";")
		cookie, _, _ = strings.Cut(cookie, "=")
		return text.Join(";", cookie+"="+Marker, attributes)
	case namesSecret(name):
		return Marker
	case name == "Location":
		if address, err := url.Parse(value); err == nil && address.RawQuery != "" {
			return strings.Replace(value, address.RawQuery, withoutSecretValues(address.RawQuery), 1)
		}
	}
	return value
}

// Answer gives x's response to r. If that never came or broke off, it does so again, and
// Answer panics with [http.ErrAbortHandler].
func (x *HTTP) Answer(w http.ResponseWriter, r *http.Request) {
	if x.Status != 0 {
		x.write(w)
	}
	if x.Status != 0 && x.Error == "" {
		return
	}
	if x.Abandoned { // so that the program meets its own time limit again
		select {
		case <-r.Context().Done():
		case <-time.After(time.Minute):
		}
	}
	panic(http.ErrAbortHandler)
}

func (x *HTTP) write(w http.ResponseWriter) {
	body := x.Response
	if x.Base64 {
		decoded, _ := base64.StdEncoding.DecodeString(body)
		body = string(decoded)
	}
	w.Header()["Content-Type"] = nil // so that none is guessed
	if x.Error == "" {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	}
	for name, values := range x.Header {
		w.Header()[http.CanonicalHeaderKey(name)] = values
	}
	w.WriteHeader(x.Status)
	_, _ = io.WriteString(w, body)
	_ = http.NewResponseController(w).Flush()
}
