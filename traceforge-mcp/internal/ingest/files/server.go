package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/otlp"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/team"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/transcript"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// Path is where a team's server takes a file: a POST of its content, decompressed.
const Path = "/v1/import"

// MaxUpload is the most bytes in such a file. A server's budget of memory may allow less.
const MaxUpload = 32 << 20

var errTooLargeToSend = fmt.Errorf(
	"it is over the limit of %d MiB for a team's server; split it, or import it on the server's machine", MaxUpload>>20)

// receipt is the server's answer, once all that it counts is on disk.
type receipt struct {
	Stored, Duplicates, Rejected, Logs, Stray int64
	Conversations                             int
	FirstTrace                                string
	// Reason says why a span was rejected, and Error why the file was not read whole.
	Reason, Error string
}

// Send is [Import] into a team's server. Transcripts go as a hook's do: less their secrets,
// through the outbox in the folder home, which the caller must then send. Any other file of
// a known format is sent whole.
func Send(ctx context.Context, server *team.Outbox, home, path string, progress ledger.Progress) Result {
	transcripts := transcript.NewImporterTo(server, home, server.Server())
	return (&importer{ctx: ctx, server: server, home: home, transcripts: transcripts, progress: progress}).run(path)
}

func (im *importer) upload(content io.Reader, isTelemetry bool) error {
	body, err := io.ReadAll(io.LimitReader(content, MaxUpload+1))
	if err != nil {
		return err
	}
	if !isTelemetry {
		err = recognise(body)
	}
	switch {
	case len(body) > MaxUpload && !errors.Is(err, errUnknown) && !errors.Is(err, errNotJSON):
		return errTooLargeToSend
	case err != nil:
		return err
	}

	response, err := im.server.Post(im.ctx, Path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var r receipt
	if err := json.UnmarshalRead(io.LimitReader(response.Body, 1<<20), &r, rawjson.Lenient); err != nil {
		return fmt.Errorf("the answer of %s is not a receipt: %w", im.server.Server(), err)
	}
	im.Conversations += r.Conversations
	if r.Error != "" {
		err = errors.New(r.Error)
	}
	return im.count(otlp.Imported{FirstTrace: r.FirstTrace, RecordCounts: otlp.RecordCounts{
		Stored: r.Stored, Duplicates: r.Duplicates, Rejected: r.Rejected,
		Logs: r.Logs, Stray: r.Stray, Reason: errors.New(r.Reason),
	}}, err)
}

// recognise returns an error unless there is a run in content, so that a folder's other
// files never leave the machine.
func recognise(content []byte) error {
	counted := &logs{moved: func() error { return nil }}
	for _, err := range translate(bufio.NewReaderSize(bytes.NewReader(content), longHead), anyRoom, counted) {
		if counted.conversations == 0 {
			return err
		}
	}
	if counted.conversations == 0 {
		return errEmpty
	}
	return nil
}

// anyRoom is for content that is in memory already.
func anyRoom(int) error { return nil }

// Handler records a file that [Send] sends, with the request's caller as sender. The server
// around it checks the token and bounds the size of the body.
func Handler(st *catalog.Store) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		im := &importer{ctx: r.Context(), store: st, sender: caller.Of(r.Context()).Name, progress: func(int64, int64) {}}
		spans, err := im.receive(r.Body)
		answer := receipt{
			Stored: spans.Stored, Duplicates: spans.Duplicates,
			Rejected: spans.Rejected, Logs: spans.Logs, Stray: spans.Stray,
			Conversations: im.Conversations, FirstTrace: spans.FirstTrace,
			Reason: messageOf(spans.Reason), Error: messageOf(err),
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, answer, rawjson.Lenient) // a sender that misses this can send again
	})
}

func (im *importer) receive(body io.Reader) (otlp.Imported, error) {
	unpacked, form, err := otlp.Unpack(body)
	if err != nil {
		return otlp.Imported{}, err
	}
	if form.Compressed { // its size would then say nothing of the memory that it takes
		return otlp.Imported{}, errors.New("a server takes a file only decompressed")
	}
	content := bufio.NewReaderSize(unpacked, longHead)
	head, _ := content.Peek(shortHead) // the next read meets any error again
	if form.Binary || isOTLP(parseHead(head)) {
		return otlp.ImportAs(im.store, im.sender, content, im.progress)
	}
	return im.translate(bytes.NewReader(nil), content, anyRoom)
}

func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
