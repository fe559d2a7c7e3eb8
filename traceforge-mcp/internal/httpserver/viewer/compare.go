package viewer

import (
	"errors"
	"net/http"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/web"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
)

func (v *viewer) compare(_ http.ResponseWriter, r *http.Request) (web.Page, error) {
	params := r.URL.Query()
	number, err := pageNumber(params)
	if err != nil {
		return nil, err
	}
	if params.Get("a") == "" || params.Get("b") == "" {
		return nil, badRequestf("a comparison needs two runs, a and b; choose them in the list")
	}
	result, err := compare.Stored(r.Context(), v.store, params.Get("a"), params.Get("b"), params["ignore"])
	if errors.Is(err, compare.ErrBadIgnore) {
		return nil, badRequestf("%v", err)
	}
	if err != nil {
		return nil, err
	}
	return web.NewComparison(result, web.Link("/compare").Keep(params, "a", "b", "ignore", "show"), number), nil
}

func (v *viewer) changes(_ http.ResponseWriter, r *http.Request) (web.Page, error) {
	number, err := pageNumber(r.URL.Query())
	if err != nil {
		return nil, err
	}
	page, seen := &web.Changes{Page: number}, 0
	for result, err := range comparison.List(r.Context(), v.store) {
		if err != nil {
			return nil, err
		}
		page.More = len(page.Results) == listSize
		if page.More {
			break
		}
		seen++
		if (seen-1)/listSize == number-1 {
			page.Results = append(page.Results, result)
		}
	}
	return page, nil
}

func (v *viewer) change(_ http.ResponseWriter, r *http.Request) (web.Page, error) {
	number, err := pageNumber(r.URL.Query())
	if err != nil {
		return nil, err
	}
	result, err := comparison.Load(r.Context(), v.store, r.URL.Query().Get("id"))
	if err != nil {
		return nil, err
	}
	page := web.NewChange(result)
	page.Turn(number)
	return page, nil
}
