package main

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/verify"
	"agent-evidence.example/mcp.git/verify/internal/sample"
)

// A vector is a bundle, its verdict under the sample key, and a phrase from
// what this project's verifier says about it.
type vector struct {
	name   string
	expect verify.Verdict
	says   string
	bundle string
}

func vectors() []vector {
	return slices.Concat(runVectors(), logVectors(), sessionVectors(), witnessVectors(), timestampVectors(), comparisonVectors(), folderVectors())
}

var (
	edit = sample.Edit

	ask = sample.Step{Kind: "LLM_CALL", Payload: `{"output":"yes"}`}
	pay = sample.Step{Kind: "TOOL_EXEC", Attrs: map[string]string{"tool": "pay"}, Payload: `{"input":{"amount":12.0}}`}

	ourKey, otherKey = hex.EncodeToString(sample.PublicKey), hex.EncodeToString(sample.OtherPublicKey)
)

// set gives the first member of that name, a string or a number, a new value.
func set(bundle, name, value string) string {
	return edit(bundle, regexp.MustCompile(`"`+name+`": ?("[^"]*"|[\d.]+)`).FindString(bundle), `"`+name+`": `+value)
}

// add puts members at the top of a bundle.
func add(bundle, members string) string { return edit(bundle, "{", "{"+members+",") }

func runVectors() []vector {
	const (
		valid, tampered         = verify.Valid, verify.Tampered
		unsupported, unreadable = verify.Unsupported, verify.Unreadable
	)
	trace := sample.Record("t", "", ask, pay)
	run, first, second := trace.Bundle(), string(trace.Events[0]), string(trace.Events[1])
	ref, zeros := verify.PayloadRef(trace.Payloads[0]), strings.Repeat("0", 64)
	blob := `"` + ref + `": ` + string(trace.Payloads[0]) + ",\n"
	record := func(prev string, steps ...sample.Step) string { return sample.Record("t", prev, steps...).Bundle() }
	// spelled signs a payload, and then writes it as it was given.
	spelled := func(payload string) string {
		t := sample.Record("t", "", sample.Step{Kind: "TOOL_EXEC", Payload: payload})
		return edit(t.Bundle(), string(t.Payloads[0]), payload)
	}
	recorded := map[string]string{"channel": "mcp"}
	gapSummary := sample.Step{Kind: "CAPTURE_GAP", Attrs: map[string]string{"reason": "run_summary", "undeclared_gaps": "2"}}
	forged := set(run, "to_seq", "3")

	return []vector{
		{"run", valid, "does not cover these members: artifact_type, bundle_id, code_version, format_version", run},
		{"run-one-event", valid, "", record("", ask)},
		{"run-shared-payload", valid, "", record("", ask, ask, ask)},
		{"run-no-type", valid, "", edit(run, `"artifact_type": "production_run",`, "")},
		{"run-no-prev-hash", valid, "", edit(run, `"prev_hash":"",`, "")},
		{"run-no-signer", valid, "", set(run, "signer_public_key_hex", "null")},
		{"run-added-member", valid, `anyone may have added them: "approved"`, add(run, `"approved": true`)},
		{"run-slice", valid, "This is a slice", record(zeros, ask)},
		{"run-erased", valid, "earlier content was erased", record(zeros, sample.Step{Kind: "ERASURE", Attrs: recorded})},
		{"run-no-end", valid, "The run has no end", record("", sample.Step{Kind: "TRACE_START", Attrs: recorded})},
		{"run-gaps", valid, "at least 3 call(s)", record("", sample.Step{Kind: "CAPTURE_GAP"}, gapSummary)},
		{"run-byte-order-mark", valid, "", "\ufeff" + run},
		{"run-numbers", valid, "", spelled(`[1.20e1,1E5,1e15,1.5e16,0.0001,0.00001,-0,-0.0,1e-400,123456789.123456789,18446744073709551617]`)},
		{"run-strings", valid, "", spelled(`{"\ud83d\ude00":"\u65e5\u672C","\uffff":"\/<>&\u007f\u2028","\"":"\u0008\u001F\u000a"}`)},

		{"payload-edited", tampered, "of event 2 (TOOL_EXEC, tool pay, id evt-2): its content does not match", edit(run, "12.0", "249.0")},
		{"payload-after-jq", tampered, "jq 1.6", edit(run, "12.0", "12")},
		{"payload-name-twice", tampered, `/input/amount"`, edit(run, `"amount"`, `"amount":249.0,"amount"`)},
		{"payload-huge-number", tampered, "too large", edit(run, "12.0", "1e400")},
		{"payload-half-surrogate", tampered, "surrogate", edit(run, `"yes"`, `"\ud800"`)},
		{"payload-missing", tampered, "is missing from blobs", edit(run, blob, "")},
		{"payload-twice", tampered, "appears twice in blobs", edit(run, blob, blob+blob)},
		{"payload-added", tampered, "no event refers to it", edit(run, blob, blob+`"`+verify.PayloadRef([]byte("1"))+`": 1,`)},
		{"payload-bad-name", tampered, "its name is not 64", edit(run, blob, blob+`"x": 1,`)},
		{"event-edited", tampered, "event 2 (TOOL_EXEC, tool look, id evt-2): its content", set(run, "tool", `"look"`)},
		{"event-added-member", tampered, "does not match its this_hash", edit(run, `{"agent_id"`, `{"ok":true,"agent_id"`)},
		{"event-name-twice", tampered, `"/events/0/kind"`, edit(run, `{"agent_id"`, `{"kind":"NOTE","agent_id"`)},
		{"event-hash-not-hex", tampered, "this_hash is not 64", set(run, "this_hash", `"xyz"`)},
		{"event-not-object", tampered, "event 1 is not an object", edit(run, first, "7")},
		{"events-swapped", tampered, "prev_hash is not the hash of event 1", edit(run, first+",\n"+second, second+",\n"+first)},
		{"events-cut", tampered, "merkle_root is not the root of these 1 event(s)", edit(run, ",\n"+second, "")},
		{"events-none", tampered, "no events", edit(run, first+",\n"+second, "")},
		{"events-twice", tampered, `"events" appears twice`, add(run, `"events": []`)},
		{"blobs-wrong-type", tampered, "blobs is not an object", edit(run, `"blobs": {`, `"blobs": null, "was": {`)},
		{"unsigned-name-twice", tampered, `"/x/0/a"`, add(run, `"x": [{"n": 1e400, "a": 1, "a": 2}]`)},
		{"version-twice", tampered, `"format_version" appears twice`, add(run, `"format_version": 9`)},
		{"type-wrong-type", tampered, "artifact_type is not a string", set(run, "artifact_type", "[]")},
		{"signed-member-edited", tampered, "the signature does not match", forged},
		{"signature-not-hex", tampered, "signature_hex is missing, or", set(run, "signature_hex", "5")},
		{"signature-no-signer", tampered, "may be the wrong one", set(forged, "signer_public_key_hex", `""`)},
		{"signer-changed", tampered, "signer_public_key_hex was changed", edit(run, ourKey, otherKey)},
		{"signer-hides-nothing", tampered, "its content does not match", edit(edit(run, ourKey, otherKey), "12.0", "1.0")},

		{"signer-other", verify.KeyMismatch, "clears nothing", edit(forged, ourKey, otherKey)},

		{"type-unknown", unsupported, `artifact_type is "receipt"`, set(run, "artifact_type", `"receipt"`)},
		{"version-newer", unsupported, "newer version", set(run, "format_version", "3")},
		{"version-older", unsupported, "hashes and signature hold", edit(run, `"format_version": 2,`, "")},
		{"version-older-edited", unsupported, "do not hold", set(forged, "format_version", "1")},
		{"version-wrong-type", unsupported, "not a version number", set(run, "format_version", `"2"`)},
		{"not-a-bundle", unsupported, "not an evidence bundle", `{"name": "left-pad", "version": "1.0.0"}`},

		{"file-empty", unreadable, "it is empty", ""},
		{"file-cut-off", unreadable, "stops short at line 5", run[:100]},
		{"file-not-json", unreadable, "not JSON at line 3 (byte 57)", set(run, "format_version", "two")},
		{"file-not-object", unreadable, "does not begin with a JSON object", "[]"},
		{"file-not-utf8", unreadable, "not UTF-8", edit(run, "yes", "s\xed")},
		{"file-trailing-text", unreadable, "more text follows", run + "{}"},
		{"file-is-key", unreadable, "it is a public key", ourKey + "\n"},
		{"file-too-deep", unreadable, "limit of 1000 levels", edit(run, `"yes"`, strings.Repeat("[", 1000)+strings.Repeat("]", 1000))},
	}
}

func logVectors() []vector {
	trace := sample.Record("t", "", ask, pay)
	run := trace.Bundle(trace.Proof(2, 2))
	signedAs := func(origin string, key []byte) string {
		proof, checkpoint := trace.Proof(2, 2), trace.Checkpoint(2)
		checkpoint.Origin = origin
		proof.Checkpoint, _ = checkpoint.Sign(key) // a failure would show in the vector's verdict
		return trace.Bundle(proof)
	}
	return []vector{
		{"log", verify.Valid, "", run},
		{"log-wrong-leaf", verify.Tampered, "does not show event 2 at leaf 0", set(run, "leaf", "0")},
		{"log-wrong-event", verify.Tampered, "does not show event 1", set(run, "event", "1")},
		{"log-no-such-event", verify.Tampered, "the bundle has 2", set(run, "event", "3")},
		{"log-malformed", verify.Tampered, "each of the right type", set(run, "leaf", `"1"`)},
		{"log-wrong-type", verify.Tampered, "log is not an object", add(trace.Bundle(), `"log": []`)},
		{"log-other-key", verify.Tampered, "not one that the given key signed", signedAs(sample.Tenant, sample.OtherKey)},
		{"log-other-origin", verify.Tampered, "not the bundle's tenant_id", signedAs("elsewhere", sample.Key)},
	}
}

func comparisonVectors() []vector {
	const header = `"artifact_type":"model_diff_comparison","format_version":3`
	c := sample.Comparison(`{` + header + `,"change_id":"c","bucket_counts":{"behavioural":1}}`)
	return []vector{
		{"comparison", verify.Valid, "not a record of what an agent did", c},
		{"comparison-type-last", verify.Valid, "", sample.Comparison(`{"events":[1],"blobs":{"a":1},` + header + `}`)},
		{"comparison-edited", verify.Tampered, "content_hash does not match", set(c, "behavioural", "0")},
		{"comparison-added-member", verify.Tampered, "content_hash does not match", add(c, `"events":[]`)},
		{"comparison-name-twice", verify.Tampered, `"/bucket_counts/behavioural"`, edit(c, `{"beh`, `{"behavioural":0,"beh`)},
		{"comparison-no-hash", verify.Tampered, "content_hash is missing", set(c, "content_hash", "null")},
		{"comparison-bad-signature", verify.Tampered, "the signature does not match", set(c, "signature_hex", `"`+ourKey+ourKey+`"`)},
		{"comparison-older", verify.Unsupported, "not a record of what an agent did", set(c, "format_version", "2")},
	}
}
