// Package viewer answers a browser's requests for the pages of package web, and
// writes those pages as reports.
package viewer

import (
	"crypto/rand"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strconv"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/web"
)

// Handler serves the viewer's pages from "/", with the runs that the request's
// [caller.Caller] may see. Whoever mounts it must check who is calling, that a form
// comes from one of these pages, and that one who posts to /review may review.
func Handler(st *catalog.Store, version string) http.Handler {
	v := &viewer{st, version, &faultsFound{ofRun: map[string][]ledger.Fault{}}}
	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"GET /{$}":       v.list,
		"GET /session":   v.session,
		"GET /calls":     v.calls,
		"GET /calls.csv": v.callSheet,
		"GET /cost":      v.cost,
		"GET /cost.csv":  v.costSheet,
		"GET /trace":     v.run,
		"POST /review":   v.review,
		"GET /compare":   v.compare,
		"GET /changes":   v.changes,
		"GET /change":    v.change,
		"GET /bundle":    v.bundle,
		"GET /report":    v.report,
		"GET /case":      v.saveCase,
		"POST /case":     v.saveCase,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { v.serve(w, r, handle) })
	}
	return mux
}

type viewer struct {
	store   *catalog.Store
	version string
	faults  *faultsFound
}

// A handler returns the page to send, or nil if it has answered in another way. It
// returns an error only if it has written nothing.
type handler func(http.ResponseWriter, *http.Request) (web.Page, error)

func (v *viewer) serve(w http.ResponseWriter, r *http.Request, handle handler) {
	h := w.Header()
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Content-Security-Policy", web.Policy()+"; frame-ancestors 'none'")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin") // with none at all, a browser hides where our own forms come from
	h.Set("Cache-Control", "no-store")      // or erased content would live on in the browser
	// Chromium keeps even such a page for Back, with whatever was typed into it, until a cookie changes.
	http.SetCookie(w, &http.Cookie{
		Name: "traceforge_page", Value: rand.Text(), Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
	page, err := handle(w, r)
	if err != nil {
		v.noteRefusal(r, err)
		status, title := explain(err)
		w.WriteHeader(status)
		problem := &web.Problem{Title: title, Message: err.Error()}
		page = problem
		if status != http.StatusNotFound { // whose hints are for a terminal
			problem.Hint = hint.Of(err)
		}
	}
	if page != nil {
		abortOn(web.Write(w, v.frame(r), page))
	}
}

// frame tells a page what its reader can do.
func (v *viewer) frame(r *http.Request) web.Frame {
	who := caller.Of(r.Context())
	frame := web.Frame{Who: who.Name}
	switch {
	case who.Role == caller.Admin: // nobody else runs commands on this store
		frame.Command = "traceforge-mcp --home " + text.ShellWord(v.store.Dir())
	case who.May(caller.ReadAll):
	case r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https":
		frame.Server = "https://" + r.Host
	default:
		frame.Server = "http://" + r.Host
	}
	return frame
}

// abortOn breaks the connection if an answer that has begun cannot be finished, so
// that half of one never passes for the whole.
func abortOn(err error) {
	if err != nil {
		panic(http.ErrAbortHandler)
	}
}

// badRequest is an error in what the reader asked for.
type badRequest struct{ error }

func badRequestf(format string, args ...any) error { return badRequest{fmt.Errorf(format, args...)} }

func explain(err error) (status int, title string) {
	switch {
	case errors.As(err, new(*ledger.TamperError)):
		return http.StatusConflict, "The integrity check failed"
	case errors.Is(err, compare.ErrIncomparable):
		return http.StatusUnprocessableEntity, "These runs cannot be compared"
	case errors.Is(err, errNoCase):
		return http.StatusUnprocessableEntity, "This run cannot be saved as a case"
	case errors.Is(err, ledger.ErrNotFound):
		return http.StatusNotFound, "Not found"
	case errors.Is(err, ledger.ErrBusy):
		return http.StatusServiceUnavailable, "The store is busy"
	case errors.As(err, new(badRequest)), errors.Is(err, catalog.ErrAmbiguous), errors.Is(err, query.ErrBadReview),
		errors.Is(err, query.ErrBadCursor):
		return http.StatusBadRequest, "That request is not right"
	}
	return http.StatusInternalServerError, "That could not be done"
}

// pageNumber reads which page of a long list is wanted, from 1.
func pageNumber(params url.Values) (int, error) {
	if params.Get("page") == "" {
		return 1, nil
	}
	n, err := strconv.Atoi(params.Get("page"))
	if err != nil || n < 1 {
		return 0, badRequestf("page must be a whole number from 1, not %.40q", params.Get("page"))
	}
	return n, nil
}

func attach(w http.ResponseWriter, name, mediaType string) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}
