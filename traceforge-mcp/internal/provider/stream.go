package provider

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"
)

// framing is a way to cut a stream into events, each of which is JSON.
type framing struct {
	mediaType string
	// opening, if set, is how a stream starts whose media type does not show that it is one.
	opening string
	read    func(io.Reader) iter.Seq2[string, error]
	// write writes the event with the given number, from 0. Its kind may be empty.
	write func(w io.Writer, number int, kind, data string)
	// end follows the last event.
	end string
}

// holds reports whether a response's body is such a stream.
func (f framing) holds(mediaType, body string) bool {
	return mediaType == f.mediaType && strings.HasPrefix(strings.TrimSpace(body), f.opening)
}

// serverSent is the framing of server-sent events.
func serverSent(Call) framing {
	return framing{mediaType: "text/event-stream", read: readServerSent, write: writeServerSent}
}

func readServerSent(stream io.Reader) iter.Seq2[string, error] {
	// Some servers leave out the blank line that ends the last event.
	stream = io.MultiReader(stream, strings.NewReader("\n\n"))
	return func(yield func(string, error) bool) {
		for e, err := range sse.Read(stream, &sse.ReadConfig{MaxEventSize: MaxBody}) {
			if !yield(e.Data, err) {
				return
			}
		}
	}
}

func writeServerSent(w io.Writer, _ int, kind, data string) {
	if kind != "" {
		fmt.Fprintf(w, "event: %s\n", kind)
	}
	fmt.Fprintf(w, "data: %s\n\n", data)
}

var errCutShort = errors.New("the stream ended before its last event")

// assemble returns the plain response that the stream which answered c amounts to. With
// an error, that is what came before the stream broke off or reported a failure. A
// failure's own event is kept as the member "error".
func assemble(c Call, stream io.Reader) (string, error) {
	s := shapes[c.API]
	response, err := object(), errCutShort
	for data, readErr := range s.framing(c).read(stream) {
		if readErr != nil {
			err = fmt.Errorf("the stream could not be read: %w", readErr)
			break
		}
		if data == chatDone {
			err = nil
		}
		if !gjson.Valid(data) {
			continue
		}
		event := gjson.Parse(data)
		if s.add(response, event) {
			err = nil
		}
		if failure := event.Get("error"); failure.Type != gjson.Null || event.Get("type").Str == "error" {
			response.with("error", cmp.Or(failure.Raw, event.Raw))
			err = errCutShort
			break
		}
	}
	if s.tidy != nil {
		s.tidy(response)
	}
	return response.String(), err
}

// events writes a stream.
type events struct {
	w       io.Writer
	framing framing
	// usageApart says that the call asked for its usage in an event of its own.
	usageApart bool
	// count is how many have been written.
	count int
}

// send writes an event. Its kind may be empty.
func (out *events) send(kind, data string) {
	out.framing.write(out.w, out.count, kind, data)
	out.count++
}

// sendTyped writes an event whose kind is also the member "type" of its data.
func (out *events) sendTyped(kind string, data *node) {
	out.send(kind, data.with("type", encode(kind)).String())
}

// unparsed is the member that holds the text in which a tool's input is streamed.
const unparsed = "partial_json"

// parseInput turns the text in which a tool's input came into the input itself. Text
// that is no JSON, because it is empty or was cut short, stays as it is.
func parseInput(toolUse *node) {
	pieces := toolUse.children[unparsed]
	if pieces != nil && pieces.text != nil && gjson.Valid(pieces.text.String()) {
		toolUse.with("input", pieces.text.String()).remove(unparsed)
	}
}

// inputText returns, as a JSON string, the text in which to stream a tool's input.
func inputText(toolUse gjson.Result) string {
	return cmp.Or(toolUse.Get(unparsed).Raw, encode(toolUse.Get("input").Raw))
}
