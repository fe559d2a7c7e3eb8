// Package reply gives what was recorded the shapes in which it is read: the
// JSON of the MCP tools and of --json, and pages of it that fit in a reply.
//
// The JSON is a contract. A field that trace-forge-mcp has is null when unset;
// a field added here is mostly left out instead.
package reply

import (
	"fmt"
	"sort"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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
