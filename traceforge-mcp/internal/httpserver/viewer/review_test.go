package viewer_test

import (
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

var hidden = regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)">`)

// rule fills in the page's first form for a review, and sends it.
func (p page) rule(role caller.Role, verdict, reviewer, reason string, status int) page {
	p.t.Helper()
	_, markup, _ := strings.Cut(p.Body.String(), `action="/review"`)
	markup, _, _ = strings.Cut(markup, "</form>")
	form := url.Values{"verdict": {verdict}, "reviewer": {reviewer}, "reason": {reason}}
	for _, field := range hidden.FindAllStringSubmatch(markup, -1) {
		form.Set(field[1], html.UnescapeString(field[2]))
	}
	r := httptest.NewRequest(http.MethodPost, "/review", strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return send(p.t, p.st, as(role, r), status)
}

func TestAStepIsReviewedFromItsPage(t *testing.T) {
	for _, n := range []int{1, 2010} {
		st := storeOf(t, calls("t", "Task", n)...)
		form := ok(t, st, "/trace?id=t").follow("Review")
		var sent page
		for range 2 { // as by a double click
			sent = form.rule(caller.Reviewer, "rejected", "the auditor", "Too much.\r\nAsk first.", http.StatusSeeOther)
		}
		records := storetest.Records(t, st, "t")
		require.Len(t, records, n+2)
		review := records[n+1]
		assert.Equal(t, []any{event.Review, event.CLI, "review", event.Rejected, records[1].ID, "review (for the auditor)", "Too much.\nAsk first."},
			[]any{review.Kind, review.Channel, review.Sender, review.Status, review.Target, review.Content.Person, review.Content.Text})

		// What a model reports later does not hide it.
		reported := draft("t", event.Review, event.Content{Person: "the manager", Text: "Fine."})
		reported.Status, reported.Target, reported.Time = event.Approved, review.Target, time.Now().Add(time.Hour)
		storetest.Append(t, st, reported)
		back := ok(t, st, sent.Header().Get("Location"))
		assert.Regexp(t, "^lookup n 0 rejected by a person ", back.steps())
		assert.Contains(t, back.text(), "rejected Review by review (for the auditor) Too much. Ask first.")
	}
}

func TestARunIsReviewedOnlyWithAReasonAndARight(t *testing.T) {
	st := storeOf(t, calls("t", "Task", 1)...)
	form := ok(t, st, "/trace?id=t")
	assert.Contains(t, form.rule(caller.Admin, "fine", "", "why", http.StatusBadRequest).text(), "needs a verdict")
	assert.Contains(t, form.rule(caller.Admin, "approved", "", " ", http.StatusBadRequest).text(), "needs a reason")
	assert.Len(t, storetest.Records(t, st, "t"), 2)

	form.rule(caller.Reviewer, "approved", "review", "Within policy.", http.StatusSeeOther)
	read := send(t, st, as(caller.Reader, httptest.NewRequest(http.MethodGet, "/trace?id=t&step=2", nil)), http.StatusOK)
	assert.Contains(t, read.text(), "read Sign out Task active approved by a person")
	assert.Contains(t, read.steps(), "Review by review approved")
	assert.Zero(t, read.count("/review"))
	assert.NotContains(t, form.text(), "Sign out", "where no token is needed")
}
