package dialect

import (
	"cmp"
	"strings"
	"unicode"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// notFailures lists the exceptions with which frameworks pause, hand over or
// stop a call. They reach a span as errors, though nothing went wrong.
var notFailures = map[string]event.Status{
	// A pause for a person or for an outside tool.
	"GraphInterrupt": event.Incomplete, "NodeInterrupt": event.Incomplete, "GraphBubbleUp": event.Incomplete,
	"ApprovalRequired": event.Incomplete, "CallDeferred": event.Incomplete, "InterruptException": event.Incomplete,
	"WaitingForEvent": event.Incomplete,
	// A hand-off to another agent.
	"ParentCommand": event.OK,
	// A caller that stopped listening.
	"CancelledError": event.Cancelled, "GeneratorExit": event.Cancelled, "KeyboardInterrupt": event.Cancelled,
	"AbortError": event.Cancelled, "APIUserAbortError": event.Cancelled, "ResponseAborted": event.Cancelled,
	"OperationCanceledException": event.Cancelled, "TaskCanceledException": event.Cancelled,
	"CancellationException": event.Cancelled, "WorkflowCancelledByUser": event.Cancelled, "cancelled": event.Cancelled,
}

// readStatus takes an unset status for success, as OpenTelemetry does, but only
// once the span has ended.
func readStatus(r *record, f *Facts) {
	if r.statusCode != statusError && r.said[errorType] == "" {
		if f.Phase != event.Request {
			f.Status = event.OK
		}
		return
	}
	var exception attributes
	for _, e := range r.events {
		if e.name == "exception" {
			exception = e.attributes
		}
	}
	message := cmp.Or(r.statusMessage, r.said[errorText], exception.get("exception.message"))
	for _, account := range []string{r.said[errorType], exception.get("exception.type"), message} {
		if status, found := notFailures[className(account)]; found {
			f.Status = status
			return
		}
	}
	// LangChain appends the stack to the message.
	if before, _, found := strings.Cut(message, "Traceback (most recent call last):"); found && before != "" {
		message = before
	}
	f.Status, f.Error = event.Error, cmp.Or(strings.TrimSpace(message),
		exception.get("exception.type"), r.said[errorType])
}

// className returns the class with which the account of an exception begins, as in
// "GraphInterrupt(...)" or "asyncio.CancelledError: ...", without its package. The
// first word of a sentence is none.
func className(account string) string {
	end := strings.IndexFunc(account, func(c rune) bool { return !unicode.IsLetter(c) && c != '.' && c != '_' })
	if end >= 0 {
		if !strings.ContainsRune(":(\n", rune(account[end])) {
			return ""
		}
		account = account[:end]
	}
	return account[strings.LastIndexByte(account, '.')+1:]
}
