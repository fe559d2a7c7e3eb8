// Package standin imitates Pramana's API on a loopback port, for tests,
// benchmarks and the demo. It can be slow, page badly, and fail on demand.
package standin

import (
	"cmp"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Key is the only API key that a stand-in accepts.
const Key = "standin/key+0123456789"

// prefix is the path of the base address, as on the real service.
const prefix = "/api"

// Options says how a stand-in behaves. The zero value is a sound, instant server.
type Options struct {
	Role         string        // "engineer" if empty; an "auditor" is refused payloads
	PageCap      int           // the longest page of traces; no cap if zero
	IgnoreBefore bool          // every page of traces starts at the newest
	Latency      time.Duration // added to every request
}

// Traffic is what a stand-in has seen.
type Traffic struct {
	Requests    []string // each as method, space, and escaped path with query
	Connections int
	Peak        int // the most requests open at once
}

// Server is a running stand-in.
type Server struct {
	// URL is the base address, for PRAMANA_API_URL.
	URL string

	account *Account
	options Options
	listed  []TraceRow
	routes  *http.ServeMux
	http    *httptest.Server

	mu      sync.Mutex
	faults  []*fault
	traffic Traffic
	open    int
}

type fault struct {
	suffix  string
	times   int
	handler http.HandlerFunc
}

// Start serves account until [Server.Close].
func Start(account *Account, options Options) *Server {
	s := &Server{account: account, options: options, listed: slices.Clone(account.Traces), routes: http.NewServeMux()}
	slices.SortStableFunc(s.listed, func(a, b TraceRow) int { return cmp.Compare(b.StartNanos, a.StartNanos) })

	s.routes.HandleFunc("GET /api/v1/whoami", s.whoami)
	s.routes.HandleFunc("GET /api/v1/baselines", func(w http.ResponseWriter, _ *http.Request) { reply(w, account.Baselines) })
	s.routes.HandleFunc("GET /api/v1/traces", s.list)
	s.routes.HandleFunc("GET /api/v1/traces/{id}", s.trace)
	s.routes.HandleFunc("GET /api/v1/traces/{id}/{part}", s.trace)

	s.http = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.http.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.locked(func() { s.traffic.Connections++ })
		}
	}
	s.http.Start()
	s.URL = s.http.URL + prefix
	return s
}

// Close stops the server, and cuts off any request that hangs.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Env returns the environment variables that point pramana-mcp at the server.
func (s *Server) Env() []string {
	return []string{"PRAMANA_API_URL=" + s.URL, "PRAMANA_API_KEY=" + Key}
}

// Always is the times of a fault that lasts.
const Always = -1

// Fail has handler answer the next so many requests whose path ends in suffix.
func (s *Server) Fail(suffix string, times int, handler http.HandlerFunc) {
	s.locked(func() { s.faults = append(s.faults, &fault{suffix, times, handler}) })
}

// Traffic returns what the server has seen so far.
func (s *Server) Traffic() (traffic Traffic) {
	s.locked(func() {
		traffic = s.traffic
		traffic.Requests = slices.Clone(traffic.Requests)
	})
	return traffic
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	handler := s.routes.ServeHTTP
	if given := r.Header.Get("Authorization"); given != "Bearer "+Key {
		handler = Status(http.StatusUnauthorized, "invalid credentials: "+given)
	}
	s.locked(func() {
		s.open++
		s.traffic.Peak = max(s.traffic.Peak, s.open)
		s.traffic.Requests = append(s.traffic.Requests, r.Method+" "+r.RequestURI)
		for _, f := range s.faults {
			if f.times != 0 && strings.HasSuffix(r.URL.Path, f.suffix) {
				f.times, handler = f.times-1, f.handler
				break
			}
		}
	})
	defer s.locked(func() { s.open-- })
	time.Sleep(s.options.Latency)
	handler(w, r)
}

func (s *Server) whoami(w http.ResponseWriter, _ *http.Request) {
	reply(w, map[string]string{"tenant_id": "stand-in", "role": cmp.Or(s.options.Role, "engineer")})
}

func (s *Server) list(w http.ResponseWriter, r *http.Request) {
	page := s.listed
	if before, err := strconv.ParseInt(r.FormValue("before"), 10, 64); err == nil && !s.options.IgnoreBefore {
		page = slices.DeleteFunc(slices.Clone(page), func(row TraceRow) bool { return row.StartNanos >= before })
	}
	limit, err := strconv.Atoi(r.FormValue("limit"))
	if err != nil {
		limit = 200
	}
	reply(w, page[:min(len(page), limit, cmp.Or(s.options.PageCap, limit))])
}

func (s *Server) trace(w http.ResponseWriter, r *http.Request) {
	replies, part := s.account.ByTrace[r.PathValue("id")], r.PathValue("part")
	body := map[string]jsontext.Value{
		"": replies.Trace, "payloads": replies.Payloads, "model-diffs": replies.ModelDiffs, "divergences": replies.Divergences,
	}[part]
	switch {
	case body == nil:
		Status(http.StatusNotFound, "no such trace")(w, r)
	case part == "payloads" && s.options.Role == "auditor":
		Status(http.StatusForbidden, "this role may not read payloads")(w, r)
	default:
		Body(http.StatusOK, string(body))(w, r)
	}
}

func reply(w http.ResponseWriter, v any) {
	Body(http.StatusOK, string(encode(v)))(w, nil)
}
