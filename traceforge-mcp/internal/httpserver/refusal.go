package httpserver

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"html/template"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/otlp"
)

// refusal says why a request is not served. It never quotes a token.
type refusal struct {
	status  int
	message string
}

func refusef(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func (no *refusal) log(log *slog.Logger, r *http.Request) {
	log.WarnContext(r.Context(), "refused a request",
		"from", hostOnly(r.RemoteAddr), "path", fmt.Sprintf("%.100s", r.URL.Path), "status", no.status, "cause", no.message)
}

// refuse answers in the form that the client reads.
func (c client) refuse(w http.ResponseWriter, r *http.Request, no refusal) {
	if no.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	switch {
	case c == exporter:
		challenge(w, no.status)
		otlp.Refuse(w, r, no.status, no.message)
	case c == apiClient:
		quoted, _ := jsontext.AppendQuote(nil, no.message) // what is not UTF-8 is replaced
		send(w, no.status, "application/json", fmt.Appendf(nil, `{"error":%s}`, quoted))
	case c == program:
		send(w, no.status, "text/plain", []byte(no.message+"\n"))
	case no.status == http.StatusUnauthorized:
		sendToSignIn(w, r)
	default:
		show(w, no.status,
			page{Title: http.StatusText(no.status), Text: strings.ToUpper(no.message[:1]) + no.message[1:] + "."})
	}
}

func challenge(w http.ResponseWriter, status int) {
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="traceforge"`)
	}
}

// send states the length, so that the answer is whole before the request is.
func send(w http.ResponseWriter, status int, mediaType string, body []byte) {
	challenge(w, status)
	w.Header().Set("Content-Type", mediaType+"; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // the peer may have gone
}

// page is one of the server's own pages.
type page struct {
	Title, Text, Alert string
	SignIn, SignOut    bool
	// Action is where the form for signing in goes, if not to the page's own address.
	Action string
	// Review holds the fields of a review that waits for its reviewer to sign in.
	Review url.Values
}

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(pageSource)) })

func show(w http.ResponseWriter, status int, p page) {
	var body bytes.Buffer
	if err := pageTemplate().Execute(&body, p); err != nil {
		panic(err)
	}
	h := w.Header()
	h.Set("Content-Security-Policy",
		"default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'")
	h.Set("Referrer-Policy", "same-origin") // with none, a form's Origin would be null
	h.Set("Cache-Control", "no-store")
	send(w, status, "text/html", body.Bytes())
}

// A line of the log is written once in this time, and only so many lines are.
const (
	repeatAfter = time.Minute
	maxLines    = 200
)

// quietLog keeps a sender that is refused again and again from filling the log.
type quietLog struct {
	slog.Handler

	mu    sync.Mutex
	since time.Time
	seen  map[string]bool
}

func withoutRepeats(h slog.Handler) slog.Handler { return &quietLog{Handler: h} }

func (q *quietLog) Handle(ctx context.Context, r slog.Record) error {
	line := r.Message
	r.Attrs(func(a slog.Attr) bool { line += " " + a.String(); return true })
	q.mu.Lock()
	if r.Time.Sub(q.since) >= repeatAfter {
		q.since, q.seen = r.Time, map[string]bool{}
	}
	write := !q.seen[line] && len(q.seen) < maxLines
	if write {
		q.seen[line] = true
	}
	q.mu.Unlock()
	if !write {
		return nil
	}
	return q.Handler.Handle(ctx, r)
}
