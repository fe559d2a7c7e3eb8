package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/testkit"
)

// offline has no API key, and checks that nothing is asked of the API.
func offline(t *testing.T) *harness {
	t.Helper()
	h := sample(t).with("", 0)
	t.Cleanup(func() { assert.Empty(t, h.Traffic().Requests) })
	return h
}

func (h *harness) verifyPaths(bundle, key string) reply {
	h.t.Helper()
	return h.try("verify_bundle", testkit.VerifyArguments(h.t, bundle, key))
}

func (h *harness) verifyTexts(bundle, key string) reply {
	h.t.Helper()
	return h.verifyPaths(testkit.File(h.t, bundle), testkit.File(h.t, key))
}

func TestAVerdictIsNotAnError(t *testing.T) {
	h := offline(t)
	bundle, key := testkit.SignedRun(t, 3)
	_, otherKey := testkit.SignedRun(t, 1)
	for _, test := range []struct{ bundle, key, want string }{
		{bundle, key, `^\{"verdict":"VALID","errors":\[\],"artifact_type":"production_run","tenant_id":"shop","run":\{"trace_id":"refunds","events":3,`},
		{"\ufeff" + bundle, "\ufeff" + key + "\r\n", `^\{"verdict":"VALID"`},
		{strings.Replace(bundle, `"amount":120`, `"amount":920`, 1), key, `^\{"verdict":"TAMPERED_OR_INVALID","errors":\[".*issue_refund`},
		{bundle, otherKey, `^\{"verdict":"KEY_MISMATCH","detail":".+","action":".+"`},
		{`{"name":"left-pad"}`, key, `^\{"verdict":"UNSUPPORTED","detail":".+","action":".+"`},
	} {
		r := h.verifyTexts(test.bundle, test.key)
		assert.False(t, r.IsError)
		assert.Regexp(t, test.want, r.Text)
		assert.Regexp(t, `"checked_with_public_key_from":".+","what_a_pass_proves":"VALID means`, r.Text)
	}
}

const samples = "../../../evidence-samples/"

// sampleWitness returns the key of the published samples' witness.
func sampleWitness(t *testing.T) string {
	witness, err := os.ReadFile(samples + "sample-witness-key.txt")
	if err != nil {
		t.Skipf("this module is apart from its repository: %v", err)
	}
	return string(witness)
}

func TestAFolderAndASavedCheckpoint(t *testing.T) {
	h, witness := offline(t), sampleWitness(t)
	try := func(evidence, argument, value string) reply {
		return h.try("verify_bundle", fmt.Sprintf(`{"bundle_path":%q,"public_key_path":%q,%q:%q}`,
			samples+evidence, samples+"sample-public-key.txt", argument, value))
	}
	assert.Regexp(t, `^\{"verdict":"VALID".*"independent":true.*"runs":\[\{"file":"runs/1.json"`, try("period", "witness_key", witness).Text)

	saved := samples + "sample-checkpoint.txt"
	assert.Regexp(t, `^\{"verdict":"VALID".*"saved_checkpoint":\{"events":3`, try("production-run.json", "checkpoint_path", saved).Text)
	assert.Contains(t, try("period", "checkpoint_path", saved).Text, `"verdict":"TAMPERED_OR_INVALID"`, "another history of that log")
	for _, r := range []reply{
		try("witnessed-run.json", "checkpoint_path", saved), // which has no proof for it
		try("production-run.json", "checkpoint", saved),
	} {
		assert.True(t, r.IsError)
		assert.NotContains(t, r.Text, "VALID")
	}
}

func TestRequiredWitnessAndTimestamp(t *testing.T) {
	h, witness := offline(t), sampleWitness(t)
	try := func(bundle, witness string) reply {
		return h.try("verify_bundle", fmt.Sprintf(`{"bundle_path":%q,"public_key_path":%q,"witness_key":%q,"timestamp_root_path":%q}`,
			samples+bundle, samples+"sample-public-key.txt", witness, samples+"sample-timestamp-root.crt"))
	}
	r := try("witnessed-run.json", witness)
	assert.Regexp(t, `^\{"verdict":"VALID".*"attestations":\[\{"kind":"cosignature".*\{"kind":"timestamp"`, r.Text)
	assert.Contains(t, r.Text, "existed by 2026-03-02T09:35:00Z, says witness.example")

	r = try("production-run.json", witness)
	assert.True(t, r.IsError)
	assert.Contains(t, r.Text, "could not check: not attested")

	r = try("witnessed-run.json", "witness.example")
	assert.True(t, r.IsError)
	assert.Contains(t, r.Text, "witness_key: not a witness key")
}

func TestAnUnreadableFileIsAnErrorThatDoesNotQuoteIt(t *testing.T) {
	h := offline(t)
	bundle, key := testkit.SignedRun(t, 3)
	for _, test := range []struct{ bundle, key, want string }{
		{"", key, "bundle_path: cannot read"},
		{bundle[:len(bundle)/2], key, "bundle_path: cannot read"},
		{"password=hunter2", key, "bundle_path: cannot read"},
		{`{"hunter2":hunter2}`, key, "bundle_path: cannot read"},
		{bundle, "hunter2", "public_key_path: cannot read"},
		{key, bundle, "public_key_path: cannot read"},
	} {
		r := h.verifyTexts(test.bundle, test.key)
		assert.Contains(t, r.Error, test.want)
		assert.NotContains(t, r.Text, "hunter2")
		assert.Empty(t, r.Verdict)
	}
	assert.Contains(t, h.verifyPaths(t.TempDir(), testkit.File(t, key)).Error, "statement.json: no such file")
}

func TestPathsAreReadAsAShellWould(t *testing.T) {
	bundle, key := testkit.SignedRun(t, 1)
	home, elsewhere := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(home, "my key.txt"), []byte(key), 0o600))
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Chdir(elsewhere)
	h := offline(t)

	assert.Equal(t, "VALID", h.verifyPaths(`"`+testkit.File(t, bundle)+`"`, " '~/my key.txt'\n").Verdict)
	assert.Contains(t, h.verifyPaths("./bundle.json", "~/my key.txt").Error, "cannot open "+filepath.Join(elsewhere, "bundle.json"))
}

func TestManyFaultsComeInPages(t *testing.T) {
	bundle, key := testkit.SignedRun(t, 600)
	bundle = strings.ReplaceAll(bundle, `"amount":120`, `"amount":920`)
	pages := offline(t).pages("verify_bundle", testkit.VerifyArguments(t, testkit.File(t, bundle), testkit.File(t, key)))
	assert.Greater(t, len(pages), 1)
	faults := map[string]bool{}
	for _, page := range pages {
		assert.Equal(t, "TAMPERED_OR_INVALID", page.Verdict)
		for _, fault := range page.Errors {
			faults[fault] = true
		}
	}
	assert.Len(t, faults, 600)
}

func TestOurSamples(t *testing.T) {
	checkSamples(t, "../../../evidence-samples")
}

func TestPramanasSamples(t *testing.T) {
	h, current, old := offline(t), testkit.SharedPath(t, "pramana-samples/current"), testkit.SharedPath(t, "pramana-samples/superseded")
	checkSamples(t, current)
	for _, name := range []string{"production-run.v1", "model-diff-comparison.v2"} {
		oldKey := filepath.Join(old, name+".key.txt")
		assert.Equal(t, "UNSUPPORTED", h.verifyPaths(filepath.Join(old, name+".json"), oldKey).Verdict, name)
		assert.Equal(t, "KEY_MISMATCH", h.verifyPaths(filepath.Join(current, "production-run.json"), oldKey).Verdict, name)
	}
}

func checkSamples(t *testing.T, folder string) {
	t.Helper()
	h := offline(t)
	for name, want := range map[string]string{
		"production-run.json":                 "VALID",
		"model-diff-comparison.json":          "VALID",
		"production-run.TAMPERED.json":        "TAMPERED_OR_INVALID",
		"model-diff-comparison.TAMPERED.json": "TAMPERED_OR_INVALID",
	} {
		r := h.verifyPaths(filepath.Join(folder, name), filepath.Join(folder, "sample-public-key.txt"))
		assert.Equal(t, want, r.Verdict, name)
		isComparison := strings.Contains(name, "comparison")
		assert.Equal(t, isComparison, strings.Contains(r.Text, "not a record of a production run"), name)
		assert.Equal(t, isComparison && want == "VALID", len(r.Comparison.Findings) > 0, name)
	}
}
