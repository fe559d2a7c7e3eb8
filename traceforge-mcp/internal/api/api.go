// Package api serves a store through the routes of Pramana's read API, so that a
// client of that service, such as pramana-mcp, needs no account. docs/pramana/server.md
// describes the replies.
package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

const (
	// Base is the path that a client takes as the API's base.
	Base = "/api"
	// KeyPath is where Pramana's deployments serve the key that checks their bundles.
	KeyPath = "/.well-known/pramana-evidence-public-key"
)

// The sizes of a page of traces.
const (
	usualPage   = 200
	largestPage = 1000
)

// Handler serves the routes under [Base]. It shows only the runs that
// [caller.Of] may see.
func Handler(st *catalog.Store) http.Handler {
	s := server{st}
	mux := http.NewServeMux()
	for path, answer := range map[string]func(*http.Request) (any, error){
		"/v1/whoami":                  s.whoami,
		"/v1/traces":                  s.traces,
		"/v1/traces/{id}":             s.events,
		"/v1/traces/{id}/payloads":    s.payloads,
		"/v1/traces/{id}/model-diffs": s.modelDiffs,
		"/v1/traces/{id}/divergences": s.divergences,
		"/v1/baselines":               func(*http.Request) (any, error) { return []any{}, nil },
	} {
		mux.HandleFunc("GET "+Base+path, func(w http.ResponseWriter, r *http.Request) {
			reply, err := answer(r)
			respond(w, reply, err)
		})
	}
	return mux
}

// KeyHandler serves the store's public key, in hex.
func KeyHandler(st *catalog.Store) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		key, err := st.Init()
		if err != nil { // which is not for anyone who asks to read
			http.Error(w, "the store's key cannot be read", http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintf(w, "%x\n", []byte(key))
	})
}

// badRequest is an error in what was asked.
type badRequest struct{ error }

// respond streams a reply. If that fails midway it drops the connection, so that
// part of a reply never passes for the whole.
func respond(w http.ResponseWriter, reply any, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	if err != nil {
		w.WriteHeader(statusOf(err))
		reply = struct {
			Error string `json:"error"`
		}{err.Error()}
	}
	if json.MarshalWrite(w, reply, rawjson.Lenient) != nil {
		panic(http.ErrAbortHandler)
	}
}

func statusOf(err error) int {
	switch {
	case errors.As(err, new(badRequest)):
		return http.StatusBadRequest
	case errors.Is(err, ledger.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, ledger.ErrBusy):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

type server struct{ store *catalog.Store }

// tenant returns the store's id, which is the tenant of its bundles.
func (s server) tenant() (string, error) {
	if _, err := s.store.Init(); err != nil {
		return "", err
	}
	checkpoint, _, err := s.store.SignedCheckpoint()
	return checkpoint.Origin, err
}

// whoami gives Pramana's nearest role. Every token that is not an admin's reads
// content, as an engineer's key does.
func (s server) whoami(r *http.Request) (any, error) {
	role := "engineer"
	if caller.Of(r.Context()).Role == caller.Admin {
		role = "admin"
	}
	tenant, err := s.tenant()
	return struct {
		TenantID string `json:"tenant_id"`
		Role     string `json:"role"`
	}{tenant, role}, err
}

// traceRow is a run in the list. The fields after Diverged are our own.
type traceRow struct {
	TraceID    string `json:"trace_id"`
	EventCount int64  `json:"event_count"`
	AgentCount int64  `json:"agent_count"`
	Started    int64  `json:"started_at_ns"`
	Ended      *int64 `json:"ended_at_ns"`
	Diverged   bool   `json:"diverged"`
	Agent      string `json:"agent_id"`
	Status     string `json:"status"`
	Integrity  string `json:"integrity"`
}

func (s server) traces(r *http.Request) (any, error) {
	limit, err := number(r, "limit", usualPage)
	before, beforeErr := number(r, "before", 0)
	if err = cmp.Or(err, beforeErr); err != nil {
		return nil, err
	}
	var filter catalog.Filter
	if r.FormValue("before") != "" {
		filter.Until = time.Unix(0, before)
	}
	rows := []traceRow{}
	for run, err := range s.store.Summaries(r.Context(), filter) {
		if err != nil || int64(len(rows)) == min(limit, largestPage) {
			return rows, err
		}
		row := traceRow{
			TraceID: run.ID, EventCount: 1 + run.Events(), AgentCount: max(run.Agents, 1), Started: run.Started.UnixNano(),
			Agent: run.Agent, Status: run.Status(), Integrity: run.Integrity(),
		}
		if run.Outcome != "" {
			row.EventCount, row.Ended = row.EventCount+1, new(run.Ended.UnixNano())
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// number returns a parameter that is a whole number.
func number(r *http.Request, name string, absent int64) (int64, error) {
	if r.FormValue(name) == "" {
		return absent, nil
	}
	n, err := strconv.ParseInt(r.FormValue(name), 10, 64)
	if err != nil || n < 0 {
		return 0, badRequest{fmt.Errorf("%s must be a whole number, zero or more", name)}
	}
	return n, nil
}

// find returns the id of the run that a request names. The start of an id will
// not do here, as a client takes the reply to be about the id that it gave.
func (s server) find(r *http.Request) (string, error) {
	summary, err := s.store.Summary(r.PathValue("id"))
	if errors.Is(err, ledger.ErrNotFound) || err == nil && !caller.Of(r.Context()).Sees(summary.Senders) {
		return "", fmt.Errorf("trace %.200q %w", r.PathValue("id"), ledger.ErrNotFound)
	}
	return summary.ID, err
}

// divergences is always empty: a replay reports where it departed, and stores nothing.
func (s server) divergences(r *http.Request) (any, error) {
	_, err := s.find(r)
	return []any{}, err
}
