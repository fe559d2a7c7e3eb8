package viewer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/sheet"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/web"
)

const (
	listSize    = 50
	sessionSize = 200
	searchTime  = 5 * time.Second
	countTime   = time.Second
	// minPrefix is the shortest start of an id that is found whatever the filters.
	minPrefix = 4
)

// parseFilter reads the parameters that [web.FilterNames] lists.
func parseFilter(params url.Values) (catalog.Filter, error) {
	given := map[string]string{}
	for _, field := range catalog.Fields() {
		given[field.Name] = params.Get(field.Parameter)
	}
	f, err := catalog.ParseFilter(func(name string) string { return given[name] }, time.UTC)
	f.Everywhere = params.Get("everywhere") != ""
	return f, err
}

// filterOf is [parseFilter] for a choice of runs.
func filterOf(params url.Values) (catalog.Filter, error) {
	f, err := parseFilter(params)
	if err = cmp.Or(err, f.Check()); err != nil {
		return catalog.Filter{}, badRequest{err}
	}
	return f, nil
}

// searchOf returns the form for r's filter, which keeps the named parameters too. If there
// is a problem with that filter, the form says so and the status has been sent.
func (v *viewer) searchOf(w http.ResponseWriter, r *http.Request, problem error, keep ...string) (s web.Search, err error) {
	s.Self = web.Link(r.URL.Path).Keep(r.URL.Query(), append(web.FilterNames(), keep...)...)
	s.All, err = v.store.Stats(r.Context(), catalog.Filter{}, time.UTC,
		catalog.ByAgent, catalog.ByTool, catalog.ByModel, catalog.ByDay)
	if err == nil && problem != nil {
		s.Problem = problem.Error()
		w.WriteHeader(http.StatusBadRequest)
	}
	return s, err
}

func (v *viewer) list(w http.ResponseWriter, r *http.Request) (_ web.Page, err error) {
	ctx, params, page := r.Context(), r.URL.Query(), &web.List{}
	if id := params.Get("a"); id != "" {
		chosen, err := v.store.Find(ctx, id)
		if err != nil {
			return nil, err
		}
		page.Chosen = &chosen
	}
	f, badFilter := filterOf(params)
	order, badOrder := catalog.ParseOrder(params.Get("sort"))
	page.Search, err = v.searchOf(w, r, cmp.Or(badFilter, badOrder), "a", "sort")
	if err != nil || page.Problem != "" {
		return page, err
	}
	if order != catalog.Newest {
		page.Order = order
	}
	page.Charts = web.NewCharts(page.All.Groups[catalog.ByDay], f)

	if err := v.search(ctx, page, f, params.Get("before")); err != nil {
		return nil, err
	}
	if err := v.count(ctx, page, f); err != nil {
		return nil, err
	}
	v.addPasted(ctx, page, strings.TrimSpace(f.Text))
	for i := range page.Runs {
		v.faults.mark(&page.Runs[i])
	}
	return page, nil
}

// search fills a page with the runs that follow the one with the id before.
func (v *viewer) search(ctx context.Context, page *web.List, f catalog.Filter, before string) error {
	if page.Order == "" { // no other order can stop early and go on
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, searchTime)
		defer cancel()
	}
	found, err := v.store.Sorted(ctx, f, page.Order, before, listSize)
	page.Runs, page.Later, page.Stopped, page.Unread = found.Runs, before != "", found.StoppedAt != "", found.UnreadNote()
	if page.Stopped {
		page.Older = new(page.Self.With("before", found.StoppedAt))
	} else if found.More && len(found.Runs) > 0 {
		page.Older = new(page.Self.With("before", found.Runs[len(found.Runs)-1].ID))
	}
	return err
}

// count tells a page how many runs pass its filter, as far as that can be learned quickly.
func (v *viewer) count(ctx context.Context, page *web.List, f catalog.Filter) error {
	page.Count = int64(len(page.Runs))
	if f == (catalog.Filter{}) || !page.Later && page.Older == nil {
		return nil
	}
	if page.Stopped || page.Unread != "" {
		page.CountCut = true
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, countTime)
	defer cancel()
	n, err := v.store.Count(ctx, f)
	page.Count, page.CountCut = max(page.Count, n), errors.Is(err, context.DeadlineExceeded)
	if page.CountCut {
		return nil
	}
	return err
}

// addPasted puts first the run whose id, or the start of it, was searched for.
func (v *viewer) addPasted(ctx context.Context, page *web.List, id string) {
	pasted, err := v.store.Find(ctx, id)
	if err != nil || page.Later || len(id) < minPrefix && !strings.EqualFold(id, pasted.ID) {
		return
	}
	others := slices.DeleteFunc(page.Runs, func(s catalog.Summary) bool { return s.ID == pasted.ID })
	page.Runs = slices.Insert(others, 0, pasted)
	page.Count = max(page.Count, int64(len(page.Runs)))
}

func (v *viewer) session(_ http.ResponseWriter, r *http.Request) (web.Page, error) {
	page := &web.Session{ID: r.URL.Query().Get("id")}
	f := catalog.Filter{Session: page.ID}
	found, err := v.store.Search(r.Context(), f, "", sessionSize)
	if err != nil {
		return nil, err
	} else if page.ID == "" || len(found.Runs) == 0 {
		return nil, fmt.Errorf("session %q %w", page.ID, ledger.ErrNotFound)
	}
	stats, err := v.store.Stats(r.Context(), f, time.UTC)
	page.Runs, page.Totals = found.Runs, stats.Totals
	slices.Reverse(page.Runs)
	for i := range page.Runs {
		v.faults.mark(&page.Runs[i])
	}
	return page, err
}

func divisionOf(params url.Values) (catalog.By, error) {
	by := cmp.Or(catalog.By(strings.ToLower(params.Get("by"))), catalog.ByAgent)
	if !slices.Contains(catalog.Divisions(), by) {
		return "", badRequestf("by must be one of %v, not %.40q", catalog.Divisions(), by)
	}
	return by, nil
}

func (v *viewer) cost(w http.ResponseWriter, r *http.Request) (web.Page, error) {
	number, badNumber := pageNumber(r.URL.Query())
	by, err := divisionOf(r.URL.Query())
	if err = cmp.Or(err, badNumber); err != nil {
		return nil, err
	}
	f, badFilter := filterOf(r.URL.Query())
	search, err := v.searchOf(w, r, badFilter, "by")
	page := &web.Cost{Search: search, By: by}
	if err == nil && page.Problem == "" {
		page.Stats, err = v.store.Stats(r.Context(), f, time.UTC, by)
	}
	page.Turn(number)
	return page, err
}

func (v *viewer) costSheet(w http.ResponseWriter, r *http.Request) (web.Page, error) {
	f, badFilter := filterOf(r.URL.Query())
	by, err := divisionOf(r.URL.Query())
	if err = cmp.Or(err, badFilter); err != nil {
		return nil, err
	}
	stats, err := v.store.TimedStats(r.Context(), f, time.UTC, by)
	if err = cmp.Or(err, stats.Err()); err != nil {
		return nil, err
	}
	attach(w, "cost-by-"+string(by)+".csv", "text/csv; charset=utf-8")
	abortOn(sheet.Write(w, by, stats.Groups[by]))
	return nil, nil
}
