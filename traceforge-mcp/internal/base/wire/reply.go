package wire

import (
	"errors"
	"mime"
	"strings"

	"github.com/go-json-experiment/json"
	"google.golang.org/protobuf/encoding/protowire"
)

// The replies are encoded here because the library's own package for them
// would link all of gRPC into the program.

// Encoding is the media type of a message.
type Encoding string

// The two encodings of OTLP over HTTP.
const (
	Protobuf Encoding = "application/x-protobuf"
	JSON     Encoding = "application/json"
)

// EncodingOf returns the encoding that a Content-Type names, or "".
func EncodingOf(contentType string) Encoding {
	switch mediaType, _, _ := mime.ParseMediaType(contentType); Encoding(mediaType) {
	case Protobuf, "application/protobuf":
		return Protobuf
	case JSON:
		return JSON
	}
	return ""
}

// Partial is the part of a reply that tells of spans which were not taken. It
// is zero if all were.
type Partial struct {
	Rejected Uint64 `json:"rejectedSpans"`
	Message  string `json:"errorMessage"`
}

type reply struct {
	Partial Partial `json:"partialSuccess,omitzero"`
}

// JSON alone names the count differently in a reply to logs.
type partialLogs struct {
	Rejected Uint64 `json:"rejectedLogRecords"`
	Message  string `json:"errorMessage"`
}

type logsReply struct {
	Partial partialLogs `json:"partialSuccess,omitzero"`
}

// failure is a google.rpc.Status. OTLP makes no use of its code.
type failure struct {
	Message string `json:"message"`
}

// The numbers of protobuf fields.
const (
	partialField  = 1 // of ExportTraceServiceResponse
	rejectedField = 1 // of ExportTracePartialSuccess
	messageField  = 2 // of ExportTracePartialSuccess and of google.rpc.Status
)

// Reply returns an ExportTraceServiceResponse, or its like in another signal.
func (e Encoding) Reply(signal Signal, p Partial) []byte {
	switch {
	case e == JSON && signal == Logs:
		return marshalReply(logsReply{partialLogs(p)})
	case e == JSON:
		return marshalReply(reply{p})
	case p == Partial{}:
		return nil
	}
	partial := protowire.AppendVarint(protowire.AppendTag(nil, rejectedField, protowire.VarintType), uint64(p.Rejected))
	return protowire.AppendBytes(protowire.AppendTag(nil, partialField, protowire.BytesType),
		appendMessage(partial, p.Message))
}

// Failure returns the google.rpc.Status that goes with an HTTP error.
func (e Encoding) Failure(message string) []byte {
	if e == JSON {
		return marshalReply(failure{message})
	}
	return appendMessage(nil, message)
}

func marshalReply(v any) []byte {
	encoded, _ := json.Marshal(v, lenient()) // strings and numbers cannot fail
	return encoded
}

func appendMessage(dst []byte, message string) []byte {
	dst = protowire.AppendTag(dst, messageField, protowire.BytesType)
	return protowire.AppendString(dst, strings.ToValidUTF8(message, "\uFFFD"))
}

// ParseReply is the inverse of [Encoding.Reply] for traces.
func (e Encoding) ParseReply(body []byte) (Partial, error) {
	var r reply
	switch {
	case len(body) == 0:
		return Partial{}, nil
	case e == JSON:
		err := json.Unmarshal(body, &r, otlpJSON())
		return r.Partial, err
	case e != Protobuf:
		return Partial{}, errors.New("it is neither protobuf nor JSON")
	}
	var err error
	partial := fieldsOf(fieldsOf(body, &err).first(partialField<<3|delimited).content, &err)
	p := Partial{
		Uint64(partial.first(rejectedField<<3 | varint).number),
		string(partial.first(messageField<<3 | delimited).content),
	}
	return p, err
}

// ParseFailure returns the message in the body of an HTTP error: that of its
// google.rpc.Status, or else the body itself.
func (e Encoding) ParseFailure(body []byte) string {
	var f failure
	if message := fieldsOf(body, new(error)).first(messageField<<3 | delimited); e == Protobuf && message.tag != 0 {
		return message.text()
	} else if json.Unmarshal(body, &f) == nil && f.Message != "" {
		return f.Message
	}
	return strings.TrimSpace(string(body))
}
