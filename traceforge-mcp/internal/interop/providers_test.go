//go:build interop && linux

package interop

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/modeltest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/offlinetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
)

const awsSecret = "made-up-aws-secret-1234"

func TestEachProvidersSDKIsRecordedReplayedAndAskedAgain(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	script, err := filepath.Abs("testdata/replay/providers.py")
	require.NoError(t, err)
	aws := []string{
		"AWS_ACCESS_KEY_ID=made-up", "AWS_SECRET_ACCESS_KEY=" + awsSecret, "AWS_DEFAULT_REGION=eu-west-1", "AWS_EC2_METADATA_DISABLED=true",
	}
	for _, c := range []struct {
		client, variable, model string
		// inCode says that the client can be given its address in code too.
		inCode bool
	}{
		{"azure", "AZURE_OPENAI_ENDPOINT", "gpt-5", true},
		{"gemini", "GOOGLE_GEMINI_BASE_URL", "gemini-3-pro", true},
		{"vertex", "GOOGLE_VERTEX_BASE_URL", "gemini-3-pro", true},
		{"bedrock", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "us.amazon.nova-pro-v1:0", true},
		{"langchain_openai", "OPENAI_API_BASE", "gpt-5", false},
		{"langchain_anthropic", "ANTHROPIC_API_URL", "claude-haiku-4-5", false},
		{"llamaindex", "OPENAI_API_BASE", "gpt-5", true},
	} {
		t.Run(c.client, func(t *testing.T) {
			server := httptest.NewTLSServer(checkingSignatures(t, lookupModel))
			defer server.Close()
			env := append(trusting(t, server), aws...)
			byVariable := newDesk(t, append([]string{c.variable + "=" + server.URL}, env...)...)
			agent := []string{"--", tool(t, "providers/bin/python"), script, c.client}

			printed, trace := recordLookups(byVariable, []string{"run"}, agent)
			printedDiff, _ := byVariable.run(0, []string{"model-diff", trace, "--model", c.model, "--yes", "--json", "--fail-on=behavioural"}, nil)
			var result comparison.Result
			require.NoError(t, json.Unmarshal([]byte(printedDiff), &result))
			assert.Equal(t, comparison.Counts{Calls: 4, Unchanged: 4}, result.Counts)

			inCode, agentInCode, traceInCode := newDesk(t, env...), slices.Concat(agent, []string{server.URL}), ""
			if c.inCode {
				_, traceInCode = recordLookups(inCode, []string{"run", "--https", "127.0.0.1"}, agentInCode)
			}

			server.Close()
			replayed, _ := byVariable.run(0, []string{"replay", trace}, agent)
			assert.Equal(t, printed, replayed)
			if c.inCode {
				replayed, _ = inCode.run(0, []string{"replay", traceInCode}, agentInCode)
				assert.Equal(t, printed, replayed)
			}
		})
	}
}

// recordLookups records an agent that asks [lookupModel] twice, and checks the record.
func recordLookups(d desk, args, agent []string) (printed, trace string) {
	d.t.Helper()
	printed, said := d.run(0, args, agent)
	assert.Equal(d.t, "Done: whole\nDone: streamed\n", printed)
	read, err := catalog.New(d.store).Find(d.t.Context(), traceIn(said))
	require.NoError(d.t, err)
	assert.Equal(d.t, [5]int64{4, 4, 4 * modeltest.Usage.Total(), 0, 0},
		[5]int64{read.ModelCalls, read.ToolCalls, read.Tokens, read.Unpriced, read.Errors})
	return printed, read.ID
}

// trusting returns the variables that make every client trust a server's certificate.
func trusting(t *testing.T, server *httptest.Server) []string {
	roots := filepath.Join(t.TempDir(), "roots.pem")
	require.NoError(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return []string{"SSL_CERT_FILE=" + roots, "AWS_CA_BUNDLE=" + roots}
}

var signature = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=made-up/(\S+), SignedHeaders=(\S+), Signature=(\w+)$`)

// checkingSignatures checks each request to Bedrock as AWS would. That boto3's pass shows
// the check to be right, and the gateway to leave them whole.
func checkingSignatures(t *testing.T, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer next.ServeHTTP(w, r)
		match := signature.FindStringSubmatch(r.Header.Get("Authorization"))
		if !strings.HasPrefix(r.URL.Path, "/model/") || !assert.NotNil(t, match, "a request to Bedrock is not signed") {
			return
		}
		scope, names := match[1], match[2]
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.Header.Set("Host", r.Host)

		lines := []string{r.Method, strings.ReplaceAll(r.URL.EscapedPath(), "%", "%25"), ""}
		for name := range strings.SplitSeq(names, ";") {
			lines = append(lines, name+":"+r.Header.Get(name))
		}
		canonical := strings.Join(append(lines, "", names, fmt.Sprintf("%x", sha256.Sum256(body))), "\n")
		signed := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(canonical)))
		key := []byte("AWS4" + awsSecret)
		for _, part := range append(strings.Split(scope, "/"), signed) {
			mac := hmac.New(sha256.New, key)
			mac.Write([]byte(part))
			key = mac.Sum(nil)
		}
		assert.Equal(t, fmt.Sprintf("%x", key), match[3], "the signature of %s", r.UserAgent())
	})
}

// Each case brings its own client and server, and says what run, replay and model-diff must do.
func TestProvidersExchanges(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	for _, c := range sharedtest.ExchangeCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			runner := sharedtest.Path(t, "exchanges/run_case.py")
			said, err := exec.CommandContext(t.Context(), tool(t, "venv/bin/python"), runner, traceforge, c.File).CombinedOutput()
			assert.NoError(t, err, "%s", said)
		})
	}
}
