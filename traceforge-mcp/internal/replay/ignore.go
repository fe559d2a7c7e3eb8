package replay

import "agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"

// Ignore says what to leave out when two requests are compared.
type Ignore struct{ compare.Ignore }

// ParseIgnore is [compare.ParseIgnore].
func ParseIgnore(values []string) (Ignore, error) {
	ig, err := compare.ParseIgnore(values)
	return Ignore{ig}, err
}

// Text is [compare.Ignore.From].
func (ig Ignore) Text(s string) string { return ig.From(s) }

// unasked holds the members of a request that never reach the model.
var unasked = []string{"stream", "stream_options", "user", "metadata", "prompt_cache_key", "safety_identifier"}

// form returns the JSON by which a request is matched.
func (ig Ignore) form(request string) string { return ig.Form(request, unasked...) }
