package verify

import (
	"crypto/sha256"
	"encoding"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"agent-evidence.example/mcp.git/verify/internal/canon"
	"agent-evidence.example/mcp.git/verify/internal/stream"
)

// A folder lists every event of its signer's log, since only the whole log can
// show that nothing was left out. Most events need not be shown whole. SHA-256
// reads its input from the front, and an event's canonical form ends with its
// trace and its time. So the hash's state part of the way through, and the rest
// of the text, give the event's hash and prove those members, and hide all that
// comes before them:
//
//	{"hidden":640,"state":"9f86…","end":"…,\"trace_id\":\"t\",\"ts_wall_ns\":\"1\",\"vclock\":\"\"}"}

// The members from which the end of an event may be shown. Neither text can occur
// inside a JSON string, where its quotes would be escaped.
const (
	fromKind  = `,"kind":`
	fromTrace = `,"trace_id":`
)

// An entry is what a folder's listing shows of one event.
type entry struct {
	leaf    tlog.Hash
	traceID string
	time    time.Time
	kind    string // empty if it is hidden

	whole         bool
	agent, sender string
	recorded      time.Time

	err error // why it shows nothing
}

// readEntry reads one element of a listing. Many calls run at once.
func readEntry(item stream.Item) entry {
	value := canon.Value(item.Canonical)
	switch {
	case item.Flaw != nil:
		return entry{err: errors.New(item.Flaw.Problem)}
	case strings.HasPrefix(string(value), `{"end":`):
		return readEnd(value)
	}
	l := readLink(item)
	if !l.isHash || l.claimed != l.computed {
		return entry{err: errors.New("its content does not match its this_hash")}
	}
	e := shownBy(&l, l.computed)
	e.whole, e.agent, e.sender = true, l.agent.Text(), l.attrs.sender.Text()
	e.recorded, _ = nanoseconds(l.attrs.recorded)
	return e
}

// readEnd reads an entry that hides the front of its event.
func readEnd(value canon.Value) entry {
	end := value.Get("end").Text()
	hidden, isNumber := value.Get("hidden").Int()
	state, isHash := parseDigest(value.Get("state").Text())
	if !isNumber || !isHash || hidden < 0 || hidden > maxSealed || hidden%sha256.BlockSize != 0 {
		return entry{err: errors.New("it must have an end, a state and a number of hidden bytes that 64 divides")}
	}
	hash, err := resumeHash(state, hidden, end)
	if err != nil {
		return entry{err: err}
	}
	// If the members from some point on make an object by themselves, they are
	// the event's own, and not those of an object inside it.
	for _, from := range []string{fromKind, fromTrace} {
		at := strings.Index(end, from)
		if at < 0 {
			continue
		}
		members := []byte("{" + end[at+1:])
		if jsontext.Value(members).IsValid() {
			l := readLink(stream.Item{Canonical: members})
			return shownBy(&l, hash)
		}
	}
	return entry{err: errors.New("it does not show its event's trace")}
}

// shownBy returns the entry of an event with the given hash, of which l has some members.
func shownBy(l *link, hash digest) entry {
	e := entry{leaf: tlog.RecordHash(hash[:]), traceID: l.traceID.Text(), kind: l.name.kind.Value()}
	var hasTime bool
	e.time, hasTime = nanoseconds(l.time)
	if !hasTime || l.traceID.Kind() != '"' {
		e.err = errors.New("it does not show its event's trace and time")
	}
	return e
}

// appendEnd appends the entry that shows a sealed event from a member on.
func appendEnd(dst []byte, sealed canon.Value, from string) ([]byte, error) {
	hashed := append(make([]byte, 0, typicalEventSize), '{')
	var shownFrom int
	for name, value := range sealed.Members() {
		if name == strings.Trim(from, `,":`) {
			shownFrom = len(hashed)
		}
		if name != "this_hash" {
			hashed = canon.AppendMember(hashed, name, value)
		}
	}
	hashed = append(hashed, '}')
	hidden := shownFrom - shownFrom%sha256.BlockSize

	hash := sha256.New()
	hash.Write(hashed[:hidden])
	saved, err := hash.(encoding.BinaryMarshaler).MarshalBinary()
	if err != nil {
		return nil, err
	}
	state := saved[len(savedHashPrefix):][:sha256.Size]
	return fmt.Appendf(dst, `{"end":%s,"hidden":%d,"state":"%x"}`, canon.Quote(string(hashed[hidden:])), hidden, state), nil
}

// savedHashPrefix begins the form in which crypto/sha256 saves a hash that is
// under way. The state, a block of pending input and the length so far follow.
const savedHashPrefix = "sha\x03"

// resumeHash finishes a SHA-256 whose first hidden bytes led to state.
func resumeHash(state digest, hidden int64, end string) (digest, error) {
	saved := slices.Concat([]byte(savedHashPrefix), state[:], make([]byte, sha256.BlockSize))
	hash := sha256.New()
	err := hash.(encoding.BinaryUnmarshaler).UnmarshalBinary(binary.BigEndian.AppendUint64(saved, uint64(hidden)))
	if err != nil {
		return digest{}, err
	}
	hash.Write([]byte(end))
	return digest(hash.Sum(nil)), nil
}

// nanoseconds reads a time that is given in nanoseconds since 1970.
func nanoseconds(v canon.Value) (_ time.Time, ok bool) {
	ns, ok := v.Int()
	if !ok {
		return time.Time{}, false
	}
	return time.Unix(0, ns).UTC(), true
}
