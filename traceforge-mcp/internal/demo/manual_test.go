//go:build unix

package main

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/modeltest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/witnesstest"
)

var (
	shellBlock = regexp.MustCompile("(?s)```(sh|console)\n(.*?)```")
	// ours matches the lines that this test runs. Those that build, install or release are
	// run by CI and by the tests in .release, and traceforge-migrate has its own.
	ours      = regexp.MustCompile(`^(traceforge-mcp|evidence-verify|export (OTEL|TRACEFORGE)\w+=)`)
	asksFirst = regexp.MustCompile(`^traceforge-mcp (model-diff|erase|prune|test .*--update)`)
	listen    = regexp.MustCompile(` --listen \S+`)
	traceID   = regexp.MustCompile(`as trace ([\w-]+)`)
)

// commandsOf returns the lines of a page that call our programs.
func commandsOf(page string) (commands []string) {
	for _, block := range shellBlock.FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(strings.ReplaceAll(block[2], "\\\n", "")) {
			line, prompted := strings.CutPrefix(strings.TrimSpace(line), "$ ")
			if ours.MatchString(line) && (prompted || block[1] == "sh") {
				line, _, _ = strings.Cut(line, " #")
				commands = append(commands, strings.TrimRight(line, " &"))
			}
		}
	}
	return commands
}

// A reader follows one page of the manual in a folder and a HOME of their own, where they
// have what the page takes for granted.
type reader struct {
	t   *testing.T
	dir string
	env []string
	// exports holds the page's own settings so far.
	exports string
	// standIns gives, for each name that a page makes up, a real one.
	standIns map[string]string
}

func (r *reader) command(line string) *exec.Cmd {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(r.standIns))) { // the longer of two first
		line = regexp.MustCompile(`\b`+regexp.QuoteMeta(name)+`(\b|$)`).ReplaceAllLiteralString(line, r.standIns[name])
	}
	if strings.HasPrefix(line, "export ") {
		r.exports += line + "\n"
		line = "true"
	}
	cmd := exec.CommandContext(r.t.Context(), "sh", "-c", r.exports+"exec "+line)
	cmd.Dir, cmd.Env = r.dir, r.env
	return cmd
}

func (r *reader) run(line string) {
	r.t.Helper()
	printed, err := r.command(line).CombinedOutput()
	require.NoError(r.t, err, "%s\n%s", line, printed)
	if found := traceID.FindSubmatch(printed); found != nil {
		r.standIns["TRACE"] = string(found[1])
	}
}

// start runs serve on a free port until the test ends, and returns its address.
func (r *reader) start(line string) string {
	r.t.Helper()
	cmd := r.command(listen.ReplaceAllString(line, "") + " --listen 127.0.0.1:0")
	out, err := cmd.StdoutPipe()
	require.NoError(r.t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(r.t, cmd.Start())
	r.t.Cleanup(func() { _ = cmd.Wait() })
	var printed []string
	for lines := bufio.NewScanner(out); lines.Scan(); {
		printed = append(printed, lines.Text())
		if address := regexp.MustCompile(`https?://127\.0\.0\.1:\d+`).FindString(lines.Text()); address != "" {
			return address
		}
	}
	require.Fail(r.t, "it ended", "%s\n%q", line, printed)
	return ""
}

func (r *reader) write(name, content string) {
	path := filepath.Join(r.dir, name)
	require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(r.t, os.WriteFile(path, []byte(content), 0o600))
}

const transcript = `{"type":"user","sessionId":"s-1","uuid":"u-1","cwd":"/work/shop","timestamp":"2026-11-02T09:00:00Z",` +
	`"message":{"role":"user","content":"Fix the build."}}` + "\n"

const spans = `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"0af7651916cd43dd8448eb211c80319c","spanId":"b7ad6b7169203331",` +
	`"name":"chat","startTimeUnixNano":"1700000000000000000","endTimeUnixNano":"1700000003000000000","attributes":[` +
	`{"key":"user.id","value":{"stringValue":"ann"}}]}]}]}]}`

func newReader(t *testing.T, needs string) *reader {
	r := &reader{t: t, dir: t.TempDir()}
	require.NoError(t, setStage(r.dir))
	require.NoError(t, os.CopyFS(r.dir, os.DirFS(filepath.Join(sharedtest.Checkout(t), "evidence-samples"))))
	provider, payments := httptest.NewServer(modeltest.Script(model)), httptest.NewServer(new(shop))
	t.Cleanup(provider.Close)
	t.Cleanup(payments.Close)
	witness, authority := witnesstest.Witness(t, "witness.example"), witnesstest.Authority(t, "tsa.example")
	r.env = slices.Concat(
		[]string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.dir, "USER=ann", "GORACE=" + os.Getenv("GORACE")},
		modeltest.Environment(provider.URL), shopEnvironment(payments.URL))
	r.standIns = map[string]string{
		"python agent.py": "./agent", "SESSION_ID": "s-1", "USER_ID": "ann",
		"Ann Lee": "arrived", "2026-11-01": "2026-02-01", "2026-11-30": "2026-02-28", // a month that the test's witness saw end
		"https://witness.example": witness.URL, "https://tsa.example": authority.URL,
	}

	r.write("witness-key.txt", witness.Key)
	r.write("old.txt", oldPrompt+"\n")
	r.write("new.txt", betterPrompt+"\n")
	r.write(".claude/projects/shop/s-1.jsonl", transcript)
	r.write("spans.json", spans)
	r.writeCertificate()
	r.run("traceforge-mcp import spans.json .claude/projects")
	r.run("traceforge-mcp run --agent refunds -- ./agent")
	for _, name := range []string{"TRACE_ID", "ID", "3f2a", "91c7", "469d", "00cd"} {
		r.standIns[name] = r.standIns["TRACE"]
	}
	for file, line := range map[string]string{
		"key.txt":     "traceforge-mcp key > key.txt",
		"bundle.json": "traceforge-mcp export TRACE -o bundle.json",
		"backup.db":   "traceforge-mcp backup backup.db",
	} {
		if strings.Contains(needs, file) {
			r.run(line)
		}
	}
	if strings.Contains(needs, "traces.example") {
		r.standIns["https://traces.example:4318"] = r.start("traceforge-mcp serve --home team")
		token, err := os.ReadFile(filepath.Join(r.dir, "team", "token"))
		require.NoError(t, err)
		r.standIns["TRACEFORGE_TOKEN=..."] = "TRACEFORGE_TOKEN=" + strings.TrimSpace(string(token))
		r.env = append(r.env, "BACKEND_TOKEN="+strings.TrimSpace(string(token)))
	}
	return r
}

// writeCertificate writes the certificate that httptest's servers have, and its key.
func (r *reader) writeCertificate() {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	pair := server.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	require.NoError(r.t, err)
	r.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})))
	r.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

// TestTheManualsCommandsRun types the commands of each page, in their order.
func TestTheManualsCommandsRun(t *testing.T) {
	programs(t)
	root := sharedtest.Checkout(t)
	pages, err := filepath.Glob(filepath.Join(root, "docs", "*", "*.md"))
	require.NoError(t, err)
	for _, path := range append(pages, filepath.Join(root, "README.md")) {
		page, err := os.ReadFile(path)
		require.NoError(t, err)
		commands := commandsOf(string(page))
		if commands == nil {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			r := newReader(t, strings.Join(commands, "\n"))
			for _, line := range commands {
				switch {
				case strings.HasPrefix(line, "traceforge-mcp serve"):
					r.start(line)
				case asksFirst.MatchString(line) && !strings.Contains(line, "--yes"):
					r.run(line + " --yes") // as the reader would answer
				default:
					r.run(strings.TrimSuffix(line, " --follow"))
				}
			}
		})
	}
}
