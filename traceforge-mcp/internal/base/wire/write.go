package wire

import (
	"bufio"
	"io"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"
)

type resource struct {
	Attributes Attributes `json:"attributes"`
}

// WriteJSON writes spans as one request on one line, as they come. If spans
// yields an error, what was written is not valid JSON.
func WriteJSON(w io.Writer, spans iter.Seq2[*Span, error]) error {
	out := jsonWriter{Writer: bufio.NewWriter(w)}
	out.text(`{"resourceSpans":[`)
	var last *Source
	for s, err := range spans {
		switch {
		case err != nil:
			return err
		case last == nil:
			out.beginGroup(&s.Source)
		case last.equal(&s.Source):
			out.text(",")
		default:
			out.text(endGroup + ",")
			out.beginGroup(&s.Source)
		}
		out.value(s)
		if out.err != nil {
			return out.err
		}
		last = &s.Source
	}
	if last != nil {
		out.text(endGroup)
	}
	out.text("]}\n")
	return out.Flush()
}

// jsonWriter keeps its first error.
type jsonWriter struct {
	*bufio.Writer
	err error
}

const endGroup = "]}]}"

func (w *jsonWriter) beginGroup(source *Source) {
	w.text(`{"resource":`)
	w.value(resource{source.Resource})
	w.text(`,"scopeSpans":[{"scope":`)
	w.value(source.Scope)
	w.text(`,"spans":[`)
}

func (w *jsonWriter) text(s string) {
	if w.err == nil {
		_, w.err = w.WriteString(s)
	}
}

func (w *jsonWriter) value(v any) {
	if w.err == nil {
		w.err = json.MarshalWrite(w.Writer, v, otlpJSON())
	}
}

func (s *Source) equal(other *Source) bool {
	return s.Scope.Name == other.Scope.Name && s.Scope.Version == other.Scope.Version &&
		slices.Equal(s.Scope.Attributes, other.Scope.Attributes) && slices.Equal(s.Resource, other.Resource)
}
