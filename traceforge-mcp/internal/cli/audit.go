package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
	"agent-evidence.example/mcp.git/verify"
)

// The verdicts of an audit.
const (
	auditSound     = "sound"
	auditTampered  = "tampered"
	auditUnchecked = "could_not_check"
)

// auditReport is what `audit --json` prints.
type auditReport struct {
	Verdict        string         `json:"verdict"`
	Error          string         `json:"error,omitempty"`
	Faults         []ledger.Fault `json:"faults"`
	FaultCount     int64          `json:"fault_count"`
	Events         int64          `json:"events"`
	Traces         int64          `json:"traces"`
	ErasedEvents   int64          `json:"erased_events"`
	StoreID        string         `json:"store_id,omitempty"`
	KeyFingerprint string         `json:"key_fingerprint,omitempty"`
	// Attestations has the word of each witness and authority that was required.
	Attestations []ledger.Testimony `json:"attestations,omitempty"`
	Notes        []string           `json:"notes"`
}

func (a *app) auditCommand() *cobra.Command {
	var checkpoint, pubkey string
	var asJSON bool
	var trusted trust
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Check the whole store",
		Long: "Check every payload, every chain, the log, its signed checkpoint and the index. Writers carry on\n" +
			"meanwhile. With --witness-key or --timestamp-root, that third party must vouch for every event,\n" +
			"or with --checkpoint for every event that it covers. With any of these, or --pubkey, every trace is\n" +
			"also read again, to check that no false summary was signed. That takes about three times as long.\n\n" +
			"Exit 0: sound. Exit 1: tampered. Exit 2: could not check.",
		Args:        cobra.NoArgs,
		Annotations: map[string]string{errorExitCode: "2"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := a.audit(cmd, pubkey, checkpoint, trusted)
			if asJSON {
				if err := printJSON(cmd.OutOrStdout(), report); err != nil {
					return err
				}
			} else {
				report.print(cmd.OutOrStdout(), cmd.ErrOrStderr())
			}
			if report.Verdict == auditTampered {
				return exitCode(1)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&pubkey, "pubkey", "", "check with this public `KEY` (hex, or a file) instead of the folder's own")
	cmd.Flags().StringVar(&checkpoint, "checkpoint", "", "also prove that the store extends the checkpoint saved in `FILE`")
	trusted.addFlags(cmd, "require")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func (a *app) audit(cmd *cobra.Command, pubkey, checkpoint string, trusted trust) (auditReport, error) {
	unchecked := func(err error) (auditReport, error) {
		return auditReport{Verdict: auditUnchecked, Error: err.Error()}, fmt.Errorf("could not check: %w", err)
	}
	var options ledger.AuditOptions
	var err error
	if cmd.Flags().Changed("pubkey") {
		if options.Key, err = readFileOrText("--pubkey", pubkey, verify.ReadPublicKey); err != nil {
			return unchecked(err)
		}
		a.store = catalog.OpenCopy(a.store.Dir(), options.Key)
	}
	if options.Saved, err = a.savedCheckpoint(cmd, checkpoint, options.Key); err != nil {
		return unchecked(err)
	}
	witnesses, authorities, err := trusted.read()
	if err != nil {
		return unchecked(err)
	}
	attesters := slices.Concat(witnesses, authorities)
	options.Reread = options.Key != nil || len(attesters) > 0

	ctx, stop := untilInterrupted(cmd)
	defer stop()
	var finish func()
	options.Progress, finish = term.Progress(cmd.ErrOrStderr(), "auditing")
	audited, err := a.store.Audit(ctx, options)
	var testimonies []ledger.Testimony
	if err == nil {
		testimonies, err = a.store.AuditAttestations(ctx, options.Key, attesters)
	}
	finish()

	report := auditReport{
		Verdict: auditSound, Events: audited.Events, Traces: audited.Traces,
		ErasedEvents: audited.Erased, StoreID: audited.Checkpoint.Origin, KeyFingerprint: audited.Fingerprint,
	}
	if tampered, ok := errors.AsType[*ledger.TamperError](err); ok {
		report.Verdict, report.Faults, report.Notes = auditTampered, tampered.Faults, []string{hint.Of(err)}
		report.FaultCount = max(audited.FaultCount, int64(len(tampered.Faults)))
		return report, err
	} else if err != nil {
		return unchecked(err)
	}
	report.Attestations = testimonies
	if err := requireTestimonies(attesters, testimonies, audited.Events, options.Saved); err != nil {
		return unchecked(err)
	}
	standings, _ := a.store.Standings() // which needs the folder's key, and an auditor's copy may have none
	for _, standing := range standings {
		if standing.Refused {
			report.Notes = append(report.Notes, standing.String())
		}
	}
	if options.Key == nil {
		report.Notes = append(report.Notes,
			"the key came from the store's own folder, where it can be swapped; an auditor brings --pubkey")
	}
	switch {
	case options.Saved != nil:
		report.Notes = append(report.Notes,
			fmt.Sprintf("the log extends the saved checkpoint of %d event(s)", options.Saved.Size))
	case witnesses != nil:
		report.Notes = append(report.Notes,
			"only --checkpoint, or asking the witness again, shows that no later events were dropped")
	default:
		report.Notes = append(report.Notes, "only --checkpoint shows a rollback, or a rewrite by the key's holder")
	}
	return report, nil
}

// requireTestimonies says which attester does not vouch for all of the events, if
// one does not. With a saved checkpoint, the events that it covers are enough.
func requireTestimonies(
	attesters []verify.Attester, testimonies []ledger.Testimony, events int64, saved *verify.Checkpoint,
) error {
	if saved != nil {
		events = saved.Size
	}
	for i, t := range testimonies {
		err := fmt.Errorf("the store is as its key signed it, but holds no proof of %v", attesters[i])
		if t.Kind != "" {
			err = fmt.Errorf("the store is as its key signed it, and its first %d event(s) %v, but the next %d lack that proof",
				t.Events, t.Attestation, events-t.Events)
		}
		if t.Kind == "" || t.Events < events {
			return hint.With(err, "get one with `traceforge-mcp checkpoint`; "+
				"if the store is in use, also give what that prints as --checkpoint")
		}
	}
	return nil
}

func (r auditReport) print(stdout, stderr io.Writer) {
	w := stdout
	switch r.Verdict {
	case auditUnchecked:
		return // the error says it
	case auditSound:
		fmt.Fprintf(w, "SOUND: %d event(s) in %d trace(s)", r.Events, r.Traces)
		if r.ErasedEvents > 0 {
			fmt.Fprintf(w, "; the content of %d was erased, on the record", r.ErasedEvents)
		}
		fmt.Fprintf(w, "\nstore %s, key %s\n", text.Line(r.StoreID), r.KeyFingerprint)
		for _, t := range r.Attestations {
			fmt.Fprintf(w, "%d of %d event(s) %v\n", min(t.Events, r.Events), r.Events, t.Attestation)
		}
	case auditTampered:
		w = stderr
		fmt.Fprintf(w, "TAMPERED: %d fault(s)\n", r.FaultCount)
		for _, fault := range r.Faults {
			fmt.Fprintln(w, "  -", text.Line(fault.String()))
		}
		if more := r.FaultCount - int64(len(r.Faults)); more > 0 {
			fmt.Fprintf(w, "  and %d more\n", more)
		}
	}
	for _, note := range r.Notes {
		fmt.Fprintln(w, "note:", note)
	}
}
