package wire

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/quoted"
)

// The numbers of fields in this file are those of opentelemetry-proto.

// maxDepth is how deeply an attribute's arrays and lists may nest.
const maxDepth = 1000

// deprecatedList is the tag under which early senders put a ScopeSpans.
const deprecatedList = 1000<<3 | delimited

// FromProtobuf yields the records of a request, decoding one at a time.
func FromProtobuf(signal Signal, request []byte) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		var err error
		for list, source := range lists(fieldsOf(request, &err)) {
			for position := 0; signal != Metrics && list.seek(2<<3|delimited); position++ {
				var r Record
				if signal == Logs {
					r = logOf(list.inner(), source, position)
				} else {
					r = spanOf(list.inner(), source)
				}
				if err == nil && !yield(r, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(nil, fmt.Errorf("not OTLP %s in protobuf: %w", signal, err))
		}
	}
}

// SignalOf tells from its first record which signal a saved request is of,
// since nothing else in it says.
func SignalOf(request []byte) Signal {
	for list := range lists(fieldsOf(request, new(error))) {
		if !list.seek(2<<3 | delimited) {
			continue
		}
		record := list.inner()
		switch first := record.first(1<<3 | delimited); {
		case record.first(7<<3|fixed64).tag != 0: // a span's start
			return Traces
		case first.tag == 0: // neither a span's trace id nor a metric's name
			return Logs
		case len(first.content) == TraceIDSize && len(record.first(2<<3|delimited).content) == SpanIDSize:
			return Traces
		}
		return Metrics
	}
	return Traces
}

// lists yields each ScopeSpans of a request, or its like in another signal.
func lists(request fields) iter.Seq2[fields, Source] {
	return func(yield func(fields, Source) bool) {
		for request.seek(1<<3 | delimited) {
			group := request.inner()
			var resource Attributes
			for f := fieldsOf(group.first(1<<3|delimited).content, group.err); f.seek(1<<3 | delimited); {
				resource = append(resource, attributeOf(f.inner()))
			}
			for group.next() {
				if group.tag != 2<<3|delimited && group.tag != deprecatedList {
					continue
				}
				list := group.inner()
				if scope := list.first(1<<3 | delimited); !yield(list, Source{resource, scopeOf(scope.inner())}) {
					return
				}
			}
		}
	}
}

func scopeOf(f fields) (s Scope) {
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			s.Name = f.text()
		case 2<<3 | delimited:
			s.Version = f.text()
		case 3<<3 | delimited:
			s.Attributes = append(s.Attributes, attributeOf(f.inner()))
		}
	}
	return s
}

func spanOf(f fields, source Source) *Span {
	s := &Span{Source: source}
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			s.TraceID = idOf(f.content)
		case 2<<3 | delimited:
			s.SpanID = idOf(f.content)
		case 3<<3 | delimited:
			s.TraceState = f.text()
		case 4<<3 | delimited:
			s.ParentID = idOf(f.content)
		case 5<<3 | delimited:
			s.Name = f.text()
		case 6<<3 | varint:
			s.Kind = Kind(f.number)
		case 7<<3 | fixed64:
			s.Start = Uint64(f.number)
		case 8<<3 | fixed64:
			s.End = Uint64(f.number)
		case 9<<3 | delimited:
			s.Attributes = append(s.Attributes, attributeOf(f.inner()))
		case 10<<3 | varint:
			s.DroppedAttributes = Uint32(f.number)
		case 11<<3 | delimited:
			s.Events = append(s.Events, eventOf(f.inner()))
		case 12<<3 | varint:
			s.DroppedEvents = Uint32(f.number)
		case 13<<3 | delimited:
			s.Links = append(s.Links, linkOf(f.inner()))
		case 14<<3 | varint:
			s.DroppedLinks = Uint32(f.number)
		case 15<<3 | delimited:
			status := f.inner()
			s.Status = Status{
				StatusCode(status.first(3<<3 | varint).number), string(status.first(2<<3 | delimited).content),
			}
		case 16<<3 | fixed32:
			s.Flags = Uint32(f.number)
		}
	}
	return s
}

func eventOf(f fields) (e Event) {
	for f.next() {
		switch f.tag {
		case 1<<3 | fixed64:
			e.Time = Uint64(f.number)
		case 2<<3 | delimited:
			e.Name = f.text()
		case 3<<3 | delimited:
			e.Attributes = append(e.Attributes, attributeOf(f.inner()))
		}
	}
	return e
}

func linkOf(f fields) (l Link) {
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			l.TraceID = idOf(f.content)
		case 2<<3 | delimited:
			l.SpanID = idOf(f.content)
		case 3<<3 | delimited:
			l.TraceState = f.text()
		case 4<<3 | delimited:
			l.Attributes = append(l.Attributes, attributeOf(f.inner()))
		}
	}
	return l
}

func logOf(f fields, source Source, position int) *Log {
	l := &Log{Source: source, Position: position}
	for f.next() {
		switch f.tag {
		case 1<<3 | fixed64:
			l.Time = Uint64(f.number)
		case 2<<3 | varint:
			l.Severity = Severity(f.number)
		case 3<<3 | delimited:
			l.SeverityText = f.text()
		case 5<<3 | delimited:
			l.Body = bodyOf(appendPlain(nil, valueOf(f.inner()), 0))
		case 6<<3 | delimited:
			l.Attributes = append(l.Attributes, attributeOf(f.inner()))
		case 7<<3 | varint:
			l.DroppedAttributes = Uint32(f.number)
		case 8<<3 | fixed32:
			l.Flags = Uint32(f.number)
		case 9<<3 | delimited:
			l.TraceID = idOf(f.content)
		case 10<<3 | delimited:
			l.SpanID = idOf(f.content)
		case 11<<3 | fixed64:
			l.Observed = Uint64(f.number)
		case 12<<3 | delimited:
			l.EventName = f.text()
		}
	}
	return l
}

// idOf returns an id in hex, or "" if it is all zeros.
func idOf(id []byte) string {
	if len(id) == 0 || slices.Max(id) == 0 {
		return ""
	}
	return hex.EncodeToString(id)
}

// The fields of an AnyValue, of which one is set.
const (
	stringValue = 1<<3 | delimited
	boolValue   = 2<<3 | varint
	intValue    = 3<<3 | varint
	doubleValue = 4<<3 | fixed64
	arrayValue  = 5<<3 | delimited
	listValue   = 6<<3 | delimited
	bytesValue  = 7<<3 | delimited
)

// valueOf returns the field that is set in an AnyValue.
func valueOf(f fields) (value fields) {
	for f.next() {
		if f.tag>>3 <= bytesValue>>3 {
			value = f
		}
	}
	return value
}

// keyValueOf returns the key of a KeyValue, and the field that is set in its value.
func keyValueOf(f fields) (key string, value fields) {
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			key = f.text()
		case 2<<3 | delimited:
			value = valueOf(f.inner())
		}
	}
	return key, value
}

func attributeOf(f fields) Attribute {
	key, value := keyValueOf(f)
	if value.tag == stringValue {
		return Attribute{Key: key, Value: value.text()}
	}
	return fromJSON(key, appendPlain(nil, value, 0))
}

// appendPlain appends a value as plain JSON.
func appendPlain(dst []byte, value fields, depth int) []byte {
	if depth > maxDepth && value.err != nil {
		*value.err = fmt.Errorf("a value is nested over %d deep", maxDepth)
	}
	switch value.tag {
	case stringValue:
		return quoted.Append(dst, value.text())
	case bytesValue:
		return quoted.Append(dst, base64.StdEncoding.EncodeToString(value.content))
	case boolValue:
		return strconv.AppendBool(dst, value.number != 0)
	case intValue:
		return strconv.AppendInt(dst, int64(value.number), 10)
	case doubleValue:
		return appendDouble(dst, math.Float64frombits(value.number))
	case arrayValue:
		dst = append(dst, '[')
		for i, f := 0, value.inner(); f.seek(1<<3 | delimited); i++ {
			dst = appendPlain(appendComma(dst, i), valueOf(f.inner()), depth+1)
		}
		return append(dst, ']')
	case listValue:
		dst = append(dst, '{')
		for i, f := 0, value.inner(); f.seek(1<<3 | delimited); i++ {
			key, member := keyValueOf(f.inner())
			dst = appendPlain(appendKey(dst, i, key), member, depth+1)
		}
		return append(dst, '}')
	}
	return append(dst, "null"...)
}

// ToProtobuf returns spans as one request.
func ToProtobuf(spans []*Span) ([]byte, error) {
	// Going by way of JSON leaves one encoder to keep right, and it is linear:
	// pdata's own setters search the whole list for each attribute.
	var text bytes.Buffer
	err := WriteJSON(&text, func(yield func(*Span, error) bool) {
		for _, s := range spans {
			if !yield(s, nil) {
				return
			}
		}
	})
	if err != nil {
		return nil, err
	}
	traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(text.Bytes())
	if err != nil {
		return nil, err
	}
	return new(ptrace.ProtoMarshaler).MarshalTraces(traces)
}
