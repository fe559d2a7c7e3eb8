// Package reply gives what was recorded the shapes in which it is read: the
// JSON of the MCP tools and of --json, and pages of it that fit in a reply.
//
// The JSON is a contract. A field that trace-forge-mcp has is null when unset;
// a field added here is mostly left out instead.
package reply

import (
	"bufio"
	"fmt"
	"io"
	"sort"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

// MaxReply is the most bytes that a tool's reply takes on the wire. Clients
// throw away one of over 25,000 tokens.
const MaxReply = 40_000

// maxJSON is what MaxReply leaves for the JSON, after the envelope and notes.
const maxJSON = MaxReply - 2000

// Reply is an answer for a model.
type Reply struct {
	JSON string
	// Note says what the JSON has no place for, if anything.
	Note string
}

// Of returns v as a reply. The caller knows that it is small.
func Of(v any) Reply { return Reply{JSON: indented(v)} }

var (
	compactOptions = json.JoinOptions(json.Deterministic(true),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	indentedOptions = json.JoinOptions(compactOptions, jsontext.WithIndent("  "))
)

func compact(v any) string  { return encode(v, compactOptions) }
func indented(v any) string { return encode(v, indentedOptions) }

// byLines returns an object with a line for each member, and an array with one for each
// item. Indenting further would only cost a model tokens.
func byLines(v any) string {
	encoded := []byte(compact(v))
	if encoded[0] == '[' {
		return itemLines(encoded, "")
	}
	var lines []string
	for _, m := range rawjson.Members(encoded) {
		lines = append(lines, "  "+compact(m.Name)+": "+itemLines(m.Value, "  "))
	}
	return "{\n" + strings.Join(lines, ",\n") + "\n}"
}

// itemLines returns any other value than an array of objects or arrays as it is.
func itemLines(value []byte, indent string) string {
	var items []jsontext.Value
	isNestedList := len(value) >= 2 && value[0] == '[' && (value[1] == '{' || value[1] == '[')
	if !isNestedList || json.Unmarshal(value, &items, compactOptions) != nil {
		return string(value)
	}
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = indent + "  " + string(item)
	}
	return "[\n" + strings.Join(lines, ",\n") + "\n" + indent + "]"
}

// Write writes v as it is encoded, indented, with nothing in it that a terminal acts on.
func Write(out io.Writer, v any) error {
	w := bufio.NewWriter(out)
	options := json.JoinOptions(jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err := json.MarshalWrite(safeJSON{w}, v, options); err != nil {
		return err
	}
	fmt.Fprintln(w)
	return w.Flush()
}

// safeJSON passes JSON text through [text.JSON]. An encoder writes whole tokens,
// so no character is split between two writes.
type safeJSON struct{ io.Writer }

func (w safeJSON) Write(encoded []byte) (int, error) {
	_, err := io.WriteString(w.Writer, text.JSON(string(encoded)))
	return len(encoded), err
}

func encode(v any, options json.Options) string {
	encoded, err := json.Marshal(v, options)
	if err != nil {
		// Recorded JSON enters a shape only through clipper.json, which checks it.
		panic(fmt.Sprintf("encode %T: %v", v, err))
	}
	return string(encoded)
}

// wireSize returns the most bytes that encoded JSON can take once it is itself
// written as a JSON string.
func wireSize(encoded string) int {
	size := len(encoded)
	for _, short := range []string{`"`, `\`, "\n"} {
		size += strings.Count(encoded, short)
	}
	for _, long := range []string{"<", ">", "&", "\u2028", "\u2029"} {
		size += strings.Count(encoded, long) * (len(`\u003c`) - len(long))
	}
	return size
}

func fits(encoded string) bool { return len(encoded) <= maxJSON && wireSize(encoded) <= maxJSON }

// fit returns the encoding of as many of n items as fit in a reply, and their
// number. It takes at least one, so that paging always gets on.
func fit(n int, encode func(items int) string) (string, int) {
	if all := encode(n); n <= 1 || fits(all) {
		return all, n
	}
	items := 1 + sort.Search(n-2, func(i int) bool { return !fits(encode(i + 2)) })
	return encode(items), items
}

// orNull returns a pointer to v, or nil if v is zero.
func orNull[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(catalog.TimeLayout)
}
