package team

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/redact"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/sink"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// The endings of the files in an outbox, each of which is a request's body.
const (
	waiting = ".jsonl"
	refused = ".refused"
)

// Outbox is the sink that is a folder of events on their way to one server. Any
// number of processes may use it at once.
type Outbox struct {
	server *url.URL
	dir    string
	redact ledger.Filter
}

// NewOutbox returns the outbox, inside the folder home, for the server at a base
// URL. It touches no file.
func NewOutbox(home, base string) (*Outbox, error) {
	server, err := url.Parse(strings.TrimRight(strings.TrimSpace(base), "/"))
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" || server.User != nil {
		// The message does not repeat it, since it may hold a password.
		return nil, errors.New("the server's address must be a URL such as https://traces.example:4318, with no password in it")
	}
	name := sha256.Sum256([]byte(server.String()))
	return &Outbox{server, filepath.Join(home, "outbox", hex.EncodeToString(name[:8])), redact.Filter(home)}, nil
}

// Server returns the server's base URL.
func (o *Outbox) Server() string { return o.server.String() }

// Mark implements [sink.Sink].
func (o *Outbox) Mark() string { return "sent" }

// Reached implements [sink.Sink]. What was put waits here or has reached the server.
func (o *Outbox) Reached(string) (bool, error) { return true, nil }

// Put implements [sink.Sink]. It sends nothing: [Outbox.Send] does.
func (o *Outbox) Put(drafts []event.Draft) func() (sink.DraftCounts, error) {
	var counts sink.DraftCounts
	write := func(w io.Writer) error {
		for i := range drafts {
			m, err := o.message(&drafts[i])
			if errors.Is(err, event.ErrInvalid) {
				counts.Add(sink.DraftCounts{Refused: 1, Cause: err})
				continue
			} else if err != nil {
				return err
			}
			line, err := json.Marshal(m)
			if err != nil {
				return err
			}
			if _, err := w.Write(append(line, '\n')); err != nil {
				return err
			}
			counts.Added++
		}
		return nil
	}
	err := os.MkdirAll(o.dir, 0o700)
	if err == nil {
		name := fmt.Sprintf("%020d-%.8s%s", time.Now().UnixNano(), rand.Text(), waiting) // in the order of sending
		err = atomicfile.Write(filepath.Join(o.dir, name), write)
	}
	return func() (sink.DraftCounts, error) { return counts, err }
}

func (o *Outbox) message(d *event.Draft) (message, error) {
	if err := d.Normalize(); err != nil {
		return message{}, err
	}
	if err := o.redact(d); err != nil {
		return message{}, err
	}
	nonce := "" // the key itself stays here, as it is a hash of the secrets too
	if d.Key == "" {
		nonce = rand.Text()
	}
	return message{
		Channel: d.Channel, Session: d.TraceID, Nonce: nonce, Time: d.Time, Agent: d.Agent, Subagent: d.ParentID,
		Object: d.Content.Metadata, Extra: d.Content.Extra, Dir: d.Content.Dir,
		Redactions: uint32(d.Redactions), //nolint:gosec // an event is too small for more
	}, nil
}
