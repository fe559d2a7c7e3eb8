package files

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// conversation is one logged run: a chat log, or a trajectory in ATIF. Each of its
// entries is sealed as it came, and package dialect says what they mean.
type conversation struct {
	// whole is the log, and member is the path in it of its list of messages.
	whole  value
	member string
	// identity has what tells it from another that begins with the same messages.
	// named says that an id of the conversation itself is among that.
	identity string
	named    bool

	entries []entry
	// record is the log less its messages. It is sealed last.
	record entry
}

// entry is a message of a conversation, or the rest of a log's record.
type entry struct {
	dialect.Entry
	raw          string
	isRecord     bool
	isReply      bool
	agent, model string
	start, end   wire.Uint64
	// listed is how many elements of the log's list it and the entries before it are.
	listed int
}

// listed returns how many elements of the log's list its entries so far are.
func (c *conversation) listed() int {
	if len(c.entries) == 0 {
		return 0
	}
	return c.entries[len(c.entries)-1].listed
}

// jsonList returns a list of a word and some values, which may be missing.
func jsonList(word string, values ...value) string {
	items := []string{`"` + word + `"`}
	for _, v := range values {
		items = append(items, cmp.Or(v.Raw, "null"))
	}
	return "[" + strings.Join(items, ",") + "]"
}

// topConversation is the id of the conversation that is no sub-agent's.
const topConversation = "conversation"

// digest stands for a conversation as far as one of its entries.
type digest [wire.TraceIDSize]byte

func (d digest) String() string { return hex.EncodeToString(d[:]) }

// then returns the digest of a conversation that goes on with a JSON value, however
// that is written.
func (d digest) then(raw string) digest {
	canonical := jsontext.Value(raw)
	_ = canonical.Canonicalize(jsontext.CanonicalizeRawInts(false), lenient[0], lenient[1]) // it was read as JSON
	sum := sha256.Sum256(append(d[:], canonical...))
	return digest(sum[:len(d)])
}

// digests returns that of each beginning of c, from the empty one to the whole.
func (c *conversation) digests() []digest {
	all := []digest{digest{}.then(c.identity)}
	for i, e := range c.entries {
		all = append(all, all[i].then(e.raw))
	}
	return all
}

// schedule gives each entry a time that keeps the log's order: its own, or that of the
// one before it in its conversation. A log with no times at all has that of its import.
func (c *conversation) schedule(now time.Time) {
	var first, last wire.Uint64
	for _, e := range c.entries {
		first, last = cmp.Or(first, e.start), max(last, e.start)
	}
	c.record.start, c.record.end = first, last
	c.record.Undated, c.record.Dateless = first == 0, first == 0
	if first == 0 {
		c.record.start = wire.Uint64(now.UnixNano())
	}
	latest := map[string]wire.Uint64{topConversation: c.record.start}
	for i := range c.entries {
		e := &c.entries[i]
		e.Undated, e.Dateless = e.start == 0, first == 0
		if e.isRecord {
			latest[e.In] = max(cmp.Or(e.start, latest[e.Above]), c.record.start)
		}
		e.start = max(e.start, latest[e.In])
		latest[e.In] = e.start
	}
}

// draft returns the event that seals e.
func (e entry) draft(traceID string, key digest) event.Draft {
	member := dialect.MessageMember
	if e.isRecord {
		member = dialect.RecordMember
	}
	head, _ := json.Marshal(e.Entry) // it holds only our own words
	d := event.Draft{
		Event: event.Event{
			TraceID: traceID, Kind: event.Note, Channel: event.Import, Agent: e.agent, Model: e.model,
			Time: time.Unix(0, int64(e.start)), Duration: time.Duration(max(e.end, e.start) - e.start),
		},
		Content: event.Content{Metadata: string(head[:len(head)-1]) + `,"` + member + `":` + e.raw + "}"},
		Key:     key.String(),
	}
	run.Label(&d)
	return d
}
