//go:build unix

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver/token"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/hook"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/sink"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/team"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/transcript"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/recorder"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/modeltest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/pipetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// markers matches what is planted. Each says which file of testdata/erase.txtar it is in.
var markers = regexp.MustCompile(`(?i)planted[a-z]+\d+`)

const (
	erasedUser    = "planteduser1"
	erasedSession = "plantedsession1"
	codingSession = "11111111-aaaa-4aaa-8aaa-000000000001"
)

// TestNothingOutlivesAnErasure plants a marker in every field of every channel, erases,
// delivers everything again by every route, and looks for a marker in every file and reply.
func TestNothingOutlivesAnErasure(t *testing.T) {
	for seed, by := range [][]string{nil, {"--session", erasedSession}, {"--user", erasedUser}} {
		t.Run(fmt.Sprint("by ", by), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			storetest.Append(t, w.st, storetest.Conversation("bystander", 2)...)
			w.recordOnce()
			for _, deliver := range w.deliveries() {
				deliver(w.senders[0])
			}
			waiting := w.outbox(w.senders[0])
			w.hooks(waiting, "waiting")
			w.checkPlanted()
			w.exportAll()
			before := w.totals()

			w.erase(by)
			again := w.deliveries()
			for _, sender := range w.senders {
				random.Shuffle(len(again), func(i, j int) { again[i], again[j] = again[j], again[i] })
				for _, deliver := range again {
					deliver(sender)
				}
			}
			assert.Equal(t, before, w.totals(), "what comes again is not counted again")
			w.send(waiting)
			w.run("", "import", w.file("grown", w.input["transcript"]+w.input["queued"]+w.now("later")))
			w.run("", "import", w.file("fork", strings.ReplaceAll(w.input["transcript"], "0001\"", "0002\"")+
				strings.ReplaceAll(w.now("later"), "0001\"", "0002\"")))

			replies := w.replies()
			assert.Empty(t, slices.Compact(markers.FindAllString(replies, -1)), "in replies")
			assert.Empty(t, slices.Compact(markers.FindAllString(string(storetest.Remains(t, w.st.Dir())), -1)), "in files")
			assert.Contains(t, replies, "said afterwards")
			assert.Contains(t, replies, storetest.Secret("bystander"))
			assert.FileExists(t, w.st.ExportPath("bystander"))
			w.run("", "audit")
		})
	}
}

// world is a store with a server, and all that is sent to it.
type world struct {
	*testing.T
	st      *catalog.Store
	url     string
	admin   string
	senders []string // their tokens; "" stands for a program on the store's own machine
	mcp     *pipetest.Server
	input   map[string]string // by its name in the archive
}

func newWorld(t *testing.T) *world {
	st, err := recorder.Open(t.TempDir())
	require.NoError(t, err)
	w := &world{T: t, st: st, input: map[string]string{}}
	archive, err := txtar.ParseFile(filepath.Join("testdata", "erase.txtar"))
	require.NoError(t, err)
	for _, file := range archive.Files {
		text := strings.NewReplacer("USER", erasedUser, "SESSION", erasedSession, "CODING", codingSession).Replace(string(file.Data))
		for n := 1; strings.Contains(text, "§"); n++ {
			text = strings.Replace(text, "§", fmt.Sprintf("planted%s%d", file.Name, n), 1)
		}
		w.input[file.Name] = text
	}
	for _, name := range []string{"ada", "bo"} {
		made, err := token.In(st.Dir()).Add(name, "record")
		require.NoError(t, err)
		w.senders = append(w.senders, made)
	}
	w.senders, w.admin = append(w.senders, ""), "the-admin-token"

	serve := exec.CommandContext(t.Context(), "traceforge-mcp", "serve", "--listen", "127.0.0.1:0", "--home", st.Dir())
	serve.Env = append(os.Environ(), token.Variable+"="+w.admin)
	stdout, err := serve.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, serve.Start())
	t.Cleanup(func() { _ = serve.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	w.url = "http://" + strings.TrimSpace(strings.TrimPrefix(line, "Listening on "))
	w.mcp = pipetest.Start(t, "traceforge-mcp", "--home", st.Dir())
	return w
}

func (w *world) run(stdin string, args ...string) string {
	return string(command(w.T, w.st, stdin, args...))
}

func (w *world) file(name, text string) string {
	path := filepath.Join(w.TempDir(), name+".jsonl")
	writeFile(w.T, path, []byte(text))
	return path
}

// now returns an input whose time is the present.
func (w *world) now(name string) string {
	return strings.ReplaceAll(w.input[name], "NOW", time.Now().UTC().Format(time.RFC3339Nano))
}

func (w *world) request(method, path, bearer, body string) string {
	request, err := http.NewRequestWithContext(w.Context(), method, w.url+path, strings.NewReader(body))
	require.NoError(w, err)
	request.Header = http.Header{"Authorization": {"Bearer " + bearer}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(w, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(w, err)
	require.Equal(w, http.StatusOK, response.StatusCode, "%s: %s", path, reply)
	return string(reply)
}

// outbox returns that of a machine of its own, with a sender's token.
func (w *world) outbox(sender string) *team.Outbox {
	outbox, err := team.NewOutbox(w.TempDir(), w.url)
	require.NoError(w, err)
	require.NoError(w, outbox.SaveToken(sender))
	return outbox
}

func (w *world) send(outbox *team.Outbox) {
	_, err := outbox.Send(w.Context())
	require.NoError(w, err)
}

func (w *world) hooks(to sink.Sink, name string) {
	for line := range strings.Lines(w.input[name]) {
		_, err := hook.Record(to, strings.NewReader(line), "")
		require.NoError(w, err)
	}
}

// deliveries returns each way to send what a sender may still hold after an erasure.
func (w *world) deliveries() []func(sender string) {
	otlp := func(signal string) func(string) {
		return func(sender string) {
			if sender == "" {
				w.run(w.input[signal], "import", "-")
			} else {
				w.request(http.MethodPost, "/v1/"+signal, sender, w.input[signal])
			}
		}
	}
	session := func(sender string) {
		to := sink.Sink(sink.Store{Store: w.st})
		if sender != "" {
			outbox := w.outbox(sender)
			defer w.send(outbox)
			to = outbox
		}
		w.hooks(to, "hooks")
		importer := transcript.NewImporterTo(to, w.TempDir(), "")
		require.NoError(w, importer.File(w.Context(), w.file("session", w.input["transcript"])))
		_, err := importer.Close()
		require.NoError(w, err)
	}
	files := func(string) { w.run("", "import", w.file("log", w.input["chatlog"]), w.file("atif", w.input["atif"])) }
	return []func(string){otlp("traces"), otlp("logs"), session, files, func(string) { w.callTools() }}
}

func (w *world) callTools() {
	var started struct {
		ID string `json:"trace_id"`
	}
	for line := range strings.Lines(w.input["tools"]) {
		tool, arguments, _ := strings.Cut(strings.TrimSpace(line), " ")
		reply, err := w.mcp.Call(tool, strings.ReplaceAll(arguments, "TRACE", started.ID))
		require.NoError(w, err)
		require.NoError(w, json.Unmarshal([]byte(reply), &started))
	}
}

// recordOnce records by the channels that see a program run, which cannot be sent again.
func (w *world) recordOnce() {
	call, result, _ := strings.Cut(w.input["proxy"], "\n")
	w.run(call+"\n", "proxy", "--agent", "desktop", "sh", "-c", `read -r call; printf %s "$0"`, result)

	model := httptest.NewServer(modeltest.Script(func(q modeltest.Question) []chat.Part {
		return modeltest.Call("refund", fmt.Sprintf(`{"plantedanswer1":"plantedanswer%d"}`, len(q.Model)))
	}))
	defer model.Close()
	tool := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		reply.Header().Set("X-Customer", "plantedhttp1")
		fmt.Fprint(reply, "plantedhttp2")
	}))
	defer tool.Close()
	withModel := func(args ...string) {
		cmd := exec.CommandContext(w.Context(), "traceforge-mcp", append([]string{"--home", w.st.Dir()}, args...)...)
		cmd.Env = append(os.Environ(), modeltest.Environment(model.URL)...)
		output, err := cmd.CombinedOutput()
		require.NoError(w, err, "%s", output)
	}
	program := []string{"--", "post", "${OPENAI_BASE_URL}/chat/completions", w.input["gateway"], tool.URL + "/plantedhttp3?q=plantedhttp4", "plantedhttp5"}
	withModel(append([]string{"run", "--agent", "program"}, program...)...)
	withModel("model-diff", "--agent", "program", "--model", "gpt-4o-mini", "--yes")
	withModel(append([]string{"model-diff", "--agent", "program", "--yes", "--unsealed"}, program...)...)
}

// runs returns the ids of the runs that pass a filter, less the comparisons' own.
func (w *world) runs(filter catalog.Filter) (ids []string) {
	filter.All = true
	for run, err := range w.st.Summaries(w.Context(), filter) {
		require.NoError(w, err)
		if !strings.HasPrefix(run.ID, "mdr_") {
			ids = append(ids, run.ID)
		}
	}
	return ids
}

// checkPlanted makes sure that each marker was stored, by every channel.
func (w *world) checkPlanted() {
	var stored bytes.Buffer
	channels := map[event.Channel]bool{}
	for r, err := range w.st.Log(0) {
		require.NoError(w, err)
		fmt.Fprint(&stored, r.Content)
		channels[r.Channel] = true
	}
	for name, text := range w.input {
		if name != "waiting" && name != "queued" {
			assert.Subset(w, markers.FindAllString(stored.String(), -1), markers.FindAllString(text, -1), name)
		}
	}
	assert.Len(w, channels, 8)
}

func (w *world) exportAll() {
	for i, id := range w.runs(catalog.Filter{}) {
		if id != "bystander" {
			w.run("", "review", id, "--verdict", "approved", "--reviewer", "plantedreview1", "--reason", "plantedreview2")
		}
		_, err := w.mcp.Call("export_trace", fmt.Sprintf(`{"trace_id":%q}`, id))
		require.NoError(w, err)
		w.run("", "export", id, "--format", "html", "-o", filepath.Join(w.st.ExportsDir(), fmt.Sprint(i, ".html")))
	}
}

// erase erases by a flag, which must take in each run that names its value. It erases the
// rest by their ids.
func (w *world) erase(by []string) {
	spared := []string{"bystander"}
	if by != nil {
		named := w.runs(catalog.Filter{Text: by[1], Everywhere: true})
		require.GreaterOrEqual(w, len(named), 3)
		spared = append(spared, named...)
		w.run("", append([]string{"erase", "--reason", "request 17", "--yes"}, by...)...)
	}
	for _, id := range w.runs(catalog.Filter{}) {
		if !slices.Contains(spared, id) {
			w.run("", "erase", id, "--reason", "request 17", "--yes")
		}
	}
}

func (w *world) totals() (counts []string) {
	for run, err := range w.st.Summaries(w.Context(), catalog.Filter{}) {
		require.NoError(w, err)
		counts = append(counts, fmt.Sprint(run.ID, run.Spend, run.ModelCalls, run.ToolCalls))
	}
	slices.Sort(counts)
	return counts
}

// replies returns all that the command line, the tools and the viewer say of the store.
func (w *world) replies() string {
	all := []string{w.run("", "list", "--all", "--json"), w.run("", "stats", "--json"), w.request(http.MethodGet, "/", w.admin, "")}
	for run, err := range w.st.Summaries(w.Context(), catalog.Filter{All: true}) {
		require.NoError(w, err)
		all = append(all, w.run("", "show", run.ID, "--json"), w.run("", "export", run.ID))
		for _, format := range []string{"html", "otlp"} {
			all = append(all, w.run("", "export", run.ID, "--format", format))
		}
		reply, err := w.mcp.Call("get_trace", fmt.Sprintf(`{"trace_id":%q}`, run.ID))
		require.NoError(w, err)
		all = append(all, reply)
	}
	return strings.Join(all, "\n")
}

func TestEraseOnAFullDisk(t *testing.T) {
	st := storetest.New(t)
	for _, id := range []string{"first", "second"} {
		storetest.Append(t, st, storetest.Conversation(id, 3)...)
	}
	size, _, err := st.Space()
	require.NoError(t, err)
	require.NoError(t, os.Truncate(storetest.Path(st), size))
	full := func(stdin string, args ...string) (string, error) {
		script := fmt.Sprintf(`ulimit -f %d && exec traceforge-mcp "$@"`, size/512)
		cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-c", script, "sh", "--home", st.Dir()}, args...)...)
		cmd.Stdin = strings.NewReader(stdin)
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	for n := 0; err == nil; n++ {
		require.Less(t, n, 500, "the disk does not fill")
		_, err = full(fmt.Sprintf(`{"session_id":"s%d","hook_event_name":"UserPromptSubmit","prompt":"%s"}`, n, strings.Repeat("x", 600)), "hook")
	}

	for _, id := range []string{"first", "second"} {
		output, err := full("", "erase", id, "--reason", "request 17", "--yes")
		require.NoError(t, err, output)
		assert.False(t, bytes.Contains(storetest.Remains(t, st.Dir()), []byte(storetest.Secret(id))))
	}
	command(t, st, "", "audit")
}

func TestEraseSaysNothingOfWhatItRefuses(t *testing.T) {
	st := storetest.New(t)
	storetest.Append(t, st, storetest.Conversation("a", 1)...)
	refuses := func(cause string, flags ...string) {
		args := append([]string{"--home", st.Dir(), "erase", "--reason", "request 17"}, flags...)
		output, err := exec.CommandContext(t.Context(), "traceforge-mcp", args...).CombinedOutput()
		require.Error(t, err)
		assert.Regexp(t, `\Atraceforge-mcp: error: .*`+cause, string(output))
		assert.FileExists(t, st.ExportPath("a"))
	}
	_, _, err := st.ExportFile("a", ledger.ExportOptions{})
	require.NoError(t, err)
	refuses("no terminal", "a")
	refuses("names no user", "--user", catalog.None, "--yes")
	storetest.Replace(t, st, "payloads", "secret-of", "SECRET-of")
	refuses("tampered", "a", "--yes")
	storetest.Replace(t, st, "payloads", "SECRET-of", "secret-of")
}
