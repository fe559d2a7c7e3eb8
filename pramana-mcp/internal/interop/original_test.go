//go:build interop

package interop

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/standin"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/testkit"
)

type object = map[string]jsontext.Value

func decode[T any](t testing.TB, value jsontext.Value) (decoded T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(value, &decoded), "%.200s", value)
	return decoded
}

// pair is the original server and ours, on one API.
type pair struct {
	original, ours *testkit.Process
}

func startPair(t *testing.T, account *standin.Account) pair {
	t.Helper()
	env := append(startAPI(t, account, standin.Options{}).Env(), "TZ=UTC")
	return pair{testkit.Start(t, original(t), env...).Initialize(), testkit.Start(t, ours, env...).Initialize()}
}

func (p pair) call(t *testing.T, tool, arguments string) (theirs, ours object) {
	t.Helper()
	return decode[object](t, p.original.Call(tool, arguments).Structured), decode[object](t, p.ours.Call(tool, arguments).Structured)
}

// prose is the fields whose words are each server's own. They must be present.
var prose = []string{"notes", "reading_this", "what_a_pass_proves", "action", "error"}

// covers checks that ours has each of their fields, with the same value. Numbers
// are compared as written.
func covers(t *testing.T, place string, theirs, ours jsontext.Value) {
	t.Helper()
	if !assert.Equal(t, theirs.Kind().String(), ours.Kind().String(), place) {
		return
	}
	switch theirs.Kind() {
	case jsontext.KindBeginObject:
		coversFields(t, place, decode[object](t, theirs), decode[object](t, ours))
	case jsontext.KindBeginArray:
		a, b := decode[[]jsontext.Value](t, theirs), decode[[]jsontext.Value](t, ours)
		require.Len(t, b, len(a), place)
		for i := range a {
			covers(t, fmt.Sprintf("%s/%d", place, i), a[i], b[i])
		}
	case jsontext.KindString:
		assert.Equal(t, decode[string](t, theirs), decode[string](t, ours), place)
	default:
		assert.Equal(t, string(theirs), string(ours), place)
	}
}

func coversFields(t *testing.T, place string, theirs, ours object) {
	t.Helper()
	for name, value := range theirs {
		if slices.Contains(prose, name) {
			assert.Equal(t, value.Kind(), ours[name].Kind(), "%s/%s", place, name)
		} else {
			covers(t, place+"/"+name, value, ours[name])
		}
	}
}

// byID turns a list into an object, where the original's order is at fault.
func byID(t *testing.T, id string, lists ...jsontext.Value) jsontext.Value {
	t.Helper()
	keyed := object{}
	for _, list := range lists {
		for _, item := range decode[[]jsontext.Value](t, list) {
			keyed[decode[string](t, decode[object](t, item)[id])] = item
		}
	}
	return encode(t, keyed)
}

func encode(t *testing.T, v any) jsontext.Value {
	t.Helper()
	encoded, err := json.Marshal(v)
	require.NoError(t, err)
	return encoded
}

func TestWeAnswerAsTheOriginalDoes(t *testing.T) {
	t.Run("our account", func(t *testing.T) { compareAccount(t, standin.Sample()) })
	t.Run("Pramana's account", func(t *testing.T) {
		compareAccount(t, testkit.SharedJSON[*standin.Account](t, "pramana-api/account.json"))
	})
}

func compareAccount(t *testing.T, account *standin.Account) {
	p := startPair(t, account)
	for _, arguments := range []string{
		`{}`, `{"limit":2}`, `{"limit":0}`, `{"limit":-1}`, `{"limit":500}`, `{"since":"2026-12-16"}`,
		`{"since":"2026-09-22T09:00:00Z"}`, `{"agent":"loan-agent"}`, `{"agent":"visa-agent"}`,
	} {
		theirs, ours := p.call(t, "list_traces", arguments)
		coversFields(t, "list_traces "+arguments, theirs, ours)
	}

	for _, trace := range account.Traces {
		theirs, ours := p.call(t, "get_trace", `{"trace_id":"`+trace.ID+`"}`)
		theirs["events"], ours["events"] = byID(t, "event_id", theirs["events"]), byID(t, "event_id", ours["events"])
		coversFields(t, trace.ID, theirs, ours)
	}

	var diffs object
	for _, arguments := range []string{`{"since":"2026-12-22","limit":100}`, `{"limit":100}`} {
		theirs, ours := p.call(t, "list_model_diffs", arguments)
		theirs["model_diffs"], ours["model_diffs"] = byID(t, "diff_id", theirs["model_diffs"]), byID(t, "diff_id", ours["model_diffs"])
		coversFields(t, "list_model_diffs "+arguments, theirs, ours)
		diffs = decode[object](t, theirs["model_diffs"])
	}

	require.NotEmpty(t, diffs)
	for id, diff := range diffs {
		for _, where := range []string{"", `,"trace_id":` + string(decode[object](t, diff)["trace_id"])} {
			theirs, ours := p.call(t, "get_model_diff", `{"diff_id":"`+id+`"`+where+`}`)
			ours["consequent_findings"] = withRetries(t, ours)
			coversFields(t, id, theirs, ours)
		}
	}

	theirs, ours := p.call(t, "get_trace", `{"trace_id":"nope"}`)
	coversFields(t, "an unknown trace", theirs, ours)
}

// withRetries returns the consequent findings as the original lists them: with the
// superseded ones, which in these accounts come first.
func withRetries(t *testing.T, reply object) jsontext.Value {
	t.Helper()
	retries := slices.DeleteFunc(decode[[]object](t, reply["other_findings"]), func(finding object) bool {
		return decode[string](t, finding["bucket"]) != "superseded"
	})
	return encode(t, append(retries, decode[[]object](t, reply["consequent_findings"])...))
}

func TestWeVerifyAsTheOriginalDoes(t *testing.T) {
	samples := testkit.SharedPath(t, "pramana-samples")
	bundles, err := filepath.Glob(filepath.Join(samples, "*", "*.json"))
	require.NoError(t, err)
	require.Len(t, bundles, 6)

	p := startPair(t, standin.Sample())
	for _, bundle := range append(bundles, filepath.Join(samples, "absent.json")) {
		theirs, ours := p.call(t, "verify_bundle", testkit.VerifyArguments(t, bundle, filepath.Join(samples, "current/sample-public-key.txt")))
		// Faults and details are worded differently, and must agree on being there.
		for _, name := range []string{"errors", "detail"} {
			assert.Equal(t, len(theirs[name]) > len("[]"), len(ours[name]) > len("[]"), "%s of %s", name, bundle)
			delete(theirs, name)
		}
		coversFields(t, bundle, theirs, ours)
	}
}
