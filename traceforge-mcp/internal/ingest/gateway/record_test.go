package gateway

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

const (
	testKey    = "odd-shaped-key-1234"
	question   = `{"model":"gpt-4o","messages":[{"role":"user","content":"Hi"}]}`
	plainReply = `{"model":"gpt-4o","choices":[{"message":{"role":"assistant","content":"Hello"}}],"usage":{"prompt_tokens":8,"completion_tokens":2}}`
	firstChunk = "data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"Hel\"}}]}\n\n"
)

// rig is a recording gateway before a provider.
type rig struct {
	*Gateway
	t        testing.TB
	recorder *Recorder
	provider *httptest.Server
	warnings chan error
}

func newRig(t testing.TB, model http.HandlerFunc, filters ...ledger.Filter) *rig {
	r := &rig{t: t, provider: httptest.NewServer(model), warnings: make(chan error, 10)}
	t.Cleanup(r.provider.Close)
	providers, err := provider.ReadEnvironment(func(name string) string {
		return map[string]string{"OPENAI_BASE_URL": r.provider.URL + "/v1/?version=1", "ANTHROPIC_BASE_URL": r.provider.URL}[name]
	})
	require.NoError(t, err)
	r.recorder = &Recorder{Store: storetest.New(t, filters...), Providers: providers, Warn: func(err error) { r.warnings <- err }}
	r.recorder.prepare("trace", nil)
	r.Gateway, err = Listen(providers, nil, r.recorder)
	require.NoError(t, err)
	return r
}

func (r *rig) post(url, body string, header ...string) *http.Response {
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, url, strings.NewReader(body))
	require.NoError(r.t, err)
	request.Header.Set("Authorization", "Bearer "+testKey)
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(r.t, err)
	return response
}

func (r *rig) chatURL() string { return r.standIn(r.routes[1]) + "/chat/completions" }

// call returns the status and as much of the body as came.
func (r *rig) call(url, body string, header ...string) (int, string, error) {
	response := r.post(url, body, header...)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func (r *rig) stop() Recording {
	r.Close()
	require.NoError(r.t, r.recorder.writes.Wait())
	return r.recorder.done
}

// recorded stops the gateway, and returns the one call that it recorded.
func (r *rig) recorded() (*ledger.StoredEvent, provider.Exchange) {
	r.stop()
	records := storetest.Records(r.t, r.recorder.Store, "trace")
	require.Len(r.t, records, 1)
	x, ok := provider.ReadExchange(&records[0].Event, &records[0].Content)
	require.True(r.t, ok)
	return records[0], x
}

func stream(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func startStream(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	_, _ = io.WriteString(w, firstChunk)
	w.(http.Flusher).Flush()
}

func TestACallPassesAndIsRecorded(t *testing.T) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(zipper, question)
	require.NoError(t, zipper.Close())

	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		assert.Equal(t, zipped.Bytes(), body)
		assert.Equal(t, "/v1/chat/completions?version=1&beta=true", request.RequestURI)
		assert.Equal(t, "Bearer "+testKey, request.Header.Get("Authorization"))
		assert.Equal(t, "gzip", request.Header.Get("Accept-Encoding"))
		w.Header().Set("Content-Encoding", "gzip")
		out := gzip.NewWriter(w)
		_, _ = io.WriteString(out, plainReply)
		out.Close()
	})
	_, body, err := r.call(r.chatURL()+"?beta=true", zipped.String(), "Content-Encoding", "gzip", "Accept-Encoding", "br")
	require.NoError(t, err)
	assert.JSONEq(t, plainReply, body)

	record, x := r.recorded()
	assert.Equal(t, event.OK, record.Status)
	assert.Equal(t, "gpt-4o", record.Model)
	assert.Equal(t, event.Usage{Input: 8, Output: 2}, record.Usage)
	call := provider.Call{API: provider.Chat, Host: r.routes[1].Host(), Variable: "OPENAI_BASE_URL", Path: "/chat/completions?beta=true", Request: question}
	assert.Equal(t, provider.Exchange{Call: call, Response: plainReply, Status: 200}, x)
}

func TestAStreamIsNotHeldBack(t *testing.T) {
	seen := make(chan struct{})
	r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
		startStream(w)
		<-seen
		_, _ = io.WriteString(w, stream(`{"choices":[{"index":0,"delta":{"content":"lo"},"finish_reason":"stop"}]}`, "[DONE]"))
	})
	response := r.post(r.chatURL(), question)
	defer response.Body.Close()
	_, err := io.ReadFull(response.Body, make([]byte, len(firstChunk)))
	require.NoError(t, err)
	close(seen)
	_, err = io.ReadAll(response.Body)
	require.NoError(t, err)

	record, x := r.recorded()
	assert.Equal(t, event.OK, record.Status)
	assert.Contains(t, x.Response, `"content":"Hello"`)
}

func TestFailuresAreRecordedAsTheyHappened(t *testing.T) {
	for name, c := range map[string]struct {
		provider    http.HandlerFunc
		status      int
		dropped     bool
		error, kept string
	}{
		"a provider's error that quotes the key": {
			provider: func(w http.ResponseWriter, _ *http.Request) {
				http.Error(w, `{"error":{"message":"bad key `+testKey+`"}}`, http.StatusUnauthorized)
			},
			status: 401, error: "HTTP 401: bad key [REDACTED:credential]", kept: "[REDACTED:credential]",
		},
		"a dropped stream": {
			provider: func(w http.ResponseWriter, _ *http.Request) { startStream(w); panic(http.ErrAbortHandler) },
			status:   200, dropped: true, error: "the connection was lost", kept: `"Hel"`,
		},
		"a stream that just ends": {
			provider: func(w http.ResponseWriter, _ *http.Request) { startStream(w) },
			status:   200, error: "ended before its last event", kept: `"Hel"`,
		},
		"a provider that hangs up": {
			provider: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
			status:   502, error: "could not be reached", kept: "could not be reached",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.provider)
			status, _, err := r.call(r.chatURL(), question)
			assert.Equal(t, c.status, status)
			assert.Equal(t, c.dropped, err != nil)

			record, x := r.recorded()
			assert.Equal(t, event.Error, record.Status)
			assert.Equal(t, c.status, x.Status)
			assert.Equal(t, c.dropped, x.Dropped)
			assert.Contains(t, x.Error, c.error)
			assert.Contains(t, x.Response, c.kept)
			assert.NotContains(t, record.Content.Metadata+record.Content.Output, testKey)
		})
	}
}

func TestAStreamThatTheProgramLeavesIsCancelled(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		startStream(w)
		<-request.Context().Done()
	})
	response := r.post(r.chatURL(), question)
	_, err := bufio.NewReader(response.Body).ReadString('\n')
	require.NoError(t, err)
	response.Body.Close()

	record, x := r.recorded()
	assert.Equal(t, event.Cancelled, record.Status)
	assert.Contains(t, x.Response, `"Hel"`)
}

func TestACallThatCannotBeStoredIsReportedAndStillAnswered(t *testing.T) {
	full := errors.New("no space left on device")
	r := newRig(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, plainReply) },
		func(*event.Draft) error { return full })
	_, body, err := r.call(r.chatURL(), question)
	require.NoError(t, err)
	assert.JSONEq(t, plainReply, body)
	assert.Equal(t, Recording{TraceID: "trace", Lost: 1, Untouched: map[string]Reason{}}, r.stop())
	assert.ErrorIs(t, <-r.warnings, full)
}

func TestARequestOverTheLimitPassesWhole(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		size, _ := io.Copy(io.Discard, request.Body)
		assert.EqualValues(t, provider.MaxBody+100, size)
		_, _ = io.WriteString(w, plainReply)
	})
	_, body, err := r.call(r.chatURL(), strings.Repeat(" ", provider.MaxBody+100))
	require.NoError(t, err)
	assert.JSONEq(t, plainReply, body)
	_, x := r.recorded()
	assert.Contains(t, x.Missing, "over the limit of 48 MiB")
	assert.Equal(t, 1, r.recorder.done.Lost)
}

func TestOtherRequestsToAProviderAreNoModelCalls(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.WriteString(w, request.URL.EscapedPath())
	})
	for path, p := range map[string]*provider.Route{
		"/v1/embeddings": r.routes[1], "/v1/threads/a%2Fb/messages": r.routes[1], "/v1/messages/count_tokens": r.routes[0],
	} {
		_, body, err := r.call(strings.TrimSuffix(r.standIn(p), "/v1")+path, "{}")
		require.NoError(t, err)
		assert.Equal(t, path, body)
	}
	assert.Equal(t, Recording{TraceID: "trace", Requests: 3, Untouched: map[string]Reason{}}, r.stop())
}

func TestOnlyTheCommandCanUseTheGateway(t *testing.T) {
	r := newRig(t, func(http.ResponseWriter, *http.Request) { t.Error("the provider was reached") })
	defer r.stop()
	for _, path := range []string{"/v1/chat/completions", "//openai/v1/chat/completions", "/" + r.secret[1:] + "/openai/v1/chat/completions", "/x/link"} {
		status, _, _ := r.call("http://"+r.address.String()+path, question)
		assert.Equal(t, http.StatusForbidden, status, path)
	}
}

func TestAProxyFindsTheGatewayThroughPATH(t *testing.T) {
	r := newRig(t, nil)
	env, err := r.Environ([]string{"PATH=bin"})
	require.NoError(t, err)
	path := Getenv(env)("PATH")
	link, err := FindLink(t.Context(), path)
	require.NoError(t, err)
	assert.Equal(t, &Link{Home: r.recorder.Store.Dir(), TraceID: "trace"}, link)

	r.stop()
	_, err = FindLink(t.Context(), path)
	require.Error(t, err)
	assert.NotContains(t, err.Error(), r.secret)
}

func TestABadAddressIsNamedButNotQuoted(t *testing.T) {
	_, err := provider.ReadEnvironment(func(string) string { return "localhost:80/" + testKey })
	assert.EqualError(t, err, "ANTHROPIC_BASE_URL is not an http or https address")
}

// BenchmarkFirstByte measures what the gateway adds to the time until a stream's
// first byte, for a request of 20 KB, with each call recorded on disk.
func BenchmarkFirstByte(b *testing.B) {
	r := newRig(b, func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		startStream(w)
		_, _ = io.WriteString(w, stream("[DONE]"))
	})
	defer r.stop()
	body := strings.Replace(question, "Hi", strings.Repeat("Where is my order? ", 1000), 1)
	firstByte := func(url string) (times []time.Duration) {
		for range 500 {
			start := time.Now()
			response := r.post(url, body)
			_, err := response.Body.Read(make([]byte, 1))
			times = append(times, time.Since(start))
			require.NoError(b, err)
			_, _ = io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
		slices.Sort(times)
		return times
	}
	for b.Loop() {
		direct, through := firstByte(r.provider.URL), firstByte(r.chatURL())
		added := func(percentile int) float64 {
			i := len(direct) * percentile / 100
			return (through[i] - direct[i]).Seconds() * 1e3
		}
		b.ReportMetric(added(50), "added-ms/median")
		b.ReportMetric(added(95), "added-ms/p95")
		assert.Less(b, added(50), 3.0, "milliseconds added to the median call")
	}
}
