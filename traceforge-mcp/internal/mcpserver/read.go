package mcpserver

import (
	"context"
	"encoding/hex"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/reply"
)

func cursor(to *string) param {
	return word("cursor", to, "")
}

func (s *service) healthCheck() tool {
	return tool{
		name: "health_check", title: "Check the recorder",
		description: "Check the recorder, its store, its key and its witnesses.",
		bind: func() ([]param, answer) {
			return nil, s.health
		},
	}
}

// health fails if nothing could be recorded. A witness that is down is only
// reported, but one that has seen another history makes the store unhealthy.
func (s *service) health(context.Context) (reply.Reply, error) {
	if err := s.store.CheckKey(); err != nil {
		return reply.Reply{}, err
	}
	witnesses, err := s.store.Standings()
	status := "healthy"
	if slices.ContainsFunc(witnesses, func(w ledger.Standing) bool { return w.Refused }) {
		status = "refused by a witness"
	}
	return reply.Of(struct {
		Status    string            `json:"status"`
		Server    string            `json:"server"`
		Version   string            `json:"version"`
		Uptime    int64             `json:"uptime_seconds"`
		Calls     int64             `json:"tool_calls_served"`
		Store     string            `json:"store"`
		Witnesses []ledger.Standing `json:"witnesses,omitempty"`
	}{status, serverName, s.version, int64(time.Since(s.started).Seconds()), s.calls.Load(), s.store.Dir(), witnesses}), err
}

func (s *service) getTrace() tool {
	return tool{
		name: "get_trace", title: "Read a trace",
		description: `Read a trace's totals and steps, checked against the signed log. Start with view "outline". ` +
			`A long one comes in pages: pass next_cursor as cursor.`,
		bind: func() ([]param, answer) {
			var id, form, from string
			params := []param{
				traceID(&id),
				choice("view", &form, "", "full", "outline"),
				cursor(&from),
			}
			return params, func(ctx context.Context) (reply.Reply, error) {
				at, err := reply.ParseStepCursor(from)
				if err != nil {
					return reply.Reply{}, err
				}
				r, err := s.pager.ReadPart(ctx, s.store, id, at.Part)
				switch {
				case err != nil:
					return reply.Reply{}, err
				case form == "outline":
					return reply.Outline(r, at)
				}
				return reply.Page(r, at)
			}
		},
	}
}

func (s *service) getEvent() tool {
	return tool{
		name: "get_event", title: "Read one event",
		description: "Read one event in full, with a model's input and the raw attributes that get_trace leaves out.",
		bind: func() ([]param, answer) {
			var id, inTrace, from string
			params := []param{
				required(word("event_id", &id, "")),
				word("trace_id", &inTrace, ""),
				cursor(&from),
			}
			return params, func(ctx context.Context) (reply.Reply, error) {
				r, step, err := query.ReadEvent(ctx, s.store, inTrace, id)
				if err != nil {
					return reply.Reply{}, err
				}
				return reply.Event(r, step, from)
			}
		},
	}
}

func (s *service) compareTraces() tool {
	return tool{
		name: "compare_traces", title: "Compare two traces",
		description: "Find where two runs first part ways, and what differs after. It never says which is better.",
		bind: func() ([]param, answer) {
			var a, b, from string
			var ignore []string
			params := []param{
				required(word("trace_id_a", &a, "The earlier or expected run.")),
				required(word("trace_id_b", &b, "")),
				list("ignore", &ignore, `Keys to leave out, such as "user.id".`),
				cursor(&from),
			}
			return params, func(ctx context.Context) (reply.Reply, error) {
				for _, id := range []string{a, b} {
					if _, err := s.store.Find(ctx, id); err != nil {
						return reply.Reply{}, err
					}
				}
				result, err := compare.Stored(ctx, s.store, a, b, ignore)
				if err != nil {
					return reply.Reply{}, err
				}
				return reply.Comparison(result, from)
			}
		},
	}
}

func (s *service) exportTrace() tool {
	return tool{
		name: "export_trace", title: "Export signed evidence", effect: exports,
		description: "Write a trace as a signed evidence file, and return its path.",
		bind: func() ([]param, answer) {
			var id string
			return []param{traceID(&id)}, func(ctx context.Context) (reply.Reply, error) { return s.export(ctx, id) }
		},
	}
}

func (s *service) export(ctx context.Context, id string) (reply.Reply, error) {
	found, err := s.store.Find(ctx, id)
	if err != nil {
		return reply.Reply{}, err
	}
	if !slices.Contains(found.TraceIDs(), id) {
		id = found.ID // a session is exported whole, unless just one of its traces was named
	}
	path, bundle, err := s.store.ExportFile(id, ledger.ExportOptions{CodeVersion: serverName + " " + s.version})
	if err != nil {
		return reply.Reply{}, err
	}
	key, err := s.store.PublicKey()
	return reply.Of(struct {
		TraceID     string `json:"trace_id"`
		Path        string `json:"path"`
		Events      int64  `json:"events"`
		Root        string `json:"merkle_root"`
		PublicKey   string `json:"public_key"`
		Fingerprint string `json:"key_fingerprint"`
	}{bundle.ID, path, bundle.Events, bundle.Root, hex.EncodeToString(key), bundle.Fingerprint}), err
}
