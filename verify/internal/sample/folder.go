package sample

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/verify"
)

// A Folder is the export of a period, before it is signed. A test changes it as a
// dishonest signer would.
type Folder struct {
	Selection  verify.Selection
	ExportedAt time.Time
	Log        *Trace   // all of it
	Runs       []*Trace // those that get a bundle
	// Cosigned holds the checkpoints that follow the log's own.
	Cosigned []verify.SignedCheckpoint
}

// Files returns the folder's files by their paths, signed by [Key].
func (f Folder) Files() map[string]string {
	files := map[string]string{}
	statement := verify.Statement{
		TenantID: Tenant, Selection: f.Selection, ExportedAt: f.ExportedAt,
		Checkpoints: slices.Concat([]verify.SignedCheckpoint{{Note: f.Log.SignedCheckpoint(f.Log.Size())}}, f.Cosigned),
	}
	lines := []string{fmt.Sprintf("This folder holds %v.\n\n", f.Selection)}
	for i, trace := range f.Runs {
		run := trace.Run()
		run.Session = must(verify.OpenEvent(trace.Events[0])).TraceID
		var bundle strings.Builder
		listed := verify.ListedRun{File: fmt.Sprintf("runs/%d.json", i+1), MerkleRoot: must(verify.SignRun(&bundle, Key, run))}
		statement.Runs = append(statement.Runs, listed)
		files[listed.File] = bundle.String()
		lines = append(lines, listed.File+"  "+run.Session+"\n")
	}
	index := strings.Join(lines, "")
	statement.IndexHash = must(verify.HashIndex(strings.NewReader(index)))

	var listing, signed strings.Builder
	must(verify.WriteListing(&listing, f.Selection, each(f.Log.Events)))
	must(0, verify.SignStatement(&signed, Key, statement))
	files[verify.IndexFile], files[verify.ListingFile], files[verify.StatementFile] = index, listing.String(), signed.String()
	return files
}

// Size returns the number of events in t's log.
func (t *Trace) Size() int64 { return int64(len(t.Events)) }

// Slice returns t's events from one position up to another, counted from 0, with
// their payloads, as a log of their own.
func (t *Trace) Slice(from, to int) *Trace {
	part := new(Trace)
	for _, sealed := range t.Events[from:to] {
		e := must(verify.OpenEvent(sealed))
		part.log(sealed, e.ThisHash)
		if i := slices.IndexFunc(t.Payloads, func(p []byte) bool { return verify.PayloadRef(p) == e.PayloadRef }); i >= 0 {
			part.Payloads = append(part.Payloads, t.Payloads[i])
		}
	}
	return part
}

// Cosigned returns the log's checkpoint at a size, which the sample [Witness] saw
// some time after the sample runs' start.
func (t *Trace) Cosigned(size int64, after time.Duration) verify.SignedCheckpoint {
	note := t.SignedCheckpoint(size)
	return verify.SignedCheckpoint{Note: note + Witness.Line([]byte(note), after)}
}

// Day is the unit of [March]'s story.
const Day = 24 * time.Hour

// A Period is the log behind the published folder. Each trace is also there alone.
type Period struct {
	Folder
	February, Refund, Billing, Erased, April, Late *Trace
}

// March returns the export of the support agent's runs of March 2026, from a log
// that also holds a run of February, one of April and one of another agent.
func March() Period {
	step := func(kind string, at, recorded time.Duration, text string) Step {
		attrs := map[string]string{"channel": "otlp", "recorded_ns": strconv.FormatInt(start.Add(recorded).UnixNano(), 10)}
		return Step{Kind: kind, At: at, Attrs: attrs, Payload: fmt.Sprintf(`{"text":%q}`, text)}
	}
	at := func(kind string, when time.Duration, text string) Step { return step(kind, when, when, text) }
	billing := at("TOOL_EXEC", 5*Day, "Invoice 88 was sent.")
	billing.Agent = "billing-agent"
	p := Period{
		February: Record("february", "", at("PROMPT", -9*Day, "Where is order A-0977?"), at("REVIEW", Day, "Approved.")),
		Refund:   Record("refund", "", at("PROMPT", 2*Day, "Order A-1042 came late."), at("TOOL_EXEC", 2*Day+time.Second, "Refunded 8.50.")),
		Billing:  Record("billing", "", billing),
		Erased:   Record("erased", "", at("PROMPT", 9*Day, "My address has changed."), at("ERASURE", 20*Day, "The customer asked.")),
		April:    Record("april", "", at("PROMPT", 31*Day, "Cancel order A-1311.")),
		Late:     Record("late", "", step("PROMPT", 12*Day, 33*Day, "Is order A-1100 insured?")),
	}
	march := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	p.Folder = Folder{
		Selection:  verify.Selection{Agent: "support-agent", Since: march, Until: march.AddDate(0, 1, 0)},
		ExportedAt: start.Add(40 * Day),
		Log:        Join(p.February, p.Refund, p.Billing, p.Erased, p.April, p.Late),
		Runs:       []*Trace{p.Refund, p.Erased.Slice(1, 2), p.Late},
	}
	p.Cosigned = []verify.SignedCheckpoint{p.Log.Cosigned(p.Log.Size(), 34*Day)}
	return p
}
