package verify

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/mod/sumdb/tlog"

	"agent-evidence.example/mcp.git/verify/internal/canon"
)

// An Event is one link in a run's hash chain. Its numbers are decimal strings,
// and its hashes lower-case hex, as they are in a bundle.
type Event struct {
	EventID         string
	TenantID        string
	TraceID         string
	AgentID         string
	CallSiteID      string
	CallSiteOrdinal string
	LogicalSeq      string
	VClock          string
	Kind            string
	InputHash       string
	PayloadRef      string // from [SealPayload], or empty if there is no payload
	TSWallNS        string // when it occurred, in nanoseconds since 1970
	Attrs           map[string]string
	PrevHash        string // the ThisHash of the event before, or empty at the start
	ThisHash        string // set by [Event.Seal]
}

// typicalEventSize is a buffer size that few events outgrow.
const typicalEventSize = 1024

type eventField struct {
	name  string
	value *string // nil for attrs
}

// fields lists the event's members in canonical order.
func (e *Event) fields() [15]eventField {
	return [...]eventField{
		{"agent_id", &e.AgentID},
		{"attrs", nil},
		{"call_site_id", &e.CallSiteID},
		{"call_site_ordinal", &e.CallSiteOrdinal},
		{"event_id", &e.EventID},
		{"input_hash", &e.InputHash},
		{"kind", &e.Kind},
		{"logical_seq", &e.LogicalSeq},
		{"payload_ref", &e.PayloadRef},
		{"prev_hash", &e.PrevHash},
		{"tenant_id", &e.TenantID},
		{"this_hash", &e.ThisHash},
		{"trace_id", &e.TraceID},
		{"ts_wall_ns", &e.TSWallNS},
		{"vclock", &e.VClock},
	}
}

// Seal sets ThisHash from the other fields, and returns the event's canonical
// bytes, this_hash included. It refuses text that is not valid UTF-8.
func (e *Event) Seal() ([]byte, error) {
	sealed := append(make([]byte, 0, typicalEventSize), '{')
	hashAt := 0
	for _, field := range e.fields() {
		switch field.value {
		case &e.ThisHash:
			hashAt = len(sealed)
		case nil:
			sealed = appendAttrs(canon.AppendMember(sealed, field.name, ""), e.Attrs)
		default:
			sealed = canon.AppendString(canon.AppendMember(sealed, field.name, ""), *field.value)
		}
	}
	sealed = append(sealed, '}')
	if !utf8.Valid(sealed) {
		return nil, errors.New("seal event: a field is not valid UTF-8")
	}
	hash := digest(sha256.Sum256(sealed)).String()
	sealed = slices.Insert(sealed, hashAt, []byte(`,"this_hash":"`+hash+`"`)...)
	if len(sealed) > maxSealed {
		return nil, fmt.Errorf("seal event: %w", errTooLarge)
	}
	e.ThisHash = hash
	return sealed, nil
}

func appendAttrs(dst []byte, attrs map[string]string) []byte {
	names := make([]string, 0, 32) // a constant size stays on the stack
	for name := range attrs {
		names = append(names, name)
	}
	slices.Sort(names)
	dst = append(dst, '{')
	for _, name := range names {
		dst = canon.AppendString(canon.AppendMember(dst, name, ""), attrs[name])
	}
	return append(dst, '}')
}

// OpenEvent is the inverse of [Event.Seal]. The Event shares no memory with
// sealed.
//
// Unless sealed is exactly what Seal returns for some event, the error is a
// [*TamperError]. The Event then holds whatever could be read, which serves to
// name it and must not be trusted.
func OpenEvent(sealed []byte) (Event, error) {
	e := parseEvent(canon.Value(sealed))
	again := e
	resealed, err := again.Seal()
	switch {
	case err == nil && again.ThisHash != e.ThisHash:
		return e, &TamperError{Faults: []string{"the event's content does not match its this_hash"}}
	case err != nil || !bytes.Equal(resealed, sealed):
		return e, &TamperError{Faults: []string{"the event's bytes are not as they were sealed"}}
	}
	return e, nil
}

// parseEvent reads the members that an [Event] has, and passes over any other.
func parseEvent(text canon.Value) (e Event) {
	fields := e.fields()
	for name, value := range text.Members() {
		i := slices.IndexFunc(fields[:], func(f eventField) bool { return f.name == name })
		switch {
		case i < 0:
		case fields[i].value != nil:
			*fields[i].value = value.Text()
		default:
			e.Attrs = make(map[string]string)
			for name, value := range value.Members() {
				e.Attrs[name] = value.Text()
			}
		}
	}
	return e
}

// SealPayload returns the canonical form of a JSON text, and the hash by which
// an event refers to it. It refuses JSON that has no canonical form: a name
// given twice, half a surrogate pair, or a number such as 1e400.
func SealPayload(jsonText []byte) (canonical []byte, ref string, err error) {
	if len(jsonText) <= maxSealed {
		canonical, err = canon.Format(jsonText)
	}
	if len(jsonText) > maxSealed || len(canonical) > maxSealed {
		err = errTooLarge
	}
	if err != nil {
		return nil, "", fmt.Errorf("seal payload: %w", err)
	}
	return canonical, PayloadRef(canonical), nil
}

// PayloadRef returns the hash of a payload that is in canonical form already.
func PayloadRef(canonical []byte) string {
	return digest(sha256.Sum256(canonical)).String()
}

// LeafHash returns the leaf that stands for an event, both in a bundle's
// Merkle tree and in a log: the RFC 6962 leaf hash of its hash's 32 bytes.
func LeafHash(thisHash string) (tlog.Hash, error) {
	hash, ok := parseDigest(thisHash)
	if !ok {
		return tlog.Hash{}, fmt.Errorf("event hash %s is not 64 lower-case hex digits", quote(thisHash))
	}
	return tlog.RecordHash(hash[:]), nil
}

// A digest is a SHA-256 hash, which bundles write in lower-case hex.
type digest [sha256.Size]byte

func (d digest) String() string { return hex.EncodeToString(d[:]) }

// short returns enough of the hash to search a bundle for it.
func (d digest) short() string { return d.String()[:12] + "…" }

func parseDigest(s string) (d digest, ok bool) {
	if len(s) != 2*len(d) {
		return d, false
	}
	var seen byte
	for i := range d {
		high, low := lowerHex[s[2*i]], lowerHex[s[2*i+1]]
		d[i], seen = high<<4|low, seen|high|low
	}
	return d, seen < 16
}

// lowerHex gives each lower-case hex digit's value, and 255 for any other byte.
var lowerHex = func() (values [256]byte) {
	for c := range values {
		values[c] = byte(strings.IndexByte("0123456789abcdef", byte(c)))
	}
	return values
}()
