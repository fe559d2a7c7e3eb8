package wire

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Signal is one of OTLP's kinds of request, as its path names it.
type Signal string

// The signals. Metrics are recognised, and never read.
const (
	Traces  Signal = "traces"
	Logs    Signal = "logs"
	Metrics Signal = "metrics"
)

// Path returns where OTLP over HTTP sends the signal.
func (s Signal) Path() string { return "/v1/" + string(s) }

// Record is what a request is a list of: a [*Span] or a [*Log].
type Record interface {
	// Metadata returns the record as one JSON object, less its ids and times.
	Metadata() (string, error)
	// Size returns about how much memory the record takes, with its source.
	Size() int
}

// Log is a log record as it was sent. Its ids are unchecked: see [ParseID].
type Log struct {
	TraceID           string     `json:"traceId"`
	SpanID            string     `json:"spanId"`
	EventName         string     `json:"eventName"`
	Time              Uint64     `json:"timeUnixNano"`
	Observed          Uint64     `json:"observedTimeUnixNano"`
	Severity          Severity   `json:"severityNumber"`
	SeverityText      string     `json:"severityText"`
	Body              Body       `json:"body"`
	Attributes        Attributes `json:"attributes"`
	Flags             Uint32     `json:"flags"`
	DroppedAttributes Uint32     `json:"droppedAttributesCount"`
	Source            `json:"-"`
	// Position is the record's place in the list that it came in, from 0.
	Position int `json:"-"`
}

// Name returns the name of the event that l reports, or "". The attribute
// event.name comes before the field, which some libraries fill with a place in
// their source code.
func (l *Log) Name() string { return cmp.Or(l.Attributes.Get("event.name"), l.EventName) }

// Metadata returns l as one JSON object, in which each list of attributes is a
// plain object. Its member "log" is true, which tells it from a span's.
func (l *Log) Metadata() (string, error) {
	stored := struct {
		Log        bool           `json:"log"`
		Body       jsontext.Value `json:"body,omitempty"`
		Severity   string         `json:"severity,omitempty"`
		Attributes Attributes     `json:"attributes,omitzero"`
		Source
		EventName         string   `json:"eventName,omitempty"`
		SeverityNumber    Severity `json:"severityNumber,omitzero"`
		Observed          Uint64   `json:"observedTimeUnixNano,omitzero"`
		Flags             Uint32   `json:"flags,omitzero"`
		DroppedAttributes Uint32   `json:"droppedAttributesCount,omitzero"`
	}{
		true, jsontext.Value(l.Body), cmp.Or(l.SeverityText, l.Severity.name()), l.Attributes, l.Source,
		l.EventName, l.Severity, l.Observed, l.Flags, l.DroppedAttributes,
	}
	encoded, err := json.Marshal(&stored, lenient())
	return string(encoded), err
}

// Body is the body of a log record, as plain JSON. It is empty if there is none.
type Body []byte

// UnmarshalJSONFrom reads a value in OTLP's typed form.
func (b *Body) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var v anyValue
	err := json.UnmarshalDecode(dec, &v)
	*b = bodyOf(v.appendPlain(nil))
	return err
}

func bodyOf(plain []byte) Body {
	if string(plain) == "null" {
		return nil
	}
	return plain
}

// Severity is how grave a log record is, from 1 to 24, or 0 if it does not say.
type Severity uint32

var severities = []string{
	"UNSPECIFIED", "TRACE", "TRACE2", "TRACE3", "TRACE4",
	"DEBUG", "DEBUG2", "DEBUG3", "DEBUG4", "INFO", "INFO2", "INFO3", "INFO4",
	"WARN", "WARN2", "WARN3", "WARN4", "ERROR", "ERROR2", "ERROR3", "ERROR4", "FATAL", "FATAL2", "FATAL3", "FATAL4",
}

// UnmarshalJSONFrom reads a number or a name.
func (s *Severity) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return readUint(dec, s, "SEVERITY_NUMBER_", severities...)
}

func (s Severity) name() string {
	if s == 0 || int64(s) >= int64(len(severities)) {
		return ""
	}
	return severities[s]
}
