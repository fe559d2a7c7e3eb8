package httpserver

import (
	"log/slog"
	"net/http"

	questions "agent-evidence.example/mcp.git/traceforge-mcp/internal/answer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/api"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/budget"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver/viewer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/files"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/otlp"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/team"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/mcpserver"
)

// MCPPath is where MCP is served.
const MCPPath = "/mcp"

// route is one way in. Its handler finds who is calling with [caller.Of], and its
// memory with [budget.Of].
type route struct {
	pattern string // for [http.ServeMux]
	client  client
	// needs is the right that opens the route. A handler that is opened by
	// [caller.ReadOwn] must itself show only what the caller may see.
	needs   caller.Right
	handler http.Handler
}

// public is what a route needs if it takes no token.
const public caller.Right = ""

// client is who a route is for, which decides what opens it and how it refuses.
type client int

const (
	program   client = iota // sends a bearer token, and reads plain text
	apiClient               // sends a bearer token, and reads JSON
	exporter                // may send the token as a Basic password, and reads OTLP's status
	browser                 // may have signed in, and reads a page
)

// routes lists all that the server serves, but for signing in and out. A path that
// is not here reaches no handler.
func routes(st *catalog.Store, version string, log *slog.Logger) []route {
	receiver := otlp.Handler(st, log)
	mcp := mcpserver.Handler(st, version)
	pages := budget.Reading(viewer.Handler(st, version))
	evidence := budget.Reading(api.Handler(st))
	return []route{
		{"POST /v1/traces", exporter, caller.Record, receiver},
		{"POST /v1/logs", exporter, caller.Record, receiver},
		{"POST /v1/metrics", exporter, caller.Record, receiver},
		{"POST " + otlp.GRPCTraces, exporter, caller.Record, receiver},
		{"POST " + otlp.GRPCLogs, exporter, caller.Record, receiver},
		{"POST " + otlp.GRPCMetrics, exporter, caller.Record, receiver},
		{"POST " + otlp.LangfusePath, exporter, caller.Record, receiver},

		{"POST " + team.Path, program, caller.Record, budget.Writing(wire.MaxMessage, team.Handler(st))},
		{"POST " + files.Path, program, caller.Record, budget.Writing(files.MaxUpload, files.Handler(st))},
		{"POST " + questions.Path + "{command}", program, caller.ReadOwn, budget.Reading(questions.Handler(st, version))},

		// Each tool checks the right that it needs.
		{MCPPath, program, caller.ReadOwn, mcp},
		{MCPPath + "/{$}", program, caller.ReadOwn, mcp},

		{"GET /api/v1/whoami", apiClient, caller.ReadOwn, evidence},
		{"GET /api/v1/traces", apiClient, caller.ReadOwn, evidence},
		{"GET /api/v1/baselines", apiClient, caller.ReadOwn, evidence},
		{"GET /api/v1/traces/{id}", apiClient, caller.ReadOwn, evidence},
		{"GET /api/v1/traces/{id}/payloads", apiClient, caller.ReadOwn, evidence},
		{"GET /api/v1/traces/{id}/model-diffs", apiClient, caller.ReadOwn, evidence},
		{"GET /api/v1/traces/{id}/divergences", apiClient, caller.ReadOwn, evidence},
		{"GET " + api.KeyPath, apiClient, public, api.KeyHandler(st)},

		{"GET /{$}", browser, caller.ReadOwn, pages},
		{"GET /trace", browser, caller.ReadOwn, pages},
		{"GET /session", browser, caller.ReadOwn, pages},
		{"GET /calls", browser, caller.ReadOwn, pages},
		{"GET /calls.csv", browser, caller.ReadOwn, pages},
		{"GET /cost", browser, caller.ReadOwn, pages},
		{"GET /cost.csv", browser, caller.ReadOwn, pages},
		{"GET /changes", browser, caller.ReadOwn, pages},
		{"GET /change", browser, caller.ReadOwn, pages},
		{"GET /compare", browser, caller.ReadOwn, pages},
		{"GET /bundle", browser, caller.ReadOwn, pages},
		{"GET /report", browser, caller.ReadOwn, pages},
		{"GET /case", browser, caller.ReadOwn, pages},
		{"POST /case", browser, caller.ReadOwn, pages},
		{"POST /review", browser, caller.Review, pages},
	}
}
