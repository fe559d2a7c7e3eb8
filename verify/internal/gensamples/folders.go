package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/verify"
	"agent-evidence.example/mcp.git/verify/internal/sample"
)

// folderVectors are to be checked with the sample witness required. All but the
// first few are signed again with the real key.
func folderVectors() []vector {
	p := sample.March()
	// signed returns the folder after a change that its signer made.
	signed := func(change func(*sample.Folder)) map[string]string {
		f := p.Folder
		change(&f)
		return f.Files()
	}
	// edited returns the folder with one file changed, or removed if its text is then empty.
	edited := func(name string, change func(string) string) map[string]string {
		files := p.Files()
		files[name] = change(files[name])
		maps.DeleteFunc(files, func(_, text string) bool { return text == "" })
		return files
	}
	replace := func(old, replacement string) func(string) string {
		return func(text string) string { return edit(text, old, replacement) }
	}
	withoutRefund := func(f *sample.Folder) { f.Runs = f.Runs[1:] }
	// hidden lists the log as if for another period, which hides the refund's events.
	hidden := signed(withoutRefund)
	hidden[verify.ListingFile] = signed(func(f *sample.Folder) { f.Selection.Since = f.Selection.Until })[verify.ListingFile]

	const valid, tampered, unreadable = verify.Valid, verify.Tampered, verify.Unreadable
	var vectors []vector
	for _, v := range []struct {
		name   string
		expect verify.Verdict
		says   string
		files  map[string]string
	}{
		{"whole", valid, "1 run(s) happened in the period, and were recorded late", p.Files()},
		{"file-added", valid, "anyone may have added them: runs/9.json", edited("runs/9.json", func(string) string { return "{}\n" })},
		{"file-removed", tampered, "runs/1.json is missing", edited("runs/1.json", func(string) string { return "" })},
		{"bundle-edited", tampered, "runs/1.json: payload", edited("runs/1.json", replace("8.50", "0.85"))},
		{"index-edited", tampered, "not the index that was signed", edited(verify.IndexFile, replace("refund", "other"))},
		{"statement-edited", tampered, "changed after it was signed", edited(verify.StatementFile, replace("support-agent", "other"))},
		{"entry-edited", tampered, "is not the log that the checkpoint", edited(verify.ListingFile, replace("billing-agent", "other"))},
		{"run-added", valid, "added by the signer", signed(func(f *sample.Folder) { f.Runs = append(f.Runs[:3:3], p.Billing) })},
		{"run-left-out", tampered, "trace refund is missing", signed(withoutRefund)},
		{"run-hidden", tampered, "hides an event that occurred in the period", hidden},
		{"tail-left-out", tampered, "its last events are missing", signed(func(f *sample.Folder) {
			f.Runs = append([]*sample.Trace{p.Refund.Slice(0, 1)}, f.Runs[1:]...)
		})},
		{"start-left-out", tampered, "an event of it that the bundle lacks", signed(func(f *sample.Folder) {
			f.Runs = append([]*sample.Trace{p.Refund.Slice(1, 2)}, f.Runs[1:]...)
		})},
		{"log-rewritten", tampered, "is not the log that the checkpoint", signed(func(f *sample.Folder) {
			f.Log, f.Runs = sample.Join(p.February, p.Billing, p.Erased, p.April, p.Late), f.Runs[1:]
		})},
		{"log-not-cosigned", unreadable, "it lacks a cosignature", signed(func(f *sample.Folder) { f.Cosigned = nil })},
		{"log-cut-in-the-period", unreadable, "from after the period", signed(func(f *sample.Folder) {
			f.Log, f.Runs = f.Log.Slice(0, 4), f.Runs[:1]
			f.Cosigned = []verify.SignedCheckpoint{f.Log.Cosigned(4, 3*sample.Day)}
		})},
	} {
		var archive strings.Builder
		for _, name := range slices.Sorted(maps.Keys(v.files)) {
			fmt.Fprintf(&archive, "-- %s --\n%s", name, v.files[name])
		}
		vectors = append(vectors, vector{"folder/" + v.name, v.expect, v.says, archive.String()})
	}
	return vectors
}
