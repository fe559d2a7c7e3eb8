package tools

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/server"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/api"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/fit"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/standin"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/testkit"
)

// harness is our server, in front of a stand-in.
type harness struct {
	*standin.Server
	t   *testing.T
	mcp *server.MCPServer
}

func start(t *testing.T, account *standin.Account, options standin.Options) *harness {
	t.Helper()
	h := &harness{Server: standin.Start(account, options), t: t}
	t.Cleanup(h.Close)
	return h.with(standin.Key, 0)
}

func sample(t *testing.T) *harness {
	t.Helper()
	return start(t, standin.Sample(), standin.Options{})
}

// with restarts our server with another key or deadline.
func (h *harness) with(key string, timeout time.Duration) *harness {
	client := api.New(api.Config{URL: h.URL, Key: key, RetryWait: time.Microsecond})
	h.mcp = NewServer(Config{API: client, Timeout: timeout, Log: slog.New(slog.NewTextHandler(h.t.Output(), nil))})
	return h
}

// reply is what any tool may answer, as a client reads it.
type reply struct {
	Text    string `json:"-"`
	IsError bool   `json:"-"`

	Error      string   `json:"error"`
	Notes      []string `json:"notes"`
	NextCursor string   `json:"next_cursor"`
	Part       fit.Part `json:"part"`
	Count      int      `json:"count"`

	Traces jsontext.Value `json:"traces"` // a list, or for a change a count

	EventCount int     `json:"event_count"`
	Events     []entry `json:"events"`
	Event      entry   `json:"event"`
	Diverged   []entry `json:"divergences"`
	Gaps       []entry `json:"gaps"`
	Truncated  string  `json:"truncated"`

	ModelDiffs []entry          `json:"model_diffs"`
	Total      int              `json:"total"`
	Changes    []jsontext.Value `json:"changes"`

	CallSites  int            `json:"call_sites_compared"`
	Buckets    map[string]int `json:"bucket_counts"`
	Standing   *int           `json:"standing_findings"`
	Roots      []entry        `json:"root_findings"`
	Consequent []entry        `json:"consequent_findings"`
	Cosmetic   []entry        `json:"cosmetic_findings"`
	Other      []entry        `json:"other_findings"`

	Verdict    string   `json:"verdict"`
	Errors     []string `json:"errors"`
	Comparison struct {
		Findings []entry `json:"findings"`
	} `json:"comparison"`
}

// entry is an item of any list in a reply.
type entry struct {
	TraceID        string         `json:"trace_id"`
	EventID        string         `json:"event_id"`
	DiffID         string         `json:"diff_id"`
	AgentID        string         `json:"agent_id"`
	CallSiteID     string         `json:"call_site_id"`
	Ordinal        api.Int        `json:"call_site_ordinal"`
	Kind           string         `json:"kind"`
	Payload        jsontext.Value `json:"payload"`
	Shortened      bool           `json:"shortened"`
	Diverged       bool           `json:"diverged"`
	Classification string         `json:"classification"`
	Bucket         string         `json:"bucket"`
	Label          string         `json:"label"`
	Detail         string         `json:"detail"`
	Verdict        string         `json:"control_verdict"`
}

func (r reply) notes() string { return strings.Join(r.Notes, "\n") }

func pluck(entries []entry, field func(entry) string) []string {
	values := []string{}
	for _, e := range entries {
		values = append(values, field(e))
	}
	return values
}

func traceID(e entry) string { return e.TraceID }
func eventID(e entry) string { return e.EventID }
func diffID(e entry) string  { return e.DiffID }

// try calls a tool, and checks what must hold for every reply.
func (h *harness) try(tool, arguments string) reply {
	h.t.Helper()
	line, err := json.Marshal(h.mcp.HandleMessage(h.t.Context(), []byte(testkit.Request(1, tool, arguments))))
	require.NoError(h.t, err)
	var message testkit.Message
	require.NoError(h.t, json.Unmarshal(line, &message))
	require.Len(h.t, message.Result.Content, 1, "%s", line)

	r := reply{Text: message.Result.Content[0].Text, IsError: message.Result.IsError}
	require.NoError(h.t, json.Unmarshal([]byte(r.Text), &r))
	require.LessOrEqual(h.t, len(r.Text), 40_000)
	require.NotContains(h.t, r.Text, standin.Key)
	require.Equal(h.t, r.IsError, r.Error != "")
	require.NoError(h.t, message.Result.Structured.Format())
	require.Equal(h.t, r.Text, string(message.Result.Structured))
	for _, request := range h.Traffic().Requests {
		require.True(h.t, strings.HasPrefix(request, "GET "), request)
	}
	return r
}

func (h *harness) call(tool, arguments string) reply {
	h.t.Helper()
	r := h.try(tool, arguments)
	require.Empty(h.t, r.Error)
	return r
}

// pages follows next_cursor to the end, passing nothing else.
func (h *harness) pages(tool, arguments string) []reply {
	h.t.Helper()
	all := []reply{h.call(tool, arguments)}
	for next := all[0].NextCursor; next != ""; next = all[len(all)-1].NextCursor {
		require.Contains(h.t, all[len(all)-1].notes(), "There is more")
		require.Less(h.t, len(all), 500, "paging does not end")
		all = append(all, h.call(tool, `{"cursor":"`+next+`"}`))
	}
	return all
}

func gather(pages []reply, list func(reply) []entry) (all []entry) {
	for _, page := range pages {
		all = append(all, list(page)...)
	}
	return all
}

// opened counts the requests whose path ends in suffix.
func (h *harness) opened(suffix string) (n int) {
	for _, request := range h.Traffic().Requests {
		if strings.HasSuffix(request, suffix) {
			n++
		}
	}
	return n
}
