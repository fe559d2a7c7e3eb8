package witness_test

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/witnesstest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/witness"
	"agent-evidence.example/mcp.git/verify"
)

func record(t *testing.T, st *catalog.Store, id string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		storetest.Append(t, st, event.Draft{Event: event.Event{TraceID: id, Kind: event.Note, Channel: event.MCP}, Content: event.Content{Text: text}})
	}
}

func party(t *testing.T, kind, address string, trusted ...verify.Attester) witness.Party {
	t.Helper()
	p, err := witness.NewParty(kind, address, trusted)
	require.NoError(t, err)
	return p
}

func ask(t *testing.T, st *catalog.Store, kind, address string, trusted ...verify.Attester) ledger.Answer {
	t.Helper()
	round, err := witness.Ask(t.Context(), st, []witness.Party{party(t, kind, address, trusted...)})
	require.NoError(t, err)
	return round.Answers[0]
}

func cosign(t *testing.T, st *catalog.Store, w *witnesstest.Party) {
	t.Helper()
	require.NoError(t, ask(t, st, verify.Cosignature, w.URL, w.Attester).Err)
}

func stamp(t *testing.T, st *catalog.Store, a *witnesstest.Party) {
	t.Helper()
	require.NoError(t, ask(t, st, verify.Timestamp, a.URL, a.Attester).Err)
}

// check exports a trace, and checks its bundle as an auditor would.
func check(t *testing.T, st *catalog.Store, id string, attesters ...verify.Attester) (*verify.Summary, error) {
	t.Helper()
	var bundle bytes.Buffer
	_, err := st.Export(&bundle, id, ledger.ExportOptions{})
	require.NoError(t, err)
	key, err := st.PublicKey()
	require.NoError(t, err)
	return verify.BundleWith(&bundle, key, verify.Required{Attesters: attesters})
}

func copyOf(t *testing.T, st *catalog.Store) *catalog.Store {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(st.Dir())))
	return catalog.New(dir)
}

func standing(t *testing.T, st *catalog.Store) ledger.Standing {
	t.Helper()
	standings, err := st.Standings()
	require.NoError(t, err)
	require.Len(t, standings, 1)
	return standings[0]
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// before serves what a party does, and calls f first with each request.
func before(t *testing.T, p *witnesstest.Party, f func(*http.Request)) string {
	target, err := url.Parse(p.URL)
	require.NoError(t, err)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		f(r)
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	})
}

func minutesOn(n time.Duration) time.Time { return witnesstest.Epoch.Add(n * time.Minute) }

func TestABundleProvesEachPartysEarliestWordOnAllOfIt(t *testing.T) {
	st := storetest.New(t)
	w, late, clock := witnesstest.Witness(t, "w.example"), witnesstest.Witness(t, "late.example"), witnesstest.Authority(t, "clock")
	record(t, st, "a", "one", "two")
	record(t, st, "b", "one")
	cosign(t, st, w)
	stamp(t, st, clock)
	cosign(t, st, w) // the same checkpoint, a minute later
	record(t, st, "b", "two")
	cosign(t, st, w)
	record(t, st, "c", "one")
	cosign(t, st, late)
	stamp(t, st, clock)
	require.NoError(t, st.Rebuild(t.Context(), nil))

	for id, minutes := range map[string][]time.Duration{"a": {0, 0, 0}, "b": {2, 0, 1}} {
		want := []verify.Attestation{
			{Kind: verify.Cosignature, ExistedBy: minutesOn(minutes[0]), Says: "w.example"},
			{Kind: verify.Cosignature, ExistedBy: minutesOn(minutes[1]), Says: "late.example"},
			{Kind: verify.Timestamp, ExistedBy: minutesOn(minutes[2]), Says: "clock"},
		}
		summary, err := check(t, st, id, w.Attester, late.Attester, clock.Attester)
		require.NoError(t, err, id)
		assert.Equal(t, want, summary.Attestations, id)

		run, err := st.Summary(id)
		require.NoError(t, err)
		vouchers, err := st.Vouchers(run.Traces)
		require.NoError(t, err)
		assert.ElementsMatch(t, want, vouchers, id)
	}
	_, err := check(t, st, "c", w.Attester)
	assert.ErrorIs(t, err, verify.ErrNotAttested)

	require.NoError(t, st.Erase(t.Context(), "a", "asked", nil))
	cosign(t, st, w)
	summary, err := check(t, st, "a", w.Attester)
	require.NoError(t, err)
	assert.Equal(t, minutesOn(3), summary.Attestations[0].ExistedBy)
}

func TestOnlyHashesAndSizesAreSent(t *testing.T) {
	st := storetest.New(t)
	var bodies []string
	keep := func(r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies, r.Body = append(bodies, string(body)), io.NopCloser(bytes.NewReader(body))
	}
	w := before(t, witnesstest.Witness(t, "w.example"), keep)
	for range 2 {
		record(t, st, "private-trace", "private words", "and more")
		require.NoError(t, ask(t, st, verify.Cosignature, w+"/add-checkpoint/").Err)
	}
	require.NoError(t, ask(t, st, verify.Timestamp, before(t, witnesstest.Authority(t, "clock"), keep)).Err)
	require.Len(t, bodies, 3, "one request each, as the witness's size is remembered")
	assert.Regexp(t, `\Aold 2\n\S{44}\n\n[0-9a-f-]{36}\n4\n\S{44}\n\n— [0-9a-f-]{36} \S{92}\n\z`, bodies[1])
	assert.Less(t, len(bodies[2]), 80, "a hash and a nonce")
}

func TestAPoorAnswerIsNeitherKeptNorCalledARefusal(t *testing.T) {
	answering := func(status int, body string) string {
		return serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
	}
	gone := httptest.NewServer(nil)
	gone.Close()
	w, clock := witnesstest.Witness(t, "w.example"), witnesstest.Authority(t, "clock")
	var token []byte
	replaying := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if token == nil {
			if response, err := http.Post(clock.URL, "", r.Body); err == nil {
				token, _ = io.ReadAll(response.Body)
				response.Body.Close()
			}
		}
		_, _ = w.Write(token)
	})
	first := storetest.New(t)
	record(t, first, "a", "one")
	require.NoError(t, ask(t, first, verify.Timestamp, replaying).Err)

	for _, tt := range []struct {
		kind, address, want string
		trusted             []verify.Attester
	}{
		{verify.Cosignature, strings.Replace(gone.URL, "//", "//me:hunter2@", 1) + "?key=hunter2", "could not be reached", nil},
		{verify.Cosignature, answering(403, "unknown log"), "does not know this store", nil},
		{verify.Cosignature, answering(400, "invalid input"), `400 Bad Request ("invalid input")`, nil},
		{verify.Cosignature, answering(409, "<html>"), "409 Conflict", nil},
		{verify.Cosignature, answering(409, "1\n"), "another", nil},
		{verify.Cosignature, answering(307, ""), "307", nil},
		{verify.Cosignature, answering(503, "\x1b[2J"), `\x1b`, nil},
		{verify.Cosignature, answering(200, "<html>Sign in</html>"), "no Ed25519 or ML-DSA-44 cosignature", nil},
		{verify.Cosignature, answering(200, "— w.example "+strings.Repeat("A", 102)+"==\n"), "with a time", nil},
		{verify.Cosignature, answering(200, strings.Repeat("x", 1<<20)), "limit of 64 KiB", nil},
		{verify.Cosignature, w.URL, "none of the keys", []verify.Attester{witnesstest.Witness(t, "w.example").Attester}},
		{verify.Timestamp, gone.URL, "could not be reached", nil},
		{verify.Timestamp, answering(200, "<html>"), "no RFC 3161 token", nil},
		{verify.Timestamp, answering(422, ""), "422", nil},
		{verify.Timestamp, replaying, "another request", nil},
		{verify.Timestamp, clock.URL, "none of the keys or roots", []verify.Attester{witnesstest.Authority(t, "clock").Attester}},
	} {
		st := storetest.New(t)
		record(t, st, "a", "one", "two")
		answer := ask(t, st, tt.kind, tt.address, tt.trusted...)
		assert.ErrorContains(t, answer.Err, tt.want)
		assert.False(t, answer.Refused, tt.want)
		assert.EqualValues(t, 2, standing(t, st).Behind)
		assert.Contains(t, standing(t, st).String(), tt.want)
		assert.NotContains(t, standing(t, st).String(), "hunter2")

		exported, err := st.Export(io.Discard, "a", ledger.ExportOptions{})
		require.NoError(t, err)
		assert.Empty(t, exported.Attestations, tt.want)
	}
}

func TestAConflictAtTheSameSizeIsARefusal(t *testing.T) {
	st := storetest.New(t)
	record(t, st, "a", "one", "two")
	conflict := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "2", http.StatusConflict) })
	assert.True(t, ask(t, st, verify.Cosignature, conflict).Refused)
}

func TestAnotherProcessThatAsksAtTheSameTimeIsNoRollback(t *testing.T) {
	st, w := storetest.New(t), witnesstest.Witness(t, "w.example")
	record(t, st, "a", "one")
	overtake := sync.OnceFunc(func() {
		record(t, st, "a", "two")
		cosign(t, st, w)
	})
	answer := ask(t, st, verify.Cosignature, before(t, w, func(*http.Request) { overtake() }))
	require.NoError(t, answer.Err)
	assert.EqualValues(t, 2, answer.Attested[0].Checkpoint.Size)
}

func TestAnOutageHoldsUpNoWriteAndIsMadeGood(t *testing.T) {
	st, w := storetest.New(t), witnesstest.Witness(t, "w.example")
	record(t, st, "a", "one")
	asked, resume := make(chan struct{}), make(chan struct{})
	hang := sync.OnceFunc(func() { close(asked) })
	address := before(t, w, func(*http.Request) { hang(); <-resume })
	stop := witness.Follow(st, []witness.Party{party(t, verify.Cosignature, address)}, time.Hour, slog.New(slog.DiscardHandler))
	<-asked
	record(t, st, "a", "two", "three")
	close(resume)
	stop()

	assert.Equal(t, "witness w.example is up to date", strings.Split(standing(t, st).String(), ",")[0])
	_, err := check(t, st, "a", w.Attester)
	require.NoError(t, err)
	record(t, st, "a", "four")
	assert.Contains(t, standing(t, st).String(), "is 1 event behind")
}

func TestAnAuthorityIsAskedOnlyAboutNewEvents(t *testing.T) {
	st := storetest.New(t)
	record(t, st, "a", "one")
	rounds, stamps := make(chan struct{}, 1000), make(chan struct{}, 1000)
	stop := witness.Follow(st, []witness.Party{
		party(t, verify.Cosignature, before(t, witnesstest.Witness(t, "w.example"), func(*http.Request) { rounds <- struct{}{} })),
		party(t, verify.Timestamp, before(t, witnesstest.Authority(t, "clock"), func(*http.Request) { stamps <- struct{}{} })),
	}, time.Millisecond, slog.New(slog.DiscardHandler))
	for range 4 {
		<-rounds
	}
	stop()
	assert.Len(t, stamps, 1)
}

func TestAnAddressMustBeAURL(t *testing.T) {
	for _, address := range []string{"", "witness.example", "localhost:7380", "ftp://me:hunter2@witness.example", "https://", "http://:80"} {
		_, err := witness.NewParty(verify.Cosignature, address, nil)
		require.ErrorContains(t, err, "must be a URL", address)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
