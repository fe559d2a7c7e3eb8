package otlp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// An evaluation, such as a user's thumbs-down, may name no span but only the id of the
// model's response. It then goes to the trace of that call or, if the store has none,
// to a trace of its own.

// Each such id takes a search. These bound the searches for one request or file, and
// the runs that are read for one id.
const (
	maxSearches   = 1000
	maxCandidates = 16
)

// placeEvaluations gives a trace id to each of the open records that needs one so.
func (in *intake) placeEvaluations() {
	in.about = map[*wire.Log]string{}
	for _, record := range in.open {
		l, isLog := record.(*wire.Log)
		if !isLog || l.Name() != dialect.EvaluationEvent {
			continue
		}
		named, _ := wire.ParseID(l.TraceID, wire.TraceIDSize)
		response := l.Attributes.Get("gen_ai.response.id")
		if named != "" || response == "" {
			continue
		}
		if in.evaluated == nil {
			in.evaluated = map[string]string{}
		}
		if _, known := in.evaluated[response]; !known && len(in.evaluated) < maxSearches {
			in.waitUntil(0, 0)
			in.evaluated[response] = in.traceOfResponse(response)
		}
		own := sha256.Sum256([]byte(response))
		in.about[l] = cmp.Or(in.evaluated[response], session(l.Attributes), hex.EncodeToString(own[:wire.TraceIDSize]))
	}
}

// traceOfResponse returns the id of the trace in which a model gave a response, or "".
func (in *intake) traceOfResponse(id string) string {
	found, err := in.store.Search(context.Background(), catalog.Filter{Text: id}, "", maxCandidates)
	if err != nil {
		return ""
	}
	for _, summary := range found.Runs { // a later call may only mention the id
		r, _, err := in.store.Read(summary, run.Brief)
		if err != nil {
			return ""
		}
		i := slices.IndexFunc(r.Steps, func(s run.Step) bool { return s.Model != nil && s.Model.ResponseID == id })
		if i >= 0 {
			return r.Steps[i].Sources[0].TraceID
		}
	}
	return ""
}
