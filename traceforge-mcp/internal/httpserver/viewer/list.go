package viewer

import (
	"cmp"
	"context"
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
	// minPrefix is the shortest start of an id that is found whatever the filters.
	minPrefix = 4
)

// filterOf reads the parameters that [web.FilterNames] lists.
func filterOf(params url.Values) (catalog.Filter, error) {
	given := map[string]string{}
	for _, field := range catalog.Fields() {
		given[field.Name] = params.Get(field.Parameter)
	}
	f, err := catalog.ParseFilter(func(name string) string { return given[name] }, time.UTC)
	if err = cmp.Or(err, f.Check()); err != nil {
		return catalog.Filter{}, badRequest{err}
	}
	return f, nil
}

// searchOf returns the filter that r asks for, and the form for it. If the filter
// is not right, the form says so and the status has been sent.
func (v *viewer) searchOf(w http.ResponseWriter, r *http.Request, keep string) (s web.Search, f catalog.Filter, err error) {
	params := r.URL.Query()
	s.Self = web.Link(r.URL.Path).Keep(params, append(web.FilterNames(), keep)...)
	if s.All, err = v.store.Stats(r.Context(), catalog.Filter{}, time.UTC, catalog.ByAgent, catalog.ByTool, catalog.ByDay); err != nil {
		return s, f, err
	}
	if f, err = filterOf(params); err != nil {
		s.Problem = err.Error()
		w.WriteHeader(http.StatusBadRequest)
	}
	return s, f, nil
}

func (v *viewer) list(w http.ResponseWriter, r *http.Request) (web.Page, error) {
	params, page := r.URL.Query(), &web.List{}
	if id := params.Get("a"); id != "" {
		chosen, err := v.store.Find(r.Context(), id)
		if err != nil {
			return nil, err
		}
		page.Chosen = &chosen
	}
	search, f, err := v.searchOf(w, r, "a")
	if page.Search = search; err != nil || page.Problem != "" {
		return page, err
	}
	page.Charts = web.NewCharts(page.All.Groups[catalog.ByDay], f)

	if err := v.search(r.Context(), page, f, params.Get("before")); err != nil {
		return nil, err
	}
	id := strings.TrimSpace(f.Text)
	if pasted, err := v.store.Find(r.Context(), id); err == nil && !page.Later && (len(id) >= minPrefix || strings.EqualFold(id, pasted.ID)) {
		others := slices.DeleteFunc(page.Runs, func(s catalog.Summary) bool { return s.ID == pasted.ID })
		page.Runs = slices.Insert(others, 0, pasted)
	}
	for i := range page.Runs {
		v.faults.mark(&page.Runs[i])
	}
	return page, nil
}

// search fills a page with the runs that follow the one with the id before.
func (v *viewer) search(ctx context.Context, page *web.List, f catalog.Filter, before string) error {
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	found, err := v.store.Search(ctx, f, before, listSize+1) // one more tells whether there is a next page
	page.Runs, page.Later, page.Stopped, page.Unread = found.Runs, before != "", found.StoppedAt != "", found.UnreadNote()
	last := found.StoppedAt
	if len(page.Runs) > listSize {
		page.Runs, last = page.Runs[:listSize], page.Runs[listSize-1].ID
	}
	if last != "" {
		page.Older = new(page.Self.With("before", last))
	}
	return err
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
	search, f, err := v.searchOf(w, r, "by")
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
	stats, err := v.store.Stats(r.Context(), f, time.UTC, by)
	if err = cmp.Or(err, stats.Err()); err != nil {
		return nil, err
	}
	attach(w, "cost-by-"+string(by)+".csv", "text/csv; charset=utf-8")
	abortOn(sheet.Write(w, by, stats.Groups[by]))
	return nil, nil
}
