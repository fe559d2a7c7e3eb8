// Package wire reads and writes the messages of OTLP, the OpenTelemetry
// protocol, in protobuf and in JSON. It gives their attributes no meaning.
package wire

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxMessage is the most bytes in a protobuf message, and in one span of JSON.
const MaxMessage = 64 << 20

// The sizes of ids, in bytes.
const (
	TraceIDSize = 16
	SpanIDSize  = 8
)

// Span is a span as it was sent. Its ids are unchecked: see [ParseID].
type Span struct {
	TraceID  string `json:"traceId"`
	SpanID   string `json:"spanId"`
	ParentID string `json:"parentSpanId,omitempty"`
	Name     string `json:"name"`
	Start    Uint64 `json:"startTimeUnixNano"`
	End      Uint64 `json:"endTimeUnixNano"`
	Details
	Source `json:"-"`
}

// Details is all that a span says besides its ids, name and times.
type Details struct {
	Attributes        Attributes `json:"attributes,omitzero"`
	Kind              Kind       `json:"kind,omitzero"`
	Status            Status     `json:"status,omitzero"`
	Events            []Event    `json:"events,omitempty"`
	Links             []Link     `json:"links,omitempty"`
	TraceState        string     `json:"traceState,omitempty"`
	Flags             Uint32     `json:"flags,omitzero"`
	DroppedAttributes Uint32     `json:"droppedAttributesCount,omitzero"`
	DroppedEvents     Uint32     `json:"droppedEventsCount,omitzero"`
	DroppedLinks      Uint32     `json:"droppedLinksCount,omitzero"`
}

// Source says what produced a span. Spans that came together share its slices.
type Source struct {
	Resource Attributes `json:"resource,omitzero"`
	Scope    Scope      `json:"scope,omitzero"`
}

// Scope names the library that made a span.
type Scope struct {
	Name       string     `json:"name,omitempty"`
	Version    string     `json:"version,omitempty"`
	Attributes Attributes `json:"attributes,omitzero"`
}

// Status says how a span went.
type Status struct {
	Code    StatusCode `json:"code,omitzero"`
	Message string     `json:"message,omitempty"`
}

// Event is something that happened during a span.
type Event struct {
	Name       string     `json:"name"`
	Time       Uint64     `json:"timeUnixNano"`
	Attributes Attributes `json:"attributes,omitzero"`
}

// Link points to another span.
type Link struct {
	TraceID    string     `json:"traceId"`
	SpanID     string     `json:"spanId"`
	TraceState string     `json:"traceState,omitempty"`
	Attributes Attributes `json:"attributes,omitzero"`
}

// metadata is the stored form of a span's details and source.
type metadata struct {
	Details
	Source
}

// lenient keeps what a strict reader would refuse: it may be evidence.
func lenient(more ...json.Options) json.Options {
	return json.JoinOptions(append(more, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))...)
}

// Metadata returns the span's details and source as one JSON object, in which
// each list of attributes is a plain object.
func (s *Span) Metadata() (string, error) {
	// The attributes are most of a span, and the encoder would check them again.
	others := metadata{s.Details, s.Source}
	others.Attributes = nil
	rest, err := json.Marshal(&others, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil || len(s.Attributes) == 0 {
		return string(rest), err
	}
	for _, a := range s.Attributes {
		if a.JSON &&
			!jsontext.Value(a.Value).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) {
			return "", errors.New("an attribute's value is not valid JSON")
		}
	}
	room := scratch.Get().(*[]byte)
	object := s.Attributes.AppendObject(append((*room)[:0], `{"attributes":`...))
	if len(rest) > len("{}") {
		object = append(object, ',')
	}
	object = append(object, rest[1:]...)
	if cap(object) <= maxScratch {
		*room = object
	}
	defer scratch.Put(room)
	return string(object), nil
}

// scratch holds buffers of up to maxScratch bytes.
var scratch = sync.Pool{New: func() any { return new([]byte) }}

const maxScratch = 1 << 20

// SetMetadata is the inverse of [Span.Metadata]. On an error s is unchanged.
func (s *Span) SetMetadata(object string) error {
	var m metadata
	if err := json.Unmarshal([]byte(object), &m, lenient(json.RejectUnknownMembers(true))); err != nil {
		return err
	}
	s.Details, s.Source = m.Details, m.Source
	return nil
}

// ParseID returns an id of size bytes in lower-case hex, or "" if it is empty
// or all zeros. Besides hex it takes base64, which generic protobuf tools write.
func ParseID(id string, size int) (string, error) {
	var raw []byte
	var err error
	switch {
	case id == "":
		return "", nil
	case len(id) == hex.EncodedLen(size):
		raw, err = hex.DecodeString(id)
	case len(id) == base64.StdEncoding.EncodedLen(size):
		raw, err = base64.StdEncoding.DecodeString(id)
	}
	if err != nil || len(raw) != size {
		return "", fmt.Errorf("%.70q is not %d bytes in hex or base64", id, size)
	}
	if slices.Max(raw) == 0 {
		return "", nil
	}
	return hex.EncodeToString(raw), nil
}

// Uint64 is a 64-bit number. As a time, it counts nanoseconds since 1970.
type Uint64 uint64

// MarshalJSONTo writes a string, which no reader rounds.
func (n Uint64) MarshalJSONTo(enc *jsontext.Encoder) error {
	return enc.WriteToken(jsontext.String(strconv.FormatUint(uint64(n), 10)))
}

// UnmarshalJSONFrom reads a string or a number, to its last digit.
func (n *Uint64) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readUint(dec, n, "") }

// Uint32 is a 32-bit number.
type Uint32 uint32

// UnmarshalJSONFrom reads a string or a number.
func (c *Uint32) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readUint(dec, c, "") }

// Kind is a span's part in a remote call.
type Kind uint32

// The kinds that the recorder gives to spans of its own, and the highest that
// OTLP defines.
const (
	KindInternal Kind = 1
	KindClient   Kind = 3
	LastKind     Kind = 5
)

// UnmarshalJSONFrom reads a number or a name.
func (k *Kind) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return readUint(dec, k, "SPAN_KIND_", "UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER")
}

// StatusCode is unset (zero), ok or error.
type StatusCode uint32

// StatusError is the code of a span that failed.
const StatusError StatusCode = 2

// UnmarshalJSONFrom reads a number or a name.
func (c *StatusCode) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return readUint(dec, c, "STATUS_CODE_", "UNSET", "OK", "ERROR")
}

// readUint reads a whole number, quoted or bare, or the name of an enum's value.
func readUint[T ~uint32 | ~uint64](dec *jsontext.Decoder, n *T, prefix string, names ...string) error {
	token, err := dec.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return err
	}
	digits := strings.TrimSuffix(token.String(), ".0")
	if parsed, err := strconv.ParseUint(digits, 10, 64); err == nil && uint64(T(parsed)) == parsed {
		*n = T(parsed)
		return nil
	}
	if i := slices.Index(names, strings.TrimPrefix(strings.ToUpper(digits), prefix)); i >= 0 {
		*n = T(i)
		return nil
	}
	if len(names) > 0 {
		return fmt.Errorf("%.40q is neither a number nor a name such as %s%s", digits, prefix, names[1])
	}
	return fmt.Errorf("%.40q is not a whole number in range", digits)
}
