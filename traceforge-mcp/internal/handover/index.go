package handover

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/verify"
)

// taskWidth is how much of a run's task the index shows.
const taskWidth = 80

// Run is one row of a folder's index.
type Run struct {
	verify.ListedRun
	verify.Found
	ID, Status, Task string
	Started          time.Time
	Events           int64
	// Agent is the run's agent as it is read, and SealedAs those that its events of the
	// period seal.
	Agent    string
	SealedAs []string
	Erased   bool
}

func newRun(file string, s *catalog.Summary, exported ledger.Exported) Run {
	return Run{
		ListedRun: verify.ListedRun{File: file, MerkleRoot: exported.Root},
		ID:        s.ID, Status: s.Status(), Task: text.Brief(s.Task, taskWidth), Started: s.Started, Events: exported.Events,
		Agent: s.Agent, Erased: s.Erased(),
	}
}

// addTrace takes in what the log holds of one of the run's traces.
func (r *Run) addTrace(found verify.Found, agents []string) {
	r.Selected, r.Late = r.Selected || found.Selected, r.Late || found.Late
	for _, agent := range agents {
		if !slices.Contains(r.SealedAs, agent) {
			r.SealedAs = append(r.SealedAs, agent)
		}
	}
}

// marks lists what an auditor must know of some runs: the word in a run's row, and the
// sentence that follows the number of such runs.
var marks = []struct {
	word, sentence string
	applies        func(Run) bool
}{
	{"late", "happened in the period, and were recorded after it", func(r Run) bool { return r.Late }},
	{"erased", "were erased, so their content is not here", func(r Run) bool { return r.Erased }},
	{
		"other-agent", "are read as the runs of another agent than their events seal; the proof goes by the sealed one",
		func(r Run) bool { return r.SealedAs != nil && !slices.Contains(r.SealedAs, r.Agent) },
	},
	{
		"added", "fit the selection only as they are read, so nothing proves that others like them are here",
		func(r Run) bool { return !r.Selected },
	},
}

// Account says, in lines that are safe to print, what the folder holds and what it
// discloses of other runs.
func (r *Result) Account() []string {
	s := r.Statement.Selection
	lines := []string{fmt.Sprintf("It holds %v: %s with %s.", s, text.Count(len(r.Runs), "run"), text.Count(r.Events, "event"))}
	if s.Until.After(r.Statement.ExportedAt) || s.Until.IsZero() {
		lines = append(lines,
			"The period was not over, so it is complete only up to "+r.Statement.ExportedAt.Format(time.RFC3339)+".")
	}
	for _, mark := range marks {
		n := 0
		for _, run := range r.Runs {
			if mark.applies(run) {
				n++
			}
		}
		if n > 0 {
			lines = append(lines, fmt.Sprintf("Marked %q: %d run(s) that %s.", mark.word, n, mark.sentence))
		}
	}

	lines = append(lines,
		fmt.Sprintf("To prove that none is missing, %s accounts for all %s of the store. It discloses no content of any other run.",
			verify.ListingFile, text.Count(r.LogSize, "event")),
		"It shows each event's trace id and time, and of a review, erasure or comparison in the period also its kind, number and hashes.")
	if s.Agent != "" || s.Sender != "" {
		lines = append(lines, "Of other agents' and senders' events in the period, it shows all that is sealed: ids, times, "+
			"the names of the agent, sender, tool, model and provider, channel, status, tokens and cost.")
	}
	return lines
}

// index returns the text of the [verify.IndexFile].
func (r *Result) index() []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "This folder is from the store %s, and was signed on %s with the key %s.\n",
		r.Statement.TenantID, r.Statement.ExportedAt.Format(time.RFC3339), r.Fingerprint)
	fmt.Fprintf(&out, "%s\n\n", strings.Join(r.Account(), "\n"))
	fmt.Fprint(&out, "Check it:    evidence-verify FOLDER --pubkey KEY --witness-key WITNESS_KEY   (or --checkpoint FILE)\n",
		"Read a run:  traceforge-mcp show FOLDER/runs/FILE --pubkey KEY\n\n")

	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "STARTED\tRUN\tAGENT\tSEALED AS\tSTATUS\tEVENTS\tMARKS\tFILE\tTASK")
	for _, run := range r.Runs {
		var words []string
		for _, mark := range marks {
			if mark.applies(run) {
				words = append(words, mark.word)
			}
		}
		cells := []string{
			run.Started.UTC().Format(time.RFC3339), run.ID, run.Agent, strings.Join(run.SealedAs, ","), run.Status,
			fmt.Sprint(run.Events), strings.Join(words, ","), run.File, run.Task,
		}
		for i, cell := range cells {
			cells[i] = cmp.Or(text.Line(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // a buffer takes anything
	return out.Bytes()
}
