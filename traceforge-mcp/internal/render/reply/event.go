package reply

import (
	"cmp"
	"fmt"
	"hash/crc32"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
)

// fullEventJSON is a step with all that is known of it.
type fullEventJSON struct {
	eventJSON
	ParentID   string     `json:"parent_span_id,omitzero"`
	Agent      string     `json:"agent_id"`
	RecordedAt string     `json:"recorded_at"`
	Hash       string     `json:"hash"`
	Halves     []halfJSON `json:"halves,omitempty"`
	NextCursor *string    `json:"next_cursor"` // always null: this is all
}

// halfJSON is one of several events that record a step, such as a call's request
// and its result, with what it holds beyond the step.
type halfJSON struct {
	EventID  string         `json:"event_id"`
	Phase    string         `json:"phase,omitzero"`
	Seq      int64          `json:"seq"`
	Channel  string         `json:"channel"`
	LoggedAt string         `json:"logged_at"`
	Hash     string         `json:"hash"`
	Text     string         `json:"text,omitzero"`
	Input    jsontext.Value `json:"input,omitzero"`
	Output   string         `json:"output,omitzero"`
	Metadata jsontext.Value `json:"metadata,omitzero"`
}

// pieceJSON is a piece of the JSON text of a fullEventJSON.
type pieceJSON struct {
	EventID    string      `json:"event_id"`
	Integrity  string      `json:"integrity"`
	Faults     []faultJSON `json:"faults"`
	Offset     int64       `json:"offset"`
	TotalBytes int         `json:"total_bytes"`
	Part       string      `json:"part"`
	NextCursor *string     `json:"next_cursor"`
	Note       string      `json:"note"`
}

const inParts = "The event is too long for one reply. Join each reply's part to get its JSON; pass next_cursor as cursor until it is null."

// Event returns a step of r uncut: whole if that fits, else the piece at cursor.
func Event(r *query.Run, step *query.Entry, cursor string) (Reply, error) {
	full := fullEvent(r, step)
	whole := compact(full)
	if cursor == "" && fits(whole) {
		if spaced := indented(full); fits(spaced) {
			whole = spaced
		}
		return Reply{JSON: whole}, nil
	}

	// The checksum keeps parts from before and after an erasure, or the arrival
	// of a call's result, from being joined.
	scope := fmt.Sprintf("part-%08x", crc32.ChecksumIEEE([]byte(whole)))
	offset, err := readCursor(cursor, scope, int64(len(whole))-1)
	if err != nil {
		return Reply{}, err
	}
	rest := whole[offset:]
	const grain = 256 // bytes
	encoded, _ := fit(min(len(rest), maxJSON)/grain+1, func(grains int) string {
		p := pieceJSON{
			full.EventID, full.Integrity, full.Faults, offset, len(whole), text.Clip(rest, grains*grain), nil, inParts,
		}
		if len(p.Part) < len(rest) {
			p.NextCursor = newCursor(scope, offset+int64(len(p.Part)))
		}
		return indented(p)
	})
	return Reply{JSON: encoded}, nil
}

func fullEvent(r *query.Run, s *query.Entry) fullEventJSON {
	c, first, sealed := unclipped(), s.Events[0], s.Sealed()
	full := fullEventJSON{
		eventJSON: c.event(s, sealed), Agent: cmp.Or(s.Agent, r.Agent), RecordedAt: timestamp(first.Recorded), Hash: first.Hash,
	}
	full.Integrity = cmp.Or(full.Integrity, catalog.Verified)
	if s.SpanID != "" {
		full.ParentID = s.ParentID
	}
	if len(s.Events) == 1 {
		return full
	}
	for _, e := range s.Events {
		full.Halves = append(full.Halves, halfJSON{
			EventID: e.ID, Phase: string(e.Phase), Seq: e.Seq,
			Channel: string(e.Channel), LoggedAt: timestamp(e.Time), Hash: e.Hash,
			Text:     unless(e.Content.Text, s.Text),
			Input:    c.json("", unless(e.Content.Input, s.Input)),
			Output:   unless(e.Content.Output, s.Output),
			Metadata: c.json("", unless(e.Content.Metadata, sealed.Metadata)),
		})
	}
	return full
}

// unless returns s, or nothing if it is shown already.
func unless(s, shown string) string {
	if s == shown {
		return ""
	}
	return s
}
