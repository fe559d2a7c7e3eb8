package httpserver

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/api"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver/token"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/otlp"
)

// The two runs of a team's store. The token named record sent the first, and
// another sender the second, all of whose names and content say "private".
const (
	ownRun   = "0af7651916cd43dd8448eb211c80319c"
	otherRun = "4bf92f3577b34da6a3ce929d0e0e4736"
	private  = "private"
)

// crew is a server with a token for each role, which is named after it.
type crew struct {
	*Server
	store  *catalog.Store
	tokens map[string]string
}

func newCrew(t *testing.T) *crew {
	c := config(t)
	s, _ := start(t, c)
	tm := &crew{s, c.Store, map[string]string{"admin": own}}
	for name, role := range map[string]caller.Role{"record": caller.Recorder, "other": caller.Recorder, "read": caller.Reader, "review": caller.Reviewer} {
		var err error
		tm.tokens[name], err = token.In(c.Store.Dir()).Add(name, role)
		require.NoError(t, err)
	}
	require.Equal(t, http.StatusOK, tm.call(t, "record", "POST /v1/traces", spanIn(ownRun, 1, "mine")).status)
	require.Equal(t, http.StatusOK, tm.call(t, "other", "POST /v1/traces", spanIn(otherRun, 1, private)).status)
	return tm
}

// spanIn returns a request of one tool call, with more attributes as keys and values.
func spanIn(trace string, id int, word string, more ...string) string {
	var attributes []string
	for pair := range slices.Chunk(append(more, "gen_ai.agent.name", word, "gen_ai.tool.name", word, "gen_ai.tool.call.result", word), 2) {
		attributes = append(attributes, fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, pair[0], pair[1]))
	}
	return fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":%q,"spanId":"%016x","name":%q,
		"startTimeUnixNano":"1700000000000000000","endTimeUnixNano":"1700000001000000000","attributes":[%s]}]}]}]}`,
		trace, id, word, strings.Join(attributes, ","))
}

// call makes a request, "METHOD /path", with the token of the given name.
func (tm *crew) call(t *testing.T, name, request, body string, headers ...string) answer {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	headers = append([]string{"Authorization: Bearer " + tm.tokens[name], "Content-Type: application/json"}, headers...)
	return call(t, method, tm.URL()+path, body, headers...)
}

// Who a route or a tool is open to.
var (
	anybody   = []string{"nobody", "record", "read", "review", "admin"}
	anyToken  = anybody[1:]
	reviewers = anybody[3:]
	recorders = []string{"record", "admin"}
)

const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}`

// tries has an entry for each route. In a request or a body, RUN or {id} is a run's id.
var tries = map[string]struct {
	open    []string
	request string // if it is not the route's pattern
	body    string
	// status is what those get to whom it is open, if that is not 200.
	status int
}{
	"POST /v1/traces":           {open: recorders, body: "{}"},
	"POST /v1/logs":             {open: recorders, body: "{}"},
	"POST /v1/metrics":          {open: recorders, body: "{}"},
	"POST " + otlp.LangfusePath: {open: recorders, body: "{}"},
	"POST " + otlp.GRPCTraces:   {open: recorders, status: 404}, // not as gRPC, for which see TestGRPC
	"POST " + otlp.GRPCLogs:     {open: recorders, status: 404},
	"POST " + otlp.GRPCMetrics:  {open: recorders, status: 404},

	"POST /v1/hooks":             {open: recorders},
	"POST /v1/import":            {open: recorders},
	"POST /v1/answers/{command}": {open: anyToken, request: "POST /v1/answers/calls", body: `{"Limit":20}`},

	"/mcp":     {open: anyToken, request: "POST /mcp", body: initialize},
	"/mcp/{$}": {open: anyToken, request: "POST /mcp/", body: initialize},

	"GET /api/v1/whoami":                  {open: anyToken},
	"GET /api/v1/traces":                  {open: anyToken},
	"GET /api/v1/baselines":               {open: anyToken},
	"GET /api/v1/traces/{id}":             {open: anyToken},
	"GET /api/v1/traces/{id}/payloads":    {open: anyToken},
	"GET /api/v1/traces/{id}/model-diffs": {open: anyToken},
	"GET /api/v1/traces/{id}/divergences": {open: anyToken},
	"GET " + api.KeyPath:                  {open: anybody},

	"GET /{$}":       {open: anyToken, request: "GET /"},
	"GET /trace":     {open: anyToken, request: "GET /trace?id=RUN"},
	"GET /session":   {open: anyToken, request: "GET /session?id=RUN", status: 404},
	"GET /calls":     {open: anyToken},
	"GET /calls.csv": {open: anyToken},
	"GET /cost":      {open: anyToken},
	"GET /cost.csv":  {open: anyToken},
	"GET /changes":   {open: anyToken},
	"GET /change":    {open: anyToken, request: "GET /change?id=RUN", status: 404},
	"GET /case":      {open: anyToken, request: "GET /case?id=RUN", status: 422},
	"POST /case":     {open: anyToken, request: "POST /case?id=RUN", status: 422},
	"POST /review":   {open: reviewers, status: 400},
	"GET /compare":   {open: anyToken, request: "GET /compare?a=" + ownRun + "&b=RUN"},
	"GET /bundle":    {open: anyToken, request: "GET /bundle?id=RUN"},
	"GET /report":    {open: anyToken, request: "GET /report?id=RUN"},

	"GET /signin":   {open: anybody, status: 401},
	"POST /signin":  {open: anybody, status: 401},
	"GET /signout":  {open: anybody},
	"POST /signout": {open: anybody, status: 303},
}

func TestEveryRouteWithEveryRole(t *testing.T) {
	tm := newCrew(t)
	table := append(routes(tm.store, "", slog.Default()), tm.gate.signInRoutes()...)
	assert.Len(t, tries, len(table))
	for _, rt := range table {
		try, listed := tries[rt.pattern]
		require.True(t, listed, "the route %q needs an entry in tries", rt.pattern)
		about := func(name, run string) answer {
			fill := strings.NewReplacer("RUN", run, "{id}", run).Replace
			return tm.call(t, name, fill(cmp.Or(try.request, rt.pattern)), fill(try.body))
		}
		for _, name := range anybody {
			want := http.StatusForbidden
			if slices.Contains(try.open, name) {
				want = cmp.Or(try.status, http.StatusOK)
			} else if name == "nobody" {
				want = http.StatusUnauthorized
			}
			got := about(name, ownRun)
			assert.Equal(t, want, got.status, "%s as %s: %.200s", rt.pattern, name, got.body)
		}
		for _, name := range []string{"nobody", "record"} {
			assert.NotContains(t, about(name, otherRun).body, private, "%s shows %s another's run", rt.pattern, name)
			assert.NotContains(t, about(name, ownRun).body, otherRun, "%s shows %s another's id", rt.pattern, name)
		}
	}
}
