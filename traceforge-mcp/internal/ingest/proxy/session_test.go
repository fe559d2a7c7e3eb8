package proxy

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func call(id string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{"name":"t"}}`
}

func answer(id, result string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"result":` + result + `}`
}

// converse plays lines through a session: the server's if they start with <.
func converse(t *testing.T, lines ...string) *catalog.Store {
	t.Helper()
	st := storetest.New(t)
	s := newSession(&Proxy{Store: st, Command: []string{"/bin/server", "-v"}, Warn: func(err error) { t.Error(err) }})
	for _, line := range lines {
		if line, ok := strings.CutPrefix(line, "<"); ok {
			s.fromServer([]byte(line + "\n"))
		} else {
			_, forward := s.fromClient([]byte(line + "\n"))
			require.True(t, forward, line)
		}
	}
	s.close("exit status 0")
	return st
}

// onlyTrace returns the one trace in st, and its steps.
func onlyTrace(t *testing.T, st *catalog.Store) (run *query.Run, steps []*query.Entry) {
	t.Helper()
	ids, err := st.IDs("", 2)
	require.NoError(t, err)
	require.Len(t, ids, 1)
	run, err = query.Read(t.Context(), st, ids[0])
	require.NoError(t, err)
	for step, err := range run.Entries(run.Steps) {
		require.NoError(t, err)
		steps = append(steps, step)
	}
	return run, steps
}

// outline gives each call's status and each note's name.
func outline(t *testing.T, st *catalog.Store) string {
	t.Helper()
	_, steps := onlyTrace(t, st)
	var words []string
	for _, step := range steps[1 : len(steps)-1] {
		if step.Unfinished() {
			step.Status = "no result seen"
		}
		words = append(words, string(step.Status)+step.Sealed().Name)
	}
	return strings.Join(words, ", ")
}

func TestRunIsOneTrace(t *testing.T) {
	const arguments = `{"acct": 12345678901234567890, "n":1.0,"n":"\ud83d"}`
	run, steps := onlyTrace(t, converse(t,
		`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"clientInfo":{"name":"claude-ai"}}}`,
		"<"+answer("0", `{"serverInfo":{"name":"files"}}`),
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read","arguments":`+arguments+`,"_meta":{"progressToken":4}}}`,
		"<"+answer("1", `{"content": []}`),
	))
	assert.Equal(t, "claude-ai", run.Agent)
	assert.Equal(t, "MCP session with files", run.Task)
	assert.Equal(t, event.Ended, run.Outcome)
	assert.JSONEq(t, `{"command":["/bin/server","-v"],"client":{"name":"claude-ai"},"server":{"name":"files"}}`, run.Start.Content.Metadata)

	require.Len(t, steps, 3)
	got := steps[1]
	assert.Equal(t, []event.Channel{event.Proxy}, got.Channels())
	assert.Equal(t, "read", got.Name)
	assert.Equal(t, arguments, got.Events[0].Content.Input) //nolint:testifylint // byte for byte
	assert.JSONEq(t, `{"content": []}`, got.Events[1].Content.Output)
	assert.JSONEq(t, `{"id":1,"server":"files","params":{"_meta":{"progressToken":4}}}`, got.Sealed().Metadata)
}

func TestHowCallsEnd(t *testing.T) {
	ok := func(id string) string { return "<" + answer(id, `{"content":[]}`) }
	failed := func(id string) string { return "<" + answer(id, `{"isError":true}`) }
	const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"tool error":       {[]string{call("1"), failed("1")}, "error"},
		"protocol error":   {[]string{call("1"), `<{"id":1,"error":{"code":-32602}}`}, "error"},
		"null error":       {[]string{call("1"), `<{"id":1,"error":null,"result":{}}`}, "success"},
		"complete":         {[]string{call("1"), "<" + answer("1", `{"resultType":"complete"}`)}, "success"},
		"input required":   {[]string{call("1"), "<" + answer("1", `{"resultType":"input_required"}`), call("2"), ok("2")}, "incomplete, success"},
		"never answered":   {[]string{call("1")}, "unanswered"},
		"out of order":     {[]string{call("1"), call("2"), failed("2"), ok("1")}, "success, error"},
		"1 is not a text":  {[]string{call("1"), call(`"1"`), failed(`"1"`)}, "unanswered, error"},
		"ids respelled":    {[]string{call(`"\u00e9"`), call("2.0"), ok(`"é"`), ok("2")}, "success, success"},
		"long ids":         {[]string{call("9007199254740993"), ok("9007199254740992")}, "unanswered"},
		"id used again":    {[]string{call("1"), ok("1"), call("1"), call("1"), failed("1")}, "success, error, unanswered"},
		"server asks too":  {[]string{call("1"), `<{"id":1,"method":"roots/list"}`, answer("1", "{}"), failed("1")}, "error"},
		"cancelled":        {[]string{call("1"), cancel, cancel}, "cancelled"},
		"answered anyway":  {[]string{call("1"), cancel, ok("1")}, "cancelled, answer after cancellation"},
		"cancelled, again": {[]string{call("1"), cancel, call("1"), ok("1")}, "cancelled, success"},
		"server cancels":   {[]string{call("1"), "<" + cancel, ok("1")}, "success"},
		"batch":            {[]string{"[" + call("1") + "," + call("2") + "]", "<[" + failed("2")[1:] + "," + ok("1")[1:] + "]"}, "success, error"},
		"noise":            {[]string{"", "hello", call("1"), "<starting up", "<[]", "<null", ok("1")}, "success"},
		"not quite JSON":   {[]string{call("NaN"), ok("NaN")}, "unreadable call, unreadable answer"},
		"task": {[]string{
			call("1"), "<" + answer("1", `{"task":{"taskId":"a"}}`),
			`{"id":2,"method":"tasks/get"}`, "<" + answer("2", `{"status":"working"}`),
			`{"id":3,"method":"tasks/get"}`, "<" + answer("3", `{"status":"working"}`),
			`{"id":4,"method":"tasks/result"}`, ok("4"),
		}, "incomplete, tasks/get, tasks/result"},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, outline(t, converse(t, c.lines...))) })
	}
}

func TestNoCallLeavesNoTrace(t *testing.T) {
	st := converse(t, `{"id":0,"method":"initialize"}`, "<"+answer("0", "{}"), `{"id":1,"method":"tools/list"}`)
	assert.NoFileExists(t, storetest.Path(st))
}

func withMeta(meta string) string {
	return `{"id":1,"method":"tools/call","params":{"name":"t","_meta":{` + meta + `}}}`
}

func TestClientIsNamedWithoutInitialize(t *testing.T) {
	run, _ := onlyTrace(t, converse(t, withMeta(`"io.modelcontextprotocol/clientInfo":{"name":"new-client"}`)))
	assert.Equal(t, "new-client", run.Agent)
	assert.Equal(t, "MCP session with server", run.Task)
}

func TestTraceparentJoinsThatTrace(t *testing.T) {
	traceID, spanID := strings.Repeat("4b", 16), strings.Repeat("0f", 8)
	run, steps := onlyTrace(t, converse(t, withMeta(`"traceparent":"00-`+traceID+"-"+spanID+`-01"`), "<"+answer("1", "{}")))
	assert.Equal(t, traceID, run.ID)
	assert.Empty(t, run.Outcome, "that trace is not the proxy's to end")
	require.Len(t, steps, 1)
	assert.Equal(t, spanID, steps[0].ParentID)

	for _, bad := range []string{"", "00-" + traceID, "00-" + strings.Repeat("0", 32) + "-" + spanID + "-01"} {
		assert.Equal(t, "unanswered", outline(t, converse(t, withMeta(`"traceparent":"`+bad+`"`))))
	}
}

func TestWhatCannotBeRecorded(t *testing.T) {
	var warnings []error
	st := storetest.New(t, func(d *event.Draft) error {
		if d.Tool == "bad" || strings.Contains(d.Content.Output, "huge") {
			return errors.New("disk full")
		}
		return nil
	})
	s := newSession(&Proxy{Store: st, Command: []string{"server"}, Warn: func(err error) { warnings = append(warnings, err) }})
	bad := strings.Replace(call(`"b"`), `"t"`, `"bad"`, 1)

	refused, forward := s.fromClient([]byte("[" + call("1") + "," + bad + "]"))
	assert.False(t, forward)
	assert.Regexp(t, `^\[\{"jsonrpc":"2.0","id":1,"error":.*\{"jsonrpc":"2.0","id":"b","error":.*disk full.*\]\n$`, string(refused))

	s.fromClient([]byte(call("2")))
	s.fromServer([]byte(answer("2", `{"huge":true}`)))
	s.close("")
	assert.Equal(t, "error, no result seen", outline(t, st))
	assert.Len(t, warnings, 2)
}
