package viewer

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/sheet"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/web"
)

func callFilterOf(params url.Values) (query.CallFilter, error) {
	f, err := parseFilter(params)
	calls := query.CallFilter{Filter: f, Kind: strings.ToLower(strings.TrimSpace(params.Get("kind")))}
	if err = cmp.Or(err, calls.Check()); err != nil {
		return query.CallFilter{}, badRequest{err}
	}
	return calls, nil
}

func (v *viewer) calls(w http.ResponseWriter, r *http.Request) (web.Page, error) {
	f, badFilter := callFilterOf(r.URL.Query())
	search, err := v.searchOf(w, r, badFilter, "kind")
	before := r.URL.Query().Get("before")
	page := &web.Calls{Search: search, Later: before != ""}
	if err != nil || badFilter != nil {
		return page, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), searchTime)
	defer cancel()
	page.CallPage, err = query.PageOfCalls(ctx, v.store, f, before, listSize)
	return page, err
}

func (v *viewer) callSheet(w http.ResponseWriter, r *http.Request) (web.Page, error) {
	f, err := callFilterOf(r.URL.Query())
	if err != nil {
		return nil, err
	}
	attach(w, "calls.csv", "text/csv; charset=utf-8")
	abortOn(sheet.WriteCalls(w, query.Calls(r.Context(), v.store, f, "")))
	return nil, nil
}
