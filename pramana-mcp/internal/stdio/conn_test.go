package stdio

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func message(id, method, params string) string {
	if id != "" {
		id = `"id":` + id + ","
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0",%s"method":%q,"params":{%s}}`, id, method, params)
}

func hello(version string) string {
	return message("0", "initialize", `"protocolVersion":"`+version+`"`)
}
func ping(id string) string      { return message(id, "ping", "") }
func quick(id string) string     { return message(id, "tools/call", `"name":"quick"`) }
func slow(id string) string      { return message(id, "tools/call", `"name":"slow"`) }
func cancel(id string) string    { return message("", "notifications/cancelled", `"requestId":`+id) }
func all(batch ...string) string { return "[" + strings.Join(batch, ",") + "]" }

// Two things that an exchange can do in place of sending a line.
const (
	release = "let the slow calls finish"
	hangUp  = "end the input"
)

// exchange is a line to send, and all the replies that follow, as [gist] gives them.
type exchange struct{ send, want string }

var cases = map[string][]exchange{
	"a ping does not wait for a slow call": {
		{slow("1") + "\n" + ping("2"), "2"}, {release, "1"},
	},
	"nor for the calls behind it": {
		{strings.Repeat(slow("1")+"\n", 40) + ping("2"), "2"}, {release, strings.Repeat("1 ", 39) + "1"},
	},
	"what is no call is answered in order": {
		{hello("2025-06-18") + "\nnot JSON\n" + message("1", "tools/list", "") + "\n" + ping("2"), "0 null:-32700 1 2"},
	},
	"a cancelled call ends and is not answered": {
		{slow("1"), ""}, {cancel("1"), ""}, {quick("2"), "2"},
	},
	"nor is one that had not begun": {
		{slow("1") + "\n" + slow(`"a"`) + "\n" + cancel(`"\u0061"`), ""}, {release, "1"},
	},
	"a cancellation hits only the id that it names": {
		{slow("1"), ""}, {cancel(`"1"`), ""}, {cancel("2"), ""}, {cancel("null"), ""}, {release, "1"}, {quick("2"), "2"},
	},
	"a late cancellation is ignored": {
		{quick("1"), "1"}, {cancel("1"), ""}, {quick("1"), "1"},
	},
	"initialize cannot be cancelled": {
		{hello("2025-06-18") + "\n" + cancel("0"), "0"},
	},
	"a batch is answered on one line": {
		{hello(batchProtocol), "0"},
		{all(slow("1"), message("", "notifications/initialized", ""), quick("2"), ping("3")), ""},
		{ping("4"), "4"}, {release, "[1 2 3]"},
	},
	"a batch may follow initialize at once": {
		{hello(batchProtocol) + "\n" + all(ping("1")), "0 [1]"},
	},
	"a batch leaves out what was cancelled": {
		{hello(batchProtocol), "0"},
		{all(slow("1"), quick("2")), ""}, {cancel("1"), "[2]"},
		{all(slow("3"), cancel("3")), ""},
	},
	"a batch's faults are answered one by one": {
		{hello(batchProtocol), "0"},
		{all("1", "[]", hello(batchProtocol), message("1", "nothing", ""), ping("2")), "[null:-32600 null:-32600 0:-32600 1:-32601 2]"},
		{"[]", "null:-32600"},
		{"[" + ping("1"), "null:-32700"},
		{"[" + strings.Repeat("{},", maxOpen) + "{}]", "null:-32600"},
	},
	"other protocols have no batches": {
		{all(ping("1")), "null:-32600"}, {hello("2025-06-18"), "0"}, {all(ping("1")), "null:-32600"},
	},
	"untidy lines are read": {
		{"\r\n \n\uFEFF" + ping("1") + "\r", "1"},
	},
	"a line that is no message is refused under its id": {
		{`{"jsonrpc":"2.0","id":1,"method":"ping","params":{"mean":NaN}}`, "1:-32700"},
		{`{"jsonrpc":"2.0","method":7,"id":"z"}`, `"z":-32600`},
		{"7", "null:-32600"},
	},
	"a line over the limit is refused under its id": {
		{ping("1") + strings.Repeat(" ", MaxMessage), "1:-32600"}, {ping("2"), "2"},
	},
	"a call outlasts the input": {
		{slow("1"), ""}, {hangUp, ""}, {release, "1"},
	},
}

func TestCases(t *testing.T) {
	for name, exchanges := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := connect(t)
				for _, e := range exchanges {
					assert.Equal(t, e.want, c.exchange(e.send), "after %.200s", e.send)
				}
				assert.Empty(t, c.exchange(hangUp))
				assert.NoError(t, <-c.done)
			})
		})
	}
}

func TestASubscriptionIsGrantedNothingAndEnds(t *testing.T) {
	var out strings.Builder
	listen := message(`"a"`, "subscriptions/listen", `"notifications":{"toolsListChanged":true}`)
	require.NoError(t, serveForTest(t.Context(), server.NewMCPServer("test", "0"), strings.NewReader(listen), &out))

	const meta = `"_meta":{"io.modelcontextprotocol/subscriptionId":"a"}`
	granted, ended, _ := strings.Cut(out.String(), "\n")
	assert.JSONEq(t, `{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged",
		"params":{`+meta+`,"notifications":{}}}`, granted)
	assert.JSONEq(t, `{"jsonrpc":"2.0","id":"a","result":{`+meta+`,"resultType":"complete"}}`, ended)
}

func TestACallEndsWhenTheClientIsKilled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t)
		c.exchange(slow("1"))
		c.in.Close()
		c.out.Close()
		assert.ErrorIs(t, <-c.done, io.ErrClosedPipe)
	})
}

// client is connected to a server with two tools: quick, and slow, which runs
// until it is released or its context ends.
type client struct {
	t        *testing.T
	in       *io.PipeWriter
	out      *io.PipeReader
	replies  chan jsontext.Value
	released chan struct{}
	done     chan error
}

func connect(t *testing.T) *client {
	serverIn, in := io.Pipe()
	out, serverOut := io.Pipe()
	c := &client{t, in, out, make(chan jsontext.Value, 100), make(chan struct{}), make(chan error, 1)}
	s := server.NewMCPServer("test", "0")
	s.AddTool(mcp.NewTool("quick"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText("done"), nil
	})
	s.AddTool(mcp.NewTool("slow"), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		select {
		case <-c.released:
		case <-ctx.Done():
		}
		return mcp.NewToolResultText("done"), ctx.Err()
	})
	go func() {
		defer serverOut.Close()
		c.done <- serveForTest(t.Context(), s, serverIn, serverOut)
	}()
	go func() {
		for lines := bufio.NewScanner(out); lines.Scan(); {
			c.replies <- jsontext.Value(lines.Text())
		}
	}()
	return c
}

// exchange sends lines, and returns what the server says until it has no more to do.
func (c *client) exchange(lines string) string {
	switch lines {
	case release:
		close(c.released)
	case hangUp:
		c.in.Close()
	default:
		_, err := io.WriteString(c.in, lines+"\n")
		require.NoError(c.t, err)
	}
	synctest.Wait()
	var replies []jsontext.Value
	for len(c.replies) > 0 {
		replies = append(replies, <-c.replies)
	}
	return gist(c.t, replies)
}

// gist gives each reply's id, with its code if it is an error, and a batch in brackets.
func gist(t *testing.T, replies []jsontext.Value) string {
	var words []string
	for _, line := range replies {
		if line.Kind() == '[' {
			var batch []jsontext.Value
			require.NoError(t, json.Unmarshal(line, &batch))
			words = append(words, "["+gist(t, batch)+"]")
			continue
		}
		var reply struct {
			ID    jsontext.Value `json:"id"`
			Error struct {
				Code int `json:"code"`
			} `json:"error"`
		}
		require.NoError(t, json.Unmarshal(line, &reply))
		words = append(words, strings.TrimSuffix(fmt.Sprintf("%s:%d", reply.ID, reply.Error.Code), ":0"))
	}
	return strings.Join(words, " ")
}
