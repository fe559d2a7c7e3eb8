package gateway

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/proxytest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// modelCalls stops the gateway, and returns the model calls that it recorded.
func (r *rig) modelCalls() (events []event.Event, exchanges []provider.Exchange) {
	r.Close()
	r.recorder.finishCalls()
	for _, record := range storetest.Records(r.t, r.recorder.Store, "trace") {
		if x, ok := provider.ReadExchange(&record.Event, &record.Content); ok {
			events, exchanges = append(events, record.Event), append(exchanges, x)
		}
	}
	return events, exchanges
}

func TestAStreamsUsageIsGotUnseen(t *testing.T) {
	const streamed = `{"model":"gpt-4o","messages":[],"stream":true}`
	const words = `{"choices":[{"index":0,"delta":{"content":"Hi"},"finish_reason":"stop"}]`
	for refuses, want := range map[bool]struct{ requests, tokens int64 }{false: {2, 3}, true: {3, 0}} {
		var requests atomic.Int64
		r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
			requests.Add(1)
			body, _ := io.ReadAll(request.Body)
			w.Header().Set("Content-Type", "text/event-stream")
			switch {
			case string(body) == streamed:
				_, _ = io.WriteString(w, stream(words+"}", "[DONE]"))
			case refuses:
				w.WriteHeader(http.StatusUnprocessableEntity)
			default:
				_, _ = io.WriteString(w, stream(words+`,"usage":null}`, `{"choices":[],"usage":{"total_tokens":3}}`, "[DONE]"))
			}
		})
		for range 2 {
			_, body, err := r.call(r.chatURL(), streamed)
			require.NoError(t, err)
			assert.Equal(t, stream(words+"}", "[DONE]"), body)
		}
		events, exchanges := r.modelCalls()
		require.Len(t, events, 2)
		assert.Equal(t, want.requests, requests.Load())
		assert.Equal(t, want.tokens, events[0].Usage.Total())
		assert.JSONEq(t, streamed, exchanges[0].Request)
	}
}

func TestACallInTheBackgroundIsOneCall(t *testing.T) {
	const queued = `{"id":"r1","status":"queued"}`
	for name, c := range map[string]struct {
		polls  []string
		status event.Status
		tokens int64
	}{
		"read twice":    {[]string{"in_progress", "completed", "completed"}, event.OK, 3},
		"cancelled":     {[]string{"cancelled"}, event.Cancelled, 3},
		"never fetched": {[]string{"in_progress"}, event.Incomplete, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
				if request.Method == http.MethodPost {
					_, _ = io.WriteString(w, queued)
					return
				}
				fmt.Fprintf(w, `{"id":"r1","status":%q,"output":[],"usage":{"total_tokens":3}}`, request.FormValue("is"))
			})
			address := r.standIn(r.routes[1]) + "/responses"
			assert.Equal(t, "200 "+queued, proxytest.Do(t, http.DefaultClient, "POST "+address, `{"model":"m","background":true}`))
			for _, status := range c.polls {
				assert.Contains(t, proxytest.Do(t, http.DefaultClient, "GET "+address+"/r1?is="+status, ""), status)
			}
			events, exchanges := r.modelCalls()
			require.Len(t, events, 1)
			assert.Equal(t, c.status, events[0].Status)
			assert.Equal(t, c.tokens, events[0].Usage.Total())

			w := httptest.NewRecorder()
			exchanges[0].Answer(w, exchanges[0].Call)
			assert.JSONEq(t, queued, w.Body.String())
		})
	}
}

func TestAModelThatOnlyThePathNamesIsSealed(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"output":{"message":{}}}`) })
	_, _, err := r.call(r.standIn(r.routes[0])+"/model/us.amazon.nova-micro-v1%3A0/converse", `{"messages":[]}`)
	require.NoError(t, err)
	events, _ := r.modelCalls()
	assert.Equal(t, "us.amazon.nova-micro-v1:0", events[0].Model)
}

func TestAVariableInADotEnvFileIsLeftToTheProgram(t *testing.T) {
	project := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(project, "src"), 0o700))
	t.Chdir(filepath.Join(project, "src"))
	for text, want := range map[string]bool{
		"OPENAI_API_BASE=x":                         true,
		"\ufeffOPENAI_API_BASE=x":                   true,
		"A=1\r\n  export OPENAI_API_BASE = 'x'\r\n": true,
		"A=1\rOPENAI_API_BASE=x":                    true,
		"\xff\xfe" + strings.Join(strings.Split("OPENAI_API_BASE=x", ""), "\x00"): true,

		"# OPENAI_API_BASE=x": false, "MY_OPENAI_API_BASE=x": false, "OPENAI_API_BASE_2=x": false,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(project, ".env"), []byte(text), 0o600))
		assert.Equal(t, want, inDotEnv()("OPENAI_API_BASE"), "%q", text)
	}
}
