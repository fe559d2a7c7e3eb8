package mcpserver

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/reply"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/price"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// conn is a client that writes raw lines, as no MCP library keeps bytes exact.
// In the arguments that it sends, $T stands for the trace that it last started.
type conn struct {
	t     *testing.T
	store *catalog.Store
	in    *io.PipeWriter
	out   *bufio.Reader
	trace string
}

func newConn(t *testing.T) *conn {
	return connect(t, newService(storetest.New(t, price.Filter(t.TempDir())), "1.2.3"))
}

func connect(t *testing.T, s *service) *conn { return connectIn(t.Context(), t, s) }

func connectIn(ctx context.Context, t *testing.T, s *service) *conn {
	serverIn, in := io.Pipe()
	out, serverOut := io.Pipe()
	done := make(chan error, 1)
	go func() {
		done <- s.serve(ctx, serverIn, serverOut)
		serverOut.Close()
	}()
	t.Cleanup(func() {
		in.Close()
		rest, _ := io.ReadAll(out)
		assert.Empty(t, string(rest), "replies that the test did not expect")
		assert.NoError(t, <-done)
	})
	return &conn{t: t, store: s.store, in: in, out: bufio.NewReader(out)}
}

// response is a JSON-RPC response.
type response struct {
	ID    jsontext.Value `json:"id"`
	Error struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
	Result jsontext.Value `json:"result"`
}

type block struct {
	URI      string `json:"uri"`
	MIMEType string `json:"mimeType"`
	Text     string `json:"text"`
}

type result struct {
	IsError bool    `json:"isError"`
	Content []block `json:"content"`
}

// fields is a JSON object whose values keep their digits.
type fields map[string]jsontext.Value

func (f fields) text(name string) string {
	s, _ := unquote(f[name])
	return s
}

func (f fields) raw(name string) string {
	value := f[name].Clone()
	_ = value.Compact()
	return string(value)
}

func parse[T any, S ~string | ~[]byte](t *testing.T, encoded S) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(encoded), &v, rawjson.Lenient), "%.500s", encoded)
	return v
}

func quote(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s)
	return string(quoted)
}

func callLine(id int, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`+"\n", id, tool, arguments)
}

func (c *conn) send(lines string) {
	c.t.Helper()
	_, err := io.WriteString(c.in, strings.ReplaceAll(lines, "$T", c.trace))
	require.NoError(c.t, err)
}

// receive holds every reply to what all clients need of it.
func (c *conn) receive() response {
	c.t.Helper()
	line, err := c.out.ReadBytes('\n')
	require.NoError(c.t, err)
	require.LessOrEqual(c.t, len(line), reply.MaxReply)
	require.True(c.t, utf8.Valid(line) && jsontext.Value(line).IsValid(), "not well-formed: %.500s", line)
	return parse[response](c.t, line)
}

func (c *conn) request(method, params string) response {
	c.t.Helper()
	c.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`+"\n", method, params))
	return c.receive()
}

func (c *conn) call(tool, arguments string) result {
	c.t.Helper()
	c.send(callLine(1, tool, arguments))
	reply := c.receive()
	require.Zero(c.t, reply.Error)
	return parse[result](c.t, reply.Result)
}

// text calls a tool that must succeed, and returns its first block.
func (c *conn) text(tool, arguments string) string {
	c.t.Helper()
	r := c.call(tool, arguments)
	require.False(c.t, r.IsError, r.Content[0].Text)
	return r.Content[0].Text
}

func (c *conn) ok(tool, arguments string) fields {
	c.t.Helper()
	return parse[fields](c.t, c.text(tool, arguments))
}

// refused calls a tool that must fail, and returns its error.
func (c *conn) refused(tool, arguments string) string {
	c.t.Helper()
	r := c.call(tool, arguments)
	require.True(c.t, r.IsError, r.Content[0].Text)
	return parse[fields](c.t, r.Content[0].Text).text("error")
}

func (c *conn) resource(uri string) block {
	c.t.Helper()
	contents := parse[map[string][]block](c.t, c.request("resources/read", `{"uri":`+quote(uri)+`}`).Result)["contents"]
	require.Len(c.t, contents, 1)
	return contents[0]
}

func (c *conn) start() string {
	c.t.Helper()
	c.trace = c.ok("trace_start", `{"agent_id":"bot","task_description":"a task"}`).text("trace_id")
	return c.trace
}

// toolCall returns the arguments of a trace_tool_call. Being later, the given
// members win over the defaults.
func toolCall(members string) string {
	return with(`"tool_name":"lookup","args":{},"result_preview":"found","duration_ms":5,"status":"success"`, members)
}

func decision(members string) string {
	return with(`"reasoning":"why","alternatives_considered":[],"chosen_action":"go","confidence":0.5`, members)
}

func with(defaults, members string) string {
	return `{"trace_id":"$T",` + strings.TrimSuffix(defaults+","+members, ",") + `}`
}

// events reads every page of the trace, and each shortened event in full.
func (c *conn) events() (events []fields) {
	c.t.Helper()
	for cursor := ""; ; {
		page := c.ok("get_trace", `{"trace_id":"$T","cursor":`+quote(cursor)+`}`)
		require.Equal(c.t, "verified", page.text("integrity"))
		for _, e := range parse[[]fields](c.t, page["events"]) {
			if e["truncated"] != nil {
				e = c.event(e.text("event_id"))
			}
			events = append(events, e)
		}
		if cursor = page.text("next_cursor"); cursor == "" {
			return events
		}
	}
}

// event reads an event, in however many parts it comes.
func (c *conn) event(id string) fields {
	c.t.Helper()
	var whole strings.Builder
	for cursor := ""; ; {
		reply := c.ok("get_event", `{"event_id":`+quote(id)+`,"cursor":`+quote(cursor)+`}`)
		if reply["part"] == nil {
			return reply
		}
		whole.WriteString(reply.text("part"))
		if cursor = reply.text("next_cursor"); cursor == "" {
			return parse[fields](c.t, whole.String())
		}
	}
}

// search returns the ids that a search finds.
func (c *conn) search(arguments string) []string {
	c.t.Helper()
	ids := []string{}
	for _, row := range parse[[]fields](c.t, c.text("search_traces", arguments)) {
		ids = append(ids, row.text("trace_id"))
	}
	return ids
}
