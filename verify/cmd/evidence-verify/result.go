package main

import (
	"errors"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/verify"
)

// A result is the outcome of a run. Its JSON form is a contract with scripts.
type result struct {
	Verdict      verify.Verdict  `json:"verdict"`
	ArtifactType string          `json:"artifact_type,omitempty"`
	Errors       []string        `json:"errors"`
	Notes        []string        `json:"notes"`
	Summary      *verify.Summary `json:"summary,omitzero"`
}

func newResult(summary *verify.Summary, err error) *result {
	r := &result{Verdict: verify.VerdictOf(err)}
	if err == nil {
		attested := *summary
		attested.Notes = nil
		r.ArtifactType, r.Notes, r.Summary = summary.ArtifactType, summary.Notes, &attested
	} else if e, ok := errors.AsType[*verify.TamperError](err); ok {
		r.ArtifactType, r.Errors, r.Notes = e.ArtifactType, e.Faults, e.Notes
	} else if e, ok := errors.AsType[*verify.UnsupportedError](err); ok {
		r.ArtifactType, r.Errors, r.Notes = e.ArtifactType, []string{e.Error()}, e.Notes
	} else if e, ok := errors.AsType[*verify.KeyMismatchError](err); ok {
		r.ArtifactType, r.Errors, r.Notes = e.ArtifactType, []string{e.Error()}, e.Notes
	} else if e, ok := errors.AsType[*hintError](err); ok {
		r.Errors, r.Notes = []string{e.Error()}, []string{e.hint}
	} else {
		r.Errors = []string{err.Error()}
	}
	return r
}

func (r *result) writeJSON(w io.Writer) error {
	// A file's name may be invalid UTF-8.
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true)), r)
}
