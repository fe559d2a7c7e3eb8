package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/reply"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
)

// This file has the tools that answer across runs.

// maxRows is the most traces or calls that one search returns.
const maxRows = 100

func (s *service) searchTraces() tool {
	return tool{
		name: "search_traces", title: "Search traces",
		description: "List traces that match all filters, newest first or by sort. A second text block says if more follow.",
		bind: func() ([]param, answer) {
			var filters filterArguments
			var before string
			var order catalog.Order
			limit := int64(catalog.DefaultLimit)
			params := append(filters.params(true),
				choice("sort", (*string)(&order), "", catalog.Orders()...),
				integer("limit", &limit, 1, maxRows, ""),
				word("before", &before, "The previous page's last trace_id."),
			)
			return params, func(ctx context.Context) (reply.Reply, error) {
				f, _, err := filters.filter()
				if err != nil {
					return reply.Reply{}, err
				}
				return s.search(ctx, f, order, before, int(limit))
			}
		},
	}
}

func (s *service) search(
	ctx context.Context, f catalog.Filter, order catalog.Order, before string, limit int,
) (reply.Reply, error) {
	if err := f.Check(); err != nil {
		return reply.Reply{JSON: "[]", Note: err.Error()}, nil // which is what clients of trace-forge-mcp expect
	}
	ctx, cancel := context.WithTimeout(ctx, s.searchTime)
	defer cancel()
	found, err := s.store.Sorted(ctx, f, order, before, limit)
	return reply.Search(found), tookTooLong(err)
}

// tookTooLong explains the end of a search that can give no part of its answer.
func tookTooLong(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return hint.With(errors.New("there were too many traces to go through in time"), "give since, or another filter")
	}
	return err
}

func (s *service) recentTraces(ctx context.Context) (reply.Reply, error) {
	return s.search(ctx, catalog.Filter{}, catalog.Newest, "", catalog.DefaultLimit)
}

func (s *service) searchCalls() tool {
	return tool{
		name: "search_calls", title: "Search calls",
		description: "List model and tool calls across traces, newest first, each with its path or command. " +
			"Takes search_traces' filters, applied to each call, whose status is success, error, timeout, denied or cancelled.",
		bind: func() ([]param, answer) {
			var filters filterArguments
			var kind, from string
			limit := int64(usualCalls)
			params := append(filters.params(false),
				choice("kind", &kind, "edit: a coding agent's file tools, not its shell.", query.CallKinds()...),
				integer("limit", &limit, 1, maxRows, ""),
				cursor(&from),
			)
			return params, func(ctx context.Context) (reply.Reply, error) {
				f, _, err := filters.filter()
				if err != nil {
					return reply.Reply{}, err
				}
				ctx, cancel := context.WithTimeout(ctx, s.searchTime)
				defer cancel()
				page, err := query.PageOfCalls(ctx, s.store, query.CallFilter{Filter: f, Kind: kind}, from, int(limit))
				return reply.Calls(page), err
			}
		},
	}
}

// usualCalls is how many calls a reply has unless told otherwise, which keeps it within
// about 2,000 tokens.
const usualCalls = 15

func (s *service) getStats() tool {
	return tool{
		name: "get_stats", title: "Add up cost",
		description: "Add up cost, tokens, failures and trace duration (p50, p95), by agent unless told otherwise. " +
			"Takes search_traces' filters. errors counts calls; an unpriced call is missing from the cost.",
		bind: func() ([]param, answer) {
			var filters filterArguments
			var names, from string
			params := append(filters.params(false),
				words("by", &names, strings.Join(catalog.DivisionNames(), ", ")+`; or two, as "user,month".`),
				cursor(&from),
			)
			return params, func(ctx context.Context) (reply.Reply, error) {
				f, zone, badFilter := filters.filter()
				by, badBy := catalog.ParseBy(cmp.Or(names, string(catalog.ByAgent)))
				if err := cmp.Or(badFilter, badBy, f.Check()); err != nil {
					return reply.Reply{}, err
				}
				ctx, cancel := context.WithTimeout(ctx, s.searchTime)
				defer cancel()
				stats, err := s.store.TimedStats(ctx, f, zone, by)
				if err != nil {
					return reply.Reply{}, tookTooLong(err)
				}
				return reply.Division(stats, by, from)
			}
		},
	}
}

func (s *service) traceStats(ctx context.Context) (reply.Reply, error) {
	stats, err := s.store.Stats(ctx, catalog.Filter{}, time.UTC, catalog.UsualDivisions()...)
	return reply.StatsOf(stats).Reply(), err
}

func (s *service) getModelDiff() tool {
	return tool{
		name: "get_model_diff", title: "Read a comparison",
		description: "Read what a comparison of a new model or prompt found: the latest, unless an id is given.",
		bind: func() ([]param, answer) {
			var id, change, from string
			params := []param{word("diff_id", &id, ""), word("change_id", &change, ""), cursor(&from)}
			return params, func(ctx context.Context) (reply.Reply, error) {
				ids, err := s.comparisons(ctx, id, change)
				if err != nil {
					return reply.Reply{}, err
				}
				result, err := comparison.Load(ctx, s.store, ids[0])
				if err != nil {
					return reply.Reply{}, err
				}
				return reply.ModelDiff(result, ids[1:], from)
			}
		},
	}
}

// comparisons returns the id of the newest comparison that fits, and those of a few before it.
func (s *service) comparisons(ctx context.Context, idStart, change string) (ids []string, err error) {
	const most = 4
	for r, err := range comparison.List(ctx, s.store) {
		if err != nil {
			return nil, err
		}
		if (change == "" || change == r.ChangeID) && (ids != nil || strings.HasPrefix(r.ID, idStart)) {
			ids = append(ids, r.ID)
		}
		if len(ids) == most {
			break
		}
	}
	if ids == nil {
		return nil, hint.With(fmt.Errorf("found no comparison %s", cmp.Or(idStart, change, "in this store")),
			"`traceforge-mcp model-diff` makes one")
	}
	return ids, nil
}
