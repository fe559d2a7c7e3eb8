package files

import (
	"fmt"
	"regexp"
	"slices"
	"sync"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

const (
	sendInstead   = "point its exporter at `traceforge-mcp serve`, or save OTLP with the OpenTelemetry Collector's file exporter"
	exportInstead = "export the traces as JSON instead"
)

// refusedValues lists the kinds of JSON that are known but not read, each by the
// members that it has.
var refusedValues = []struct {
	members      []string
	name, advice string
}{
	{[]string{"artifact_type", "signature_hex"}, "an evidence bundle", "check it with `evidence-verify`"},
	{
		[]string{"traceId", "id", "localEndpoint"}, "a trace in Zipkin's form",
		"convert it to OTLP with the OpenTelemetry Collector's Zipkin receiver",
	},
	{[]string{`context\.span_id`, "span_kind"}, "a table of spans from Phoenix", sendInstead},
	{[]string{"traceEvents"}, "a profile in Chrome's trace form", sendInstead},
	{[]string{"log.entries"}, "a HAR file", "record the program with `traceforge-mcp run` instead"},
	{
		[]string{"mapping", "current_node"}, "an export of ChatGPT's conversations",
		`save each as {"messages": [...]}, one to a line`,
	},
	{[]string{"eval", "plan"}, "a log of Inspect", `save each sample as {"messages": [...]}, one to a line`},
	{[]string{"hook_event_name"}, "a hook's event", "pass each event to `traceforge-mcp hook`"},
}

// nodeConsole matches a span as the console exporter of JavaScript prints it.
var nodeConsole = lazy.Regexp(`(?m)^  traceId: '[0-9a-f]{32}',`)

type refusedText struct {
	start        func() *regexp.Regexp
	name, advice string
}

// refusedTexts lists the other files that are known but not read, each by its start.
var refusedTexts = sync.OnceValue(func() []refusedText {
	return []refusedText{
		{
			lazy.Regexp(`^SQLite format 3\x00`), "an SQLite database",
			"if it is trace-forge's, move it in with `traceforge-migrate`",
		},
		{lazy.Regexp(`^PK\x03\x04`), "a zip archive", "unpack it, and import the folder"},
		{
			lazy.Regexp(`^[^\x00]{1,100}\x00(?s:.){150,256}ustar`),
			"a tar archive", "unpack it, and import the folder",
		},
		{lazy.Regexp(`^PAR1`), "a Parquet file", exportInstead},
		{
			lazy.Regexp(`(?i)^[\w", .]*\b(trace_?id|run_type|session_?id)"?,[\w", .]*\r?\n`),
			"a table in CSV", exportInstead,
		},
		{
			lazy.Regexp(`ResourceSpans #0`),
			"the output of the Collector's debug exporter", "use its file exporter instead",
		},
		{nodeConsole, "the output of JavaScript's console exporter, which leaves out nested values", sendInstead},
	}
})

func refusal(name, advice string) error {
	return hint.With(fmt.Errorf("it is %s, which import does not read", name), advice)
}

func refuseValue(v value) error {
	for _, r := range refusedValues {
		missing := func(path string) bool { return !v.Get(path).Exists() && !v.Get("0."+path).Exists() }
		if !slices.ContainsFunc(r.members, missing) {
			return refusal(r.name, r.advice)
		}
	}
	return withFormats(errUnknown)
}

func refuseText(head []byte) error {
	for _, r := range refusedTexts() {
		if r.start().Match(head) {
			return refusal(r.name, r.advice)
		}
	}
	return withFormats(errUnknown)
}
