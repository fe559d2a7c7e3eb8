package wire

import (
	"bytes"
	"errors"
	"unicode/utf8"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// A request can decode to hundreds of times its size: an empty event is two bytes
// of protobuf. So it is weighed first, which takes no memory. The weight of
// anything is at least its size as stored, with a surcharge for each of its parts.
const (
	partWeight   = 32 // of an attribute, an event, a link or any object of JSON
	scalarWeight = 6  // of an element of an array
)

// Heaviest returns the weight of the request's heaviest record, with that of its
// resource and scopes, which are decoded beside it. It stops once that is over
// limit, or where the request is malformed. JSON of any other shape is weighed
// whole.
func (e Encoding) Heaviest(signal Signal, request []byte, limit int64) int64 {
	s := scale{limit: limit}
	if e == JSON {
		s.json(request)
	} else {
		s.protobuf(fieldsOf(request, new(error)), requestMessage, signal, 0)
	}
	return s.heaviest
}

type scale struct {
	limit, heaviest int64
	// These are of the current resource: all but its records, the heaviest of
	// those, and the one that is being weighed.
	shared, heaviestRecord, record int64
	inRecord                       bool
	// surcharge is added to the weight of each part in protobuf.
	surcharge int
}

// add reports whether the weight is still within the limit.
func (s *scale) add(weight int) bool {
	if s.inRecord {
		s.record += int64(weight)
		s.heaviestRecord = max(s.heaviestRecord, s.record)
	} else {
		s.shared += int64(weight)
	}
	s.heaviest = max(s.heaviest, s.shared+s.heaviestRecord)
	return s.heaviest <= s.limit
}

func (s *scale) nextResource() { s.shared, s.heaviestRecord = 0, 0 }

// A message is one of OTLP's types of protobuf message.
type message uint8

const (
	textField message = iota // no message, but a string or an unknown field
	bytesField
	requestMessage
	groupMessage // ResourceSpans or ResourceLogs
	resourceMessage
	listMessage // ScopeSpans or ScopeLogs
	scopeMessage
	spanMessage
	logMessage
	eventMessage
	linkMessage
	keyValueMessage
	valueMessage
	arrayMessage
	keyValuesMessage
)

// inside says what each field of each message holds.
var inside = [...][17]message{
	requestMessage:   {1: groupMessage},
	groupMessage:     {1: resourceMessage, 2: listMessage},
	resourceMessage:  {1: keyValueMessage},
	listMessage:      {1: scopeMessage, 2: spanMessage},
	scopeMessage:     {3: keyValueMessage},
	spanMessage:      {9: keyValueMessage, 11: eventMessage, 13: linkMessage},
	logMessage:       {5: valueMessage, 6: keyValueMessage},
	eventMessage:     {3: keyValueMessage},
	linkMessage:      {4: keyValueMessage},
	keyValueMessage:  {2: valueMessage},
	valueMessage:     {5: arrayMessage, 6: keyValuesMessage, 7: bytesField},
	arrayMessage:     {1: valueMessage},
	keyValuesMessage: {1: keyValueMessage},
}

var errTooHeavy = errors.New("over the limit")

func (s *scale) protobuf(f fields, m message, signal Signal, depth int) {
	const numberWeight, messagesPerLevel = 24, 3
	for depth <= messagesPerLevel*(maxDepth+10) && f.next() {
		held := textField
		if number := f.tag >> 3; number < uint64(len(inside[m])) {
			held = inside[m][number]
		} else if m == groupMessage && f.tag == deprecatedList {
			held = listMessage
		}
		if held == spanMessage && signal == Logs {
			held = logMessage
		}
		isRecord := held == spanMessage || held == logMessage

		weight := partWeight + s.surcharge
		switch {
		case f.tag&7 != delimited:
			weight, held, isRecord = numberWeight, textField, false
		case held == textField:
			weight = textWeight(f.content)
		case held == bytesField:
			weight = len(f.content)*4/3 + scalarWeight
		case held == valueMessage:
			weight = scalarWeight
		case held == groupMessage:
			s.nextResource()
		case isRecord:
			s.inRecord, s.record = true, 0
		}
		if !s.add(weight) {
			*f.err = errTooHeavy
		} else if held > bytesField {
			s.protobuf(f.inner(), held, signal, depth+1)
		}
		if isRecord {
			s.inRecord = false
		}
	}
}

// escapes says by how much each byte grows when it is quoted twice, as it is in
// a payload.
var escapes = func() (growth [256]uint8) {
	for control := range ' ' {
		growth[control] = 6
	}
	growth['"'], growth['\\'], growth['\n'], growth['\r'], growth['\t'] = 3, 3, 2, 2, 2
	return growth
}()

func textWeight(text []byte) int {
	weight := replacedSize(text)
	for _, b := range text {
		weight += int(escapes[b])
	}
	return weight
}

// replacedSize bounds the size of text once what is not UTF-8 has been replaced.
func replacedSize(text []byte) int {
	if utf8.Valid(text) {
		return len(text)
	}
	return len(text) * utf8.RuneLen(utf8.RuneError)
}

func (s *scale) json(request []byte) {
	const groupDepth, listDepth = 3, 5 // how many objects and arrays are open inside each
	dec := jsontext.NewDecoder(bytes.NewBuffer(request), lenient())
	var inGroups, inRecords bool
	for within := true; within; {
		start, depth := dec.InputOffset(), dec.StackDepth()
		parent, index := dec.StackIndex(depth)
		token, err := dec.ReadToken()
		if err != nil {
			return
		}
		isName := parent == '{' && index%2 == 0 && token.Kind() == '"'
		switch {
		case isName && depth == 1:
			inGroups = isGroups(fold(token.String()))
		case isName && depth == listDepth:
			inRecords = inGroups && isRecords(fold(token.String()))
		case inGroups && depth == groupDepth-1:
			s.nextResource()
		case depth < listDepth:
			inRecords = false
		case inRecords && depth == listDepth+1:
			s.record = 0
		}
		s.inRecord = inRecords && depth > listDepth

		text := request[start:dec.InputOffset()]
		switch token.Kind() {
		case '"':
			within = s.add(replacedSize(text) + bytes.Count(text, []byte{'\\'}) + bytes.Count(text, []byte{'"'}))
		case '{', '[', 'n':
			within = s.add(partWeight)
		case '0', 't', 'f':
			within = s.add(scalarWeight + len(text))
		}
	}
}

// Size implements [Record].
func (s *Span) Size() int {
	size := int(unsafe.Sizeof(*s)) + len(s.TraceID) + len(s.SpanID) +
		len(s.ParentID) + len(s.Name) + len(s.TraceState) + len(s.Status.Message) +
		s.Attributes.size() + s.size() + roomOf(s.Events) + roomOf(s.Links)
	for _, e := range s.Events {
		size += len(e.Name) + e.Attributes.size()
	}
	for _, l := range s.Links {
		size += len(l.TraceID) + len(l.SpanID) + len(l.TraceState) + l.Attributes.size()
	}
	return size
}

// Size implements [Record].
func (l *Log) Size() int {
	return int(unsafe.Sizeof(*l)) + len(l.TraceID) + len(l.SpanID) +
		len(l.EventName) + len(l.SeverityText) + cap(l.Body) +
		l.Attributes.size() + l.size()
}

func (s *Source) size() int {
	return s.Resource.size() + len(s.Scope.Name) + len(s.Scope.Version) + s.Scope.Attributes.size()
}

func (as Attributes) size() int {
	size := roomOf(as)
	for _, a := range as {
		size += len(a.Key) + len(a.Value)
	}
	return size
}

func roomOf[T any](list []T) int { return cap(list) * int(unsafe.Sizeof(*new(T))) }
