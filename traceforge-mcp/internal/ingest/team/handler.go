package team

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/sink"
)

// One request has so many drafts in memory at most.
const (
	eventsAtOnce = 1024
	bytesAtOnce  = 2 << 20
)

// Handler records what an [Outbox] sends, with the request's caller as sender.
// It opens no file that an event names. The server around it checks the token
// and bounds the size of the body.
func Handler(st *catalog.Store) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var total sink.DraftCounts
		in := jsontext.NewDecoder(r.Body, rawjson.Lenient)
		for {
			drafts, err := readDrafts(in, caller.Of(r.Context()).Name)
			if err != nil {
				http.Error(w, err.Error(), http.StatusUnprocessableEntity)
				return
			}
			if len(drafts) == 0 {
				break
			}
			counts, err := sink.Store{Store: st}.Put(drafts)()
			if err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
			total.Add(counts)
		}
		answer := receipt{Added: total.Added, Known: total.Known, Refused: total.Refused}
		if total.Cause != nil {
			answer.Cause = total.Cause.Error()
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, answer) // a sender that misses this sends again
	})
}

func readDrafts(in *jsontext.Decoder, sender string) (drafts []event.Draft, err error) {
	for size := 0; len(drafts) < eventsAtOnce && size < bytesAtOnce; {
		var m message
		switch err := json.UnmarshalDecode(in, &m); {
		case errors.Is(err, io.EOF):
			return drafts, nil
		case err != nil:
			return nil, fmt.Errorf("read an event: %w", err)
		case m.Channel != event.Hook && m.Channel != event.Transcript:
			return nil, fmt.Errorf("the channel must be hook or transcript, not %.40q", m.Channel)
		case m.Session == "":
			return nil, errors.New("an event must have a session")
		}
		if _, err := rawjson.Split([]byte(m.Object)); err != nil {
			return nil, fmt.Errorf("read an event's object: %w", err)
		}
		d := sink.Raw(m.Channel, m.Session, m.Object)
		d.Key, d.Time, d.Agent, d.ParentID, d.Sender = sink.Key(&d)+m.Nonce, m.Time, m.Agent, m.Subagent, sender
		d.Content.Extra, d.Content.Dir, d.Redactions = m.Extra, m.Dir, int64(m.Redactions)
		drafts, size = append(drafts, d), size+d.Content.Size()
	}
	return drafts, nil
}
