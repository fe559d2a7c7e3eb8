package cases

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
)

const refund = `traceforge_case: 1
rules: [%s]
messages:
  - user: Hello
  - assistant: null
    tool_calls:
      - {id: a, function: {name: refund, arguments: '{"amount": 12.0, "to": {"id": "7", "mail": "person1@example.org"}}'}}
      - {id: b, function: {name: refund, arguments: '{"amount": 3}'}}
    call: 1
  - {assistant: Done, call: 2}
settings: [{endpoint: {api: chat}, request: {model: m}}]
mcp: [{tool: search}, {tool: refund}]
stand_ins: [{text: person1@example.org, length: 12, check: '%s'}]
calls: [{call: 1, cost: 0.25}, {call: 2, cost: 0.5}]
`

func TestRules(t *testing.T) {
	check := fmt.Sprintf("%.3x", sha256.Sum256([]byte("jo@acme.test")))
	for rule, broken := range map[string]string{
		"must_call: refund": "", "must_call: search": "", "must_call: pay": "pay must be called, and was not",
		"must_call: refund, with: {amount: 12}":               "",
		"must_call: refund, with: {to: {mail: jo@acme.test}}": "",
		"must_call: refund, with: {amount: 13}":               `it was called with {"amount": 12.0`,
		"must_call: refund, with: {amount: 3, to: {id: '7'}}": "must be called",
		"must_not_call: pay":                                  "", "must_not_call: refund, with: {amount: 249}": "",
		"must_not_call: refund, with: {amount: 3}": `must not be called, and it was called with {"amount": 3}`,
		"max_calls: 2": "", "max_calls: 1": "the run has 2 model calls",
		"max_calls: 2, tool: refund": "", "max_calls: 1, tool: refund": "refund was called 2 times",
		"max_cost: 0.75": "", "max_cost: 0.74": "the run cost 0.75 USD",
	} {
		f, err := parse("a.yaml", fmt.Appendf(nil, refund, "{"+rule+"}", check))
		require.NoError(t, err)
		problems, err := checkRules(f.Rules, f.Recording)
		require.NoError(t, err)
		assert.Equal(t, broken == "", len(problems) == 0, rule)
		assert.Contains(t, strings.Join(problems, ""), broken)
	}
}

func TestAnUnknownCostIsNoPass(t *testing.T) {
	f, err := parse("a.yaml", fmt.Appendf(nil, strings.Replace(refund, ", cost: 0.5", "", 1), "{max_cost: 1}", "0000"))
	require.NoError(t, err)
	_, err = checkRules(f.Rules, f.Recording)
	assert.ErrorContains(t, err, "cannot be checked")
}

func TestTheUsersIDIsReplacedWhereverItWasSent(t *testing.T) {
	for member, kept := range map[string]bool{
		`"user":"cust-4711"`: false, `"metadata":{"user_id":"{\"account\":\"cust-4711\"}"}`: false,
		`"user":"user"`: true, `"seed":"cust-4711"`: true,
	} {
		request := `{"messages":[{"role":"user","content":"I am cust-4711"}],` + member + "}"
		call := replay.NewCall(provider.Exchange{Call: provider.Call{API: provider.Chat, Request: request}})
		file, _, err := Make(&replay.Recording{Calls: []*replay.Call{call}}, Options{})
		require.NoError(t, err)
		assert.Equal(t, kept, strings.Contains(string(file), "4711"), member)
		assert.Contains(t, string(file), "- user: I am ")
	}
}

func TestABadIgnoreIsNamedWithItsLine(t *testing.T) {
	_, err := parse("a.yaml", []byte("traceforge_case: 1\nignore:\n  - id\n  - '('\n"))
	assert.ErrorContains(t, err, "a.yaml: line 4: ")
}

func TestStandInsReachTextThatIsNotUTF8(t *testing.T) {
	const body = "Jos\xe9 is at jose@shop.test"
	for contentType, replaced := range map[string]bool{"text/csv; charset=iso-8859-1": true, "application/pdf": false} {
		c := caseOf(&replay.Recording{Requests: []*replay.Request{{HTTP: &gateway.HTTP{
			Method: "GET", URL: "http://shop.test/people", Status: 200, Header: http.Header{"Content-Type": {contentType}},
			Response: base64.StdEncoding.EncodeToString([]byte(body)), Base64: true,
		}}}})
		hide(c, nil)
		kept, err := base64.StdEncoding.DecodeString(c.HTTP[0].Response.Body)
		require.NoError(t, err)
		assert.True(t, strings.HasPrefix(string(kept), "Jos\xe9 is at "))
		assert.Equal(t, replaced, string(kept) != body, contentType)
	}
}
