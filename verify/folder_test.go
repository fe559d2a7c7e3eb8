package verify_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/verify"
	"agent-evidence.example/mcp.git/verify/internal/sample"
)

var witnessed = verify.Required{Attesters: []verify.Attester{sample.Witness.Attester()}}

func checkFolder(files map[string]string, required verify.Required) (*verify.Summary, error) {
	folder := fstest.MapFS{}
	for name, text := range files {
		folder[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return verify.Folder(folder, sample.PublicKey, required)
}

func savedAt(log *sample.Trace, size int64) verify.Required {
	return verify.Required{Saved: new(log.Checkpoint(size))}
}

func TestFolderVectors(t *testing.T) {
	for _, v := range readVectors(t, "folder") {
		t.Run(v.name, func(t *testing.T) {
			files := map[string]string{}
			for _, file := range txtar.Parse([]byte(v.bundle)).Files {
				files[file.Name] = string(file.Data)
			}
			summary, err := checkFolder(files, witnessed)
			assert.Equal(t, verify.Verdict(v.expect), verify.VerdictOf(err), "%v", err)
			assert.Contains(t, said(summary, err), v.says)
		})
	}
}

func TestFolderSummary(t *testing.T) {
	p := sample.March()
	summary, err := checkFolder(p.Files(), witnessed)
	require.NoError(t, err)
	assert.Equal(t, &verify.PeriodSummary{
		Selection: p.Selection, Through: p.Selection.Until, Independent: true, LogSize: 9, Events: 4, Late: 1, Erased: 1,
		Runs: []verify.PeriodRun{
			{File: "runs/1.json", TraceID: "refund", Events: 2, Selected: true},
			{File: "runs/2.json", TraceID: "erased", Events: 1, Selected: true, Erased: true},
			{File: "runs/3.json", TraceID: "late", Events: 1, Selected: true, Late: true},
		},
	}, summary.Period)

	summary, err = checkFolder(p.Files(), verify.Required{})
	require.NoError(t, err)
	assert.False(t, summary.Period.Independent)
	assert.Contains(t, said(summary, nil), "rests on the signer's word")
}

// However the signer then mends the log, no shorter folder passes.
func TestNoRunOrTailCanBeLeftOut(t *testing.T) {
	p := sample.March()
	for i, run := range p.Runs {
		for kept := range len(run.Events) {
			short := p.Folder
			short.Runs = slices.Delete(slices.Clone(p.Runs), i, i+1)
			if kept > 0 {
				short.Runs = append(short.Runs, run.Slice(0, kept))
			}
			rewritten := short
			rewritten.Log = new(sample.Trace)
			for j, sealed := range p.Log.Events {
				if !slices.ContainsFunc(run.Events[kept:], func(e []byte) bool { return string(e) == string(sealed) }) {
					rewritten.Log = sample.Join(rewritten.Log, p.Log.Slice(j, j+1))
				}
			}
			unwitnessed := rewritten
			unwitnessed.Cosigned = nil

			for _, f := range []sample.Folder{short, rewritten, unwitnessed} {
				for _, required := range []verify.Required{witnessed, savedAt(p.Log, p.Log.Size())} {
					_, err := checkFolder(f.Files(), required)
					assert.Error(t, err, "run %d, with %d events kept", i, kept)
				}
			}
		}
	}
}

// A later event that names a forged one as its predecessor does not get it into the log.
func TestAForgedMiddleIsFound(t *testing.T) {
	step := func(kind string) sample.Step { return sample.Step{Kind: kind} }
	honest := sample.Record("t", "", step("PROMPT"), step("TOOL_EXEC"))
	forged := sample.Record("t", "", step("PROMPT"), step("NOTE"), step("TRACE_END"))
	f := sample.Folder{ExportedAt: time.Now(), Log: sample.Join(honest, forged.Slice(2, 3)), Runs: []*sample.Trace{forged}}
	_, err := checkFolder(f.Files(), verify.Required{})
	assert.Contains(t, faults(t, err)[0], "entry 2 of the log is an event of it that the bundle lacks")
}

func TestAFolderHoldsSessions(t *testing.T) {
	p := sample.March()
	f := p.Folder
	f.Runs = []*sample.Trace{sample.Join(p.Refund, p.Erased.Slice(1, 2), p.Late)}
	summary, err := checkFolder(f.Files(), witnessed)
	require.NoError(t, err)
	assert.Equal(t, []verify.PeriodRun{{File: "runs/1.json", TraceID: "refund", Events: 4, Selected: true, Late: true, Erased: true}}, summary.Period.Runs)

	f.Runs = append(f.Runs, p.Late)
	_, err = checkFolder(f.Files(), witnessed)
	assert.Contains(t, faults(t, err)[0], "holds it twice")
}

func TestWhatSelectsARun(t *testing.T) {
	sent := sample.Record("t", "", sample.Step{Kind: "PROMPT", At: time.Hour, Attrs: map[string]string{"sender": "ann"}})
	at := time.Date(2026, time.March, 2, 10, 30, 0, 0, time.UTC)
	for selection, selects := range map[verify.Selection]bool{
		{}:                                       true,
		{Agent: "support-agent", Sender: "ann"}:  true,
		{Agent: "support-agent", Sender: "anna"}: false,
		{Agent: "Support-agent"}:                 false,
		{Since: at, Until: at.Add(1)}:            true,
		{Since: at.Add(1)}:                       false,
		{Until: at}:                              false,
	} {
		empty := sample.Folder{Selection: selection, ExportedAt: at.Add(time.Hour), Log: sent}
		_, err := checkFolder(empty.Files(), verify.Required{})
		assert.Equal(t, selects, err != nil, "%v: %v", selection, err)
	}
}

func TestAFolderDisclosesLittleOfOtherRuns(t *testing.T) {
	p := sample.March()
	p.Selection.Agent, p.Runs = "billing-agent", []*sample.Trace{p.Billing}
	files := p.Files()
	all := strings.Join(slices.Collect(maps.Values(files)), "")
	assert.NotContains(t, all, "order", "a payload")
	for line := range strings.Lines(files[verify.ListingFile]) {
		if strings.Contains(line, "february") || strings.Contains(line, "april") {
			assert.NotRegexp(t, "agent|otlp|PROMPT", line)
		}
	}
	_, err := checkFolder(files, witnessed)
	require.NoError(t, err)
}

// The cut falls at a multiple of 64 bytes, so each length of name moves it.
func TestAnEventMayBeCutAnywhere(t *testing.T) {
	var traces []*sample.Trace
	for n := range 130 {
		id := strings.Repeat("é", n) + `,"kind":"REVIEW","trace_id":"`
		traces = append(traces, sample.Record(id, "", sample.Step{Agent: strings.Repeat("é", n/2) + strings.Repeat("a", n%2), Kind: "REVIEW"}))
	}
	for _, selection := range []verify.Selection{{}, {Since: time.Now()}} {
		f := sample.Folder{Selection: selection, ExportedAt: time.Now(), Log: sample.Join(traces...)}
		files := f.Files()
		assert.NotContains(t, files[verify.ListingFile], "agent_id")
		_, err := checkFolder(files, verify.Required{})
		require.NoError(t, err)
	}
}

func TestAFolderAgainstASavedCheckpoint(t *testing.T) {
	p := sample.March()
	longer := sample.Join(p.Log, sample.Refund("1.00"))
	other := savedAt(p.Log, 9)
	other.Saved.Origin = "another-store"
	for _, c := range []struct {
		required verify.Required
		verdict  verify.Verdict
		says     string
	}{
		{savedAt(p.Log, 9), verify.Valid, "covers 4 of the 4"},
		{savedAt(p.Log, 4), verify.Valid, "covers 2 of the 4"},
		{savedAt(p.Log, 2), verify.Unreadable, "older than all of its runs"},
		{savedAt(longer, 10), verify.Unreadable, "runs may be missing"},
		{savedAt(sample.Refund("1.00"), 4), verify.Tampered, "not those of the saved checkpoint"},
		{other, verify.Unreadable, "of another log"},
	} {
		summary, err := checkFolder(p.Files(), c.required)
		assert.Equal(t, c.verdict, verify.VerdictOf(err), c.says)
		assert.Contains(t, said(summary, err), c.says)
	}
}

func TestAnOpenPeriodEndsWhenTheWitnessSawIt(t *testing.T) {
	p := sample.March()
	f := p.Folder
	f.Selection.Until, f.Log, f.Runs = time.Time{}, f.Log.Slice(0, 4), f.Runs[:1]
	f.Cosigned = []verify.SignedCheckpoint{f.Log.Cosigned(4, 3*sample.Day)}
	summary, err := checkFolder(f.Files(), witnessed)
	require.NoError(t, err)
	assert.Equal(t, summary.Attestations[0].ExistedBy, summary.Period.Through)
	assert.Contains(t, said(summary, nil), "complete only up to 2026-03-05T09:30:00Z")
}

func TestAFolderAsSaved(t *testing.T) {
	for form := range asSaved(t, "") {
		files := sample.March().Files()
		for name, text := range files {
			files[name] = asSaved(t, text)[form]
		}
		files[".DS_Store"] = "x"
		summary, err := checkFolder(files, witnessed)
		require.NoError(t, err, form)
		assert.Empty(t, summary.Period.Unlisted)
	}
}

func TestEveryByteOfAFolderMatters(t *testing.T) {
	p := sample.March()
	f := sample.Folder{Selection: p.Selection, ExportedAt: p.ExportedAt, Log: sample.Join(p.February, p.Late), Runs: []*sample.Trace{p.Late}}
	files := f.Files()
	for _, name := range []string{verify.StatementFile, verify.ListingFile} {
		text := files[name]
		for i := range len(text) {
			files[name] = flip(text, 8*i)
			_, err := checkFolder(files, verify.Required{})
			require.Error(t, err, "%s, after %q", name, text[max(0, i-30):i])
		}
		files[name] = text
	}
}

func TestAFolderThatCannotBeChecked(t *testing.T) {
	files := sample.March().Files()
	_, err := check(files[verify.StatementFile])
	assert.ErrorContains(t, err, "give the whole folder")

	_, err = verify.Folder(fstest.MapFS{verify.StatementFile: {Data: []byte(files[verify.StatementFile])}}, sample.OtherPublicKey, verify.Required{})
	assert.Equal(t, verify.KeyMismatch, verify.VerdictOf(err))

	for _, name := range []string{verify.StatementFile, verify.ListingFile, "runs/1.json"} {
		cut := maps.Clone(files)
		cut[name] = files[name][:len(files[name])/2]
		_, err = checkFolder(cut, witnessed)
		assert.Equal(t, verify.Unreadable, verify.VerdictOf(err), name)
		assert.ErrorContains(t, err, fmt.Sprint(name, ": it is cut off"))
	}
}

func FuzzListing(f *testing.F) {
	files := sample.March().Files()
	f.Add(files[verify.ListingFile])
	f.Fuzz(func(t *testing.T, listing string) {
		changed := maps.Clone(files)
		changed[verify.ListingFile] = listing
		summary, err := checkFolder(changed, witnessed)
		require.Equal(t, err == nil, summary != nil)
		require.NotRegexp(t, `[\p{Cc}\p{Cf}]`, said(summary, err), "messages must be safe to print")
	})
}
