package mcpserver

import (
	"context"
	"encoding/hex"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/reply"
)

// maxRows is the most traces that one search returns.
const maxRows = 100

func cursor(to *string) param {
	return word("cursor", to, "The next_cursor of the last reply, to go on from there.")
}

func (s *service) healthCheck() tool {
	return tool{
		name: "health_check", title: "Check the recorder",
		description: "Check that the recorder is running, can read its store, and has the key that signs it. Also says how far any witnesses have followed its log.",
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
		description: `Read a trace, or a coding agent's whole session: its totals and steps, checked against the signed log (integrity is "verified" or "tampered"). ` +
			`Start with view "outline". A long trace comes in pages, and long fields are shortened; get_event gives one event in full.`,
		bind: func() ([]param, answer) {
			var id, form, from string
			params := []param{
				traceID(&id),
				choice("view", &form, "full (the default) gives every field; outline gives the conversation, a line a step, with failures and refusals marked.", "full", "outline"),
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

func (s *service) searchTraces() tool {
	return tool{
		name: "search_traces", title: "Search traces",
		description: "List traces, newest start first, as an array. All the filters given must match. " +
			"If the search stopped early or the list was cut, a second text block says how to go on.",
		bind: func() ([]param, answer) {
			var filters filterArguments
			var before string
			limit := int64(catalog.DefaultLimit)
			params := append(filters.params(),
				integer("limit", &limit, 1, maxRows, "The most traces to return; 20 unless given."),
				word("before", &before, "The last trace_id of the previous page, to go on from there."),
			)
			return params, func(ctx context.Context) (reply.Reply, error) {
				f, err := filters.filter()
				if err != nil {
					return reply.Reply{}, err
				}
				return s.search(ctx, f, before, int(limit))
			}
		},
	}
}

func (s *service) search(ctx context.Context, q catalog.Filter, before string, limit int) (reply.Reply, error) {
	if err := q.Check(); err != nil {
		return reply.Reply{JSON: "[]", Note: err.Error()}, nil // which is what clients of trace-forge-mcp expect
	}
	ctx, cancel := context.WithTimeout(ctx, s.searchTime)
	defer cancel()
	found, err := s.store.Search(ctx, q, before, limit)
	return reply.Search(found), err
}

func (s *service) recentTraces(ctx context.Context) (reply.Reply, error) {
	return s.search(ctx, catalog.Filter{}, "", catalog.DefaultLimit)
}

func (s *service) traceStats(ctx context.Context) (reply.Reply, error) {
	stats, err := s.store.Stats(ctx, catalog.Filter{}, time.UTC, catalog.UsualDivisions()...)
	return reply.StatsOf(stats).Reply(), err
}

func (s *service) getEvent() tool {
	return tool{
		name: "get_event", title: "Read one event",
		description: "Read one event in full, checked against the signed log. One that is too long for a reply comes as parts of its JSON text.",
		bind: func() ([]param, answer) {
			var id, inTrace, from string
			params := []param{
				required(word("event_id", &id, "The event's id, from get_trace or from the write that recorded it.")),
				word("trace_id", &inTrace, "Not needed. If given, the event must be in this trace."),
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
		description: "Find where two recorded runs part ways. Gives counts, then the root (the first difference in what the agent did), " +
			"then the differences that follow it, which are later in the run and not proven to be caused by it. It never says which run is better.",
		bind: func() ([]param, answer) {
			var a, b, from string
			var ignore []string
			params := []param{
				required(word("trace_id_a", &a, "The first run, usually the earlier or the expected one.")),
				required(word("trace_id_b", &b, "The run to compare with it.")),
				list("ignore", &ignore, `Keys of arguments and results to leave out, such as "request_id" or "user.id".`),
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
		description: "Write a trace as a signed evidence bundle in the store's exports folder, in place of any earlier export of it, " +
			"and return the file's path. Anyone with the public key can check it offline.",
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
