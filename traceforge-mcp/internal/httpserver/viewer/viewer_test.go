package viewer_test

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func TestAnyTraceIDSurvivesItsLinks(t *testing.T) {
	for _, id := range []string{"..", "a/b/../c", "//host", "?id=x&y#z", "100% + 1", " spaced ", "line\r\nbreak\x00", `"it's"`, "返金\u202e", "-x"} {
		st := storetest.New(t)
		storetest.Append(t, st, calls(id, "The task", 1)...)
		shown := ok(t, st, "/").follow("The task")
		assert.Contains(t, shown.text(), "Verified", "%q", id)
		for label, extension := range map[string]string{"Signed bundle": "json", "Report": "html"} {
			assert.Regexp(t, `^attachment; filename=trace\.[0-9a-f]{32}\.`+extension+`$`, shown.follow(label).Header().Get("Content-Disposition"))
		}
	}
}

func TestRecordedTextStaysText(t *testing.T) {
	const markup = "<script>\u202e\x1b"
	st := storetest.New(t)
	for _, id := range []string{"a" + markup, "b" + markup} {
		for _, kind := range []event.Kind{event.Start, event.Span, event.Prompt, event.ToolCall, event.ModelCall, event.Decision, event.Review, event.End} {
			d := draft(id, kind, event.Content{Alternatives: []string{""}})
			d.Agent, d.Tool, d.Model = markup, markup, id
			for i, field := range d.Content.Fields() {
				*field = fmt.Sprintf(`{"%s%d":1}`, strings.TrimSuffix(id, "\x1b"), i)
			}
			storetest.Append(t, st, d)
		}
	}
	change := compared(t, st, "a"+markup, "b"+markup, markup)
	a, b := url.QueryEscape("a"+markup), url.QueryEscape("b"+markup)
	formValues := regexp.MustCompile(` value="[^"]*"`) // sent back, and never shown
	for target, status := range map[string]int{
		"/": 200, "/?a=" + a: 200, "/trace?id=" + a: 200, "/report?id=" + a: 200, "/compare?a=" + a + "&b=" + b: 200, "/trace?id=no" + a: 404,
		"/trace?view=timeline&id=" + a: 200, "/trace?view=events&id=" + a: 200, "/trace?step=4&id=" + a: 200, "/?project=" + a: 200,
		"/calls": 200, "/cost": 200, "/cost?by=model": 200, "/changes": 200, "/change?id=" + change: 200, "/report?id=" + change: 200, "/session?id=" + a: 404,
	} {
		p := get(t, st, target, status)
		assert.Contains(t, p.text(), `<script>\u202e`, target)
		assert.Zero(t, p.count("<script"), target)
		assert.False(t, strings.ContainsAny(formValues.ReplaceAllString(p.Body.String(), ""), "\u202e\x1b"), target)
		assert.Regexp(t, `^default-src 'none'; style-src 'sha256-[^']+'; img-src data:;`, p.Header().Get("Content-Security-Policy"))
	}
}

func TestBadAddresses(t *testing.T) {
	st := storetest.New(t)
	storetest.Append(t, st, calls("t", "Task", 1)...)
	for target, status := range map[string]int{
		"/trace": 404, "/bundle?id=u": 404, "/report?id=u": 404, "/compare?a=t&b=u": 404, "/?a=u": 404, "/?before=u": 404,
		"/compare?a=t": 400, "/trace?id=t&page=0": 400, "/trace?id=t&step=x": 400, "/?q=" + strings.Repeat("q", 2000): 400,
		"/trace?id=t&step=9": 404, "/trace?id=t&event=u": 404, "/session": 404, "/change?id=t": 404,
		"/trace?id=t&view=x": 400, "/?status=fine": 400, "/cost?by=x": 400, "/cost?since=x": 400, "/cost.csv?since=x": 400,
		"/trace?id=t&page=9223372036854775807": 200, "/changes?page=9223372036854775807": 200, "/cost?page=9": 200,
	} {
		get(t, st, target, status)
	}
}
