package viewer

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/web"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/verify"
)

// stepName matches the names that package web gives to steps.
var stepName = lazy.Regexp(`^[1-9]\d*(?:\.\d+)?(?:-\d+)?$`)

func (v *viewer) run(_ http.ResponseWriter, r *http.Request) (web.Page, error) {
	ctx, params := r.Context(), r.URL.Query()
	view, step, eventID := web.View(params.Get("view")), params.Get("step"), params.Get("event")
	number, err := pageNumber(params)
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains(web.Views(), view):
		return nil, badRequestf("view must be one of %q, not %.40q", web.Views()[1:], view)
	case step != "" && !stepName().MatchString(step):
		return nil, badRequestf("step must be the number of an event, not %.40q", step)
	}
	s, err := v.store.Find(ctx, params.Get("id"))
	if err != nil {
		return nil, err
	}

	v.faults.mark(&s)
	var page *web.Run
	if step != "" || eventID != "" {
		page, err = v.pageWith(ctx, s, view, step, eventID)
	} else {
		page, err = v.pageNumbered(ctx, s, view, number)
	}
	if err != nil {
		return nil, err
	}

	v.faults.note(s.ID, page.Faults, page.Parts == 1)

	if page.Parts > 1 { // they may lie in any part
		page.Comparisons, err = comparison.OfRun(ctx, v.store, s.ID)
		if err != nil {
			return nil, err
		}
	}
	page.MayReview, page.FormKey = caller.Of(ctx).May(caller.Review) && len(page.Faults) == 0, rand.Text()
	if s.Session != "" {
		found, err := v.store.Search(ctx, catalog.Filter{Session: s.Session}, "", 2)
		if err != nil {
			return nil, err
		}
		page.InSession = len(found.Runs) > 1
	}
	return page, v.addWitnesses(page)
}

// inParts reports whether one part of a long run is enough for a page. A review may
// lie any distance from its step, and so may a fault. The problems are those of the whole run.
func inParts(s catalog.Summary, view web.View) bool {
	return view != web.Problems && s.Reviews == 0 && len(s.Faults) == 0
}

func (v *viewer) pageNumbered(ctx context.Context, s catalog.Summary, view web.View, number int) (page *web.Run, err error) {
	var r *query.Run
	if inParts(s, view) {
		r, err = query.ReadPart(ctx, v.store, s.ID, number-1)
	} else {
		r, err = query.Read(ctx, v.store, s.ID)
	}
	if err != nil {
		return nil, err
	}
	if page, err = web.NewRun(r, view); err == nil {
		page.Turn(number)
	}
	return page, err
}

// pageWith returns the page that has a step, which is given by its name or by the id
// of one of its events.
func (v *viewer) pageWith(ctx context.Context, s catalog.Summary, view web.View, step, eventID string) (*web.Run, error) {
	focus := func(r *query.Run, err error) (*web.Run, error) {
		if err != nil {
			return nil, err
		}
		page, err := web.NewRun(r, view)
		if err == nil && !page.Focus(step, eventID) {
			err = fmt.Errorf("step %q of trace %q %w", cmp.Or(step, eventID), s.ID, ledger.ErrNotFound)
		}
		return page, err
	}
	if inParts(s, view) && len(s.Traces) == 1 {
		named, _, _ := strings.Cut(eventID, "/") // the event in a step's id
		r, _, err := query.ReadEvent(ctx, v.store, s.ID, cmp.Or(v.firstEvent(s, step), named))
		if page, err := focus(r, err); err == nil {
			return page, nil
		}
	}
	return focus(query.Read(ctx, v.store, s.ID)) // which also finds a step whose event has lost its id
}

// firstEvent returns the id of the event that names a step in a run of one trace, if
// there is such an event.
func (v *viewer) firstEvent(s catalog.Summary, step string) string {
	number, _, _ := strings.Cut(step, "-")
	if seq, err := strconv.ParseInt(number, 10, 64); err == nil && seq <= s.Sealed() {
		if first, err := v.store.Event(s.Traces[0], seq); err == nil {
			return first.ID
		}
	}
	return ""
}

// addWitnesses tells the page who vouches for its run, and which witnesses do not yet.
func (v *viewer) addWitnesses(page *web.Run) (err error) {
	if page.Witnessed, err = page.Vouchers(); err != nil && len(page.Faults) == 0 {
		return err
	}
	standings, _ := v.store.Standings() // which needs the folder's key, and an auditor's copy may have none
	for _, s := range standings {
		vouches := slices.ContainsFunc(page.Witnessed, func(a verify.Attestation) bool {
			return a.Kind == s.Kind && a.Says == s.Name
		})
		if s.Refused || !vouches {
			page.Witnesses = append(page.Witnesses, web.Witness{Standing: s.String(), Refused: s.Refused})
		}
	}
	return nil
}

// review records a person's ruling on a run, or on one of its steps.
func (v *viewer) review(w http.ResponseWriter, r *http.Request) (web.Page, error) {
	if err := r.ParseForm(); err != nil {
		return nil, badRequestf("the form could not be read: %w", err)
	}
	field := func(name string) string {
		return strings.TrimSpace(strings.ReplaceAll(r.PostForm.Get(name), "\r\n", "\n"))
	}
	d := event.Draft{
		Event: event.Event{
			TraceID: r.PostForm.Get("id"), Channel: event.CLI, Status: event.Status(field("verdict")), Target: field("event"),
		},
		Content: event.Content{Person: field("reviewer"), Text: field("reason")},
	}
	if key := field("key"); key != "" { // a form that is sent again with other words is another review
		d.Key = verify.PayloadRef(fmt.Appendf(nil, "%q",
			[]string{key, string(d.Status), d.Target, d.Content.Person, d.Content.Text}))
	}

	if _, err := query.WriteReview(r.Context(), v.store, d); err != nil {
		return nil, err
	}
	back := web.Link("/trace").With("id", d.TraceID).String()
	if step := field("step"); stepName().MatchString(step) {
		back += "&step=" + step + "#step-" + step
	}
	http.Redirect(w, r, back, http.StatusSeeOther)
	return nil, nil
}
