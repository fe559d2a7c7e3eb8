package coding

import (
	"regexp"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// wording is an agent's way to say that a call ended with a status.
type wording struct {
	status  event.Status
	pattern func() *regexp.Regexp
}

// says compiles its pattern on first use, as most runs of the hook need none.
func says(status event.Status, patterns ...string) wording {
	return wording{status, lazy.Regexp(`^(?:` + strings.Join(patterns, "|") + `)`)}
}

// statusIn returns the status of the first wording with which text begins.
func statusIn(text string, wordings []wording, otherwise event.Status) event.Status {
	const searched = 4096
	for _, w := range wordings {
		if w.pattern().MatchString(text[:min(len(text), searched)]) {
			return w.status
		}
	}
	return otherwise
}
