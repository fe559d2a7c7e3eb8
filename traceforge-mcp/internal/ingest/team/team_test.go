package team

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/hook"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/agenttest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// team is a server, and an outbox that sends to it.
type team struct {
	*Outbox
	store *catalog.Store
	// trouble, if set, answers in the server's place. It may call the server.
	trouble func(w http.ResponseWriter, body []byte, serve func(http.ResponseWriter))
}

func newTeam(t *testing.T) *team {
	t.Setenv("TRACEFORGE_TOKEN", "ada's token")
	t.Setenv("TRACEFORGE_USER", "")
	m := &team{store: storetest.New(t)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, []string{Path, "Bearer ada's token"}, []string{r.URL.Path, r.Header.Get("Authorization")})
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		serve := func(w http.ResponseWriter) {
			Handler(m.store).ServeHTTP(w, r.WithContext(caller.With(r.Context(), caller.Caller{Name: "ada"})))
		}
		if m.trouble != nil {
			m.trouble(w, body, serve)
		} else {
			serve(w)
		}
	}))
	t.Cleanup(server.Close)
	var err error
	m.Outbox, err = NewOutbox(t.TempDir(), server.URL+"/")
	require.NoError(t, err)
	return m
}

func (m *team) prompt(t *testing.T, text string) {
	t.Helper()
	_, err := hook.Record(m, strings.NewReader(fmt.Sprintf(`{"session_id":"s","hook_event_name":"UserPromptSubmit","prompt":%q}`, text)), "")
	require.NoError(t, err)
}

func TestEachEventArrivesOnceWhateverGoesWrong(t *testing.T) {
	m := newTeam(t)
	for cause, trouble := range map[string]func(http.ResponseWriter, []byte, func(http.ResponseWriter)){
		"503": func(w http.ResponseWriter, _ []byte, _ func(http.ResponseWriter)) {
			w.WriteHeader(http.StatusServiceUnavailable)
		},
		"this token": func(w http.ResponseWriter, _ []byte, _ func(http.ResponseWriter)) {
			w.WriteHeader(http.StatusUnauthorized)
		},
		"not a receipt": func(w http.ResponseWriter, _ []byte, _ func(http.ResponseWriter)) { fmt.Fprint(w, "{}") },
		"not answering": func(_ http.ResponseWriter, _ []byte, serve func(http.ResponseWriter)) {
			serve(httptest.NewRecorder())
			panic(http.ErrAbortHandler)
		},
	} {
		m.trouble = trouble
		m.prompt(t, "yes")
		_, err := m.Send(t.Context())
		assert.ErrorContains(t, err, cause)
	}

	m.trouble = nil
	var hooks sync.WaitGroup
	for range 3 {
		hooks.Go(func() {
			_, err := m.Send(t.Context())
			assert.NoError(t, err)
		})
	}
	hooks.Wait()
	r := agenttest.Read(t, m.store, "s")
	assert.Equal(t, []any{int64(4), "ada", []string{"ada"}}, []any{r.Prompts, r.User, r.Senders})
	left, err := m.files(waiting)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestSecretsReachNeitherTheOutboxNorTheServer(t *testing.T) {
	m := newTeam(t)
	m.prompt(t, "connect to db://ada:swordfish@host")
	files, err := m.files(waiting)
	require.NoError(t, err)
	kept, err := os.ReadFile(files[0])
	require.NoError(t, err)
	assert.NotContains(t, string(kept), "swordfish")
	_, err = m.Send(t.Context())
	require.NoError(t, err)
	sealed := storetest.Records(t, m.store, "s")[0]
	assert.Equal(t, []any{"connect to db://ada:[REDACTED:password]@host", int64(1)}, []any{sealed.Content.Text, sealed.Redactions})
}

func TestRefusedEventHoldsUpNoOther(t *testing.T) {
	m := newTeam(t)
	m.trouble = func(w http.ResponseWriter, body []byte, serve func(http.ResponseWriter)) {
		if bytes.Contains(body, []byte("huge")) {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		} else {
			serve(w)
		}
	}
	for _, text := range []string{"one", "huge", "three"} {
		m.prompt(t, text)
	}
	sent, err := m.Send(t.Context())
	assert.Equal(t, 2, sent)
	assert.ErrorIs(t, err, errRefused)

	m.trouble = nil
	_, err = m.SendAll(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"one", "huge", "three"}, agenttest.Prompts(agenttest.Read(t, m.store, "s")))
}

func post(st *catalog.Store, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	Handler(st).ServeHTTP(w, httptest.NewRequest(http.MethodPost, Path, strings.NewReader(body)))
	return w
}

func TestServerOpensNoPathAndBelievesNoLabel(t *testing.T) {
	st, path := storetest.New(t), filepath.Join(t.TempDir(), "s.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(`{"type":"user","sessionId":"s","message":{"content":"private"}}`+"\n"), 0o600))
	stop := fmt.Sprintf(`{"hook_event_name":"Stop","transcript_path":%q}`, path)
	require.Equal(t, http.StatusOK, post(st, fmt.Sprintf(`{"channel":"hook","session":"s","kind":"review","sender":"eve","object":%q}`, stop)).Code)
	records := storetest.Records(t, st, "s")
	require.Len(t, records, 1)
	assert.Equal(t, []any{event.Note, ""}, []any{records[0].Kind, records[0].Sender})

	for body, cause := range map[string]string{
		`{"channel":"gateway","session":"s","object":"{}"}`: "must be hook or transcript",
		`{"channel":"hook","object":"{}"}`:                  "must have a session",
		`{"channel":"hook","session":"s","object":"["}`:     "not a JSON object",
		`{"channel":`: "read an event",
	} {
		w := post(st, body)
		assert.Equal(t, http.StatusUnprocessableEntity, w.Code)
		assert.Contains(t, w.Body.String(), cause)
	}
}

func TestAddressWithAPasswordIsRefusedUnprinted(t *testing.T) {
	for _, address := range []string{"https://ada:swordfish@127.0.0.1", "127.0.0.1:1", "ftp://127.0.0.1"} {
		_, err := NewOutbox(t.TempDir(), address)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "swordfish")
	}
}
