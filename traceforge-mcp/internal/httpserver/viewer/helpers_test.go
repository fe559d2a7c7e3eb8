package viewer_test

import (
	"fmt"
	"hash/crc32"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver/viewer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/otlp"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// page is a reply of the viewer.
type page struct {
	*httptest.ResponseRecorder
	t  *testing.T
	st *catalog.Store
}

// handlers has the one handler of each store, as a server does.
var handlers sync.Map

func send(t *testing.T, st *catalog.Store, r *http.Request, status int) page {
	t.Helper()
	p := page{httptest.NewRecorder(), t, st}
	handler, _ := handlers.LoadOrStore(st, viewer.Handler(st, "test"))
	handler.(http.Handler).ServeHTTP(p, r)
	require.Equal(t, status, p.Code, "%s: %s", r.URL, p.text())
	return p
}

func get(t *testing.T, st *catalog.Store, target string, status int) page {
	t.Helper()
	target, _, _ = strings.Cut(target, "#")
	return send(t, st, httptest.NewRequest(http.MethodGet, target, nil), status)
}

// as makes r the request of a token that is named after its role.
func as(role caller.Role, r *http.Request) *http.Request {
	return r.WithContext(caller.With(r.Context(), caller.Caller{Name: string(role), Role: role}))
}

func ok(t *testing.T, st *catalog.Store, target string) page {
	t.Helper()
	return get(t, st, target, http.StatusOK)
}

var tags = regexp.MustCompile(`(?s)<style>.*</style>|<[^>]*>`)

// text returns the page's words.
func (p page) text() string { return wordsOf(p.Body.String()) }

func wordsOf(markup string) string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(markup, " "))), " ")
}

// follow takes the first link whose text starts with label.
func (p page) follow(label string) page {
	p.t.Helper()
	link := regexp.MustCompile(`<a [^>]*href="([^"]*)"[^>]*>(?:<[^/a][^>]*>|</svg>)*` + regexp.QuoteMeta(label)).FindStringSubmatch(p.Body.String())
	require.NotNil(p.t, link, "no link %q in: %s", label, p.text())
	return ok(p.t, p.st, html.UnescapeString(link[1]))
}

func (p page) count(s string) int { return strings.Count(p.Body.String(), s) }

var noon = time.Date(2024, 3, 10, 12, 0, 0, 0, time.UTC)

func draft(id string, kind event.Kind, content event.Content) event.Draft {
	return event.Draft{Event: event.Event{TraceID: id, Kind: kind, Channel: event.MCP, Time: noon}, Content: content}
}

// calls returns a trace of a start and n tool calls.
func calls(id, task string, n int) []event.Draft {
	drafts := []event.Draft{draft(id, event.Start, event.Content{Text: task})}
	for i := range n {
		d := draft(id, event.ToolCall, event.Content{Input: fmt.Sprintf(`{"n":%d}`, i), Output: fmt.Sprintf("result-%d.", i)})
		d.Tool, d.Status = "lookup", event.OK
		drafts = append(drafts, d)
	}
	return drafts
}

// steps returns the words of the page's steps alone.
func (p page) steps() string {
	_, list, _ := strings.Cut(p.Body.String(), "<ol>")
	list, _, _ = strings.Cut(list, "</ol>")
	return wordsOf(list)
}

// call returns a tool's call, as a hook saw it.
func call(tool, input, output string, status event.Status) event.Draft {
	d := draft("t", event.ToolCall, event.Content{Input: input, Output: output})
	d.Tool, d.Status, d.Channel = tool, status, event.Hook
	return d
}

// span returns a span of the trace t, with attributes as keys and values.
func span(id string, second time.Duration, attributes ...string) event.Draft {
	start := noon.Add(second * time.Second)
	s := wire.Span{TraceID: strings.Repeat("1", 32), SpanID: spanID(id), Name: id, Start: wire.Uint64(start.UnixNano()), End: wire.Uint64(start.Add(time.Second).UnixNano())}
	for pair := range slices.Chunk(attributes, 2) {
		s.Attributes = append(s.Attributes, wire.Attribute{Key: pair[0], Value: pair[1]})
	}
	d, _ := otlp.SpanDraft(&s, event.OTLP) // its ids are valid
	d.TraceID = traceID("t")
	return d
}

// traceID pads a name to the length of OTLP's ids. The name alone still finds the run.
func traceID(name string) string { return name + strings.Repeat("_", 32-len(name)) }

func spanID(name string) string { return fmt.Sprintf("%016x", crc32.ChecksumIEEE([]byte(name))) }

func storeOf(t *testing.T, drafts ...event.Draft) *catalog.Store {
	st := storetest.New(t)
	storetest.Append(t, st, drafts...)
	return st
}
