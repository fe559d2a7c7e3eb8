package provider

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// A stream of chat completions has its usage only if the request asks for it, which SDKs
// do not do by themselves. So a recorder asks on the program's behalf, and hides the result.

func asksForUsage(c Call) bool { return gjson.Get(c.Request, "stream_options.include_usage").Bool() }

// reportUsage holds the companies that report a stream's usage without being asked.
var reportUsage = []string{"openrouter", "groq", "cerebras", "together", "fireworks", "deepseek", "mistral", "perplexity"}

// AskingForUsage returns c's body as it also asks for the stream's usage, or "" if the
// usage comes anyway. Some servers refuse such a body.
func (c Call) AskingForUsage() string {
	if c.API != Chat || !c.Streams() || asksForUsage(c) || slices.Contains(reportUsage, c.Company()) {
		return ""
	}
	if !gjson.Get(c.Request, "stream_options").IsObject() {
		return set(c.Request, "stream_options", `{"include_usage":true}`)
	}
	return set(c.Request, "stream_options.include_usage", "true")
}

var (
	aboutUsage = lazy.Regexp(`(?i)stream_?options|include_?usage`)
	aboutOther = lazy.Regexp(`(?i)context|tokens|too long|content|temperature|tool|image|api.key|credit`)
)

// RefusesUsage reports whether a response may be a refusal of [Call.AskingForUsage]. Some
// servers do not say what they refuse, so it is one unless it is about something else.
func RefusesUsage(status int, body string) bool {
	if status != http.StatusBadRequest && status != http.StatusUnprocessableEntity {
		return false
	}
	namesOther := gjson.Get(body, "error.param").Str != "" || aboutOther().MatchString(Failure(body))
	return aboutUsage().MatchString(body) || !namesOther
}

// UsageFilter reads the stream that answers [Call.AskingForUsage] as the one that would
// have answered the call itself. It holds back no line that has come whole.
type UsageFilter struct {
	// Hidden says that the usage came, and was left out.
	Hidden bool

	stream *bufio.Reader
	// ready is what has been filtered and not yet read, and err what follows it.
	ready []byte
	err   error
	// dropping says that the blank line which ends an event is to go with that event.
	dropping bool
}

// NewUsageFilter returns a filter of a stream.
func NewUsageFilter(stream io.Reader) *UsageFilter {
	return &UsageFilter{stream: bufio.NewReader(stream)}
}

func (f *UsageFilter) Read(p []byte) (int, error) {
	for len(f.ready) == 0 && f.err == nil || f.hasLine() && len(f.ready) < len(p) {
		var line []byte
		line, f.err = f.stream.ReadBytes('\n')
		f.ready = append(f.ready, f.filter(line)...)
	}
	if len(f.ready) == 0 {
		return 0, f.err
	}
	n := copy(p, f.ready)
	f.ready = f.ready[n:]
	return n, nil
}

// hasLine reports whether another line can be read without waiting.
func (f *UsageFilter) hasLine() bool {
	buffered, _ := f.stream.Peek(f.stream.Buffered())
	return bytes.IndexByte(buffered, '\n') >= 0
}

func (f *UsageFilter) filter(line []byte) []byte {
	dropping := f.dropping
	f.dropping = false
	if dropping && len(bytes.TrimSpace(line)) == 0 {
		return nil
	}
	data, isData := bytes.CutPrefix(line, []byte("data:"))
	usage := gjson.GetBytes(data, "usage")
	switch {
	case !isData || !usage.Exists() || !gjson.ValidBytes(data):
		return line
	case usage.Type == gjson.Null: // which every other chunk gets
		return []byte("data:" + set(string(data), "usage", ""))
	case saysMore(gjson.ParseBytes(data)):
		return line
	}
	f.Hidden, f.dropping = true, true
	return nil
}

// saysMore reports whether a chunk holds anything for the program besides the usage.
func saysMore(chunk gjson.Result) bool {
	for _, choice := range chunk.Get("choices").Array() {
		for name, value := range members(choice.Get("delta")) {
			if name != "role" && value.String() != "" {
				return true
			}
		}
		if choice.Get("finish_reason").Str != "" {
			return true
		}
	}
	return chunk.Get("error").Type != gjson.Null
}
