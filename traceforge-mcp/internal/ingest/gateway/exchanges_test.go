package gateway

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/price"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/proxytest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
)

func TestProvidersExchangesAreRecordedAndGivenAgain(t *testing.T) {
	for _, c := range sharedtest.ExchangeCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			due := make(chan sharedtest.Exchange, 1)
			r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
				x := <-due
				assert.Equal(t, x.Path, request.RequestURI)
				if body, _ := io.ReadAll(request.Body); strings.Contains(string(body), "include_usage") {
					x.Body = cmp.Or(x.BodyWithUsage, x.Body)
				}
				w.Header().Set("Content-Type", x.Headers["Content-Type"])
				w.WriteHeader(x.Status)
				_, _ = io.WriteString(w, x.Body+string(x.Bytes))
			}, price.Filter(t.TempDir()))
			for _, x := range c.Exchanges {
				due <- x
				request := cmp.Or(x.Method, "POST") + " " + r.standIn(r.routes[0]) + x.Path
				assert.Regexp(t, `^\d+ `, proxytest.Do(t, http.DefaultClient, request, string(x.Request)))
			}
			_, exchanges := r.modelCalls()

			summary, read, err := query.Whole(t.Context(), r.recorder.Store, "trace")
			require.NoError(t, err)
			expect(t, c.Expect.ModelCalls, summary.ModelCalls)
			expect(t, c.Expect.ToolCalls, summary.ToolCalls)
			expect(t, c.Expect.Tokens, summary.Tokens)
			expect(t, c.Expect.Errors, summary.Errors)
			expect(t, c.Expect.USD, summary.Cost.USD())
			expect(t, c.Expect.FinalAnswer, read.Answer)

			for _, x := range exchanges {
				if x.Queued != nil || x.UsageHidden {
					continue // the program is given less than the record holds
				}
				w, again := httptest.NewRecorder(), provider.Exchange{Call: x.Call}
				x.Answer(w, x.Call)
				_ = again.Receive(w.Code, w.Header(), w.Body.String())
				assert.Equal(t, x.Cut, again.Cut)
				want, _ := provider.Read(x.API, x.Response)
				got, _ := provider.Read(x.API, again.Response)
				assert.Equal(t, want, got)
			}
		})
	}
}

// expect checks a figure, if the case gives it.
func expect[T any](t *testing.T, want *T, got T) {
	t.Helper()
	if want != nil {
		assert.Equal(t, *want, got)
	}
}
