package tools

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/fit"
	"agent-evidence.example/mcp.git/verify"
	"agent-evidence.example/mcp.git/verify/timestamp"
)

// maxSummary is the share of one reply that each part of a summary may take.
const maxSummary = 4000

const passProves = "VALID means that this is what the key's holder signed. " +
	"It does not show that everything was recorded, or that the agent did right."

// caveats gives what must be added to that for some types of evidence.
var caveats = map[string]string{
	verify.TypeComparison: " This bundle is a model comparison, not a record of a production run.",
	verify.TypePeriod:     " The folder is complete for the selection that its signer chose, up to period.through.",
}

var verifyBundleTool = newTool("verify_bundle", "Verify an evidence bundle",
	"Check offline that an evidence bundle is unchanged since the given key signed it, or that the folder "+
		"of an exported period lacks no run. The verdict is VALID, "+
		"TAMPERED_OR_INVALID, or one that means it could not be checked: UNSUPPORTED or KEY_MISMATCH. "+
		"Needs no API key and no network.",
	mcp.WithString("bundle_path", mcp.Required(),
		mcp.Description("The bundle's file, or a period's folder. Give an absolute path, or one that starts with ~.")),
	mcp.WithString("public_key_path", mcp.Required(),
		mcp.Description("A file with the signer's public key, in hex or PEM. Get it from the signer, never from the bundle.")),
	mcp.WithString("checkpoint_path",
		mcp.Description("Also prove the events against the checkpoint that you saved earlier in this file.")),
	mcp.WithString("witness_key",
		mcp.Description("Also require that this witness cosigned all the events: its verifier key, NAME+HASH+KEY. "+
			"Put spaces between several. The reply then says by when they existed.")),
	mcp.WithString("timestamp_root_path",
		mcp.Description("Also require an RFC 3161 timestamp over all the events, under a root certificate in this PEM file.")),
	mcp.WithOpenWorldHintAnnotation(false),
)

type verifyBundleArgs struct {
	BundlePath        string `json:"bundle_path"`
	PublicKeyPath     string `json:"public_key_path"`
	CheckpointPath    string `json:"checkpoint_path"`
	WitnessKey        string `json:"witness_key"`
	TimestampRootPath string `json:"timestamp_root_path"`
}

// check checks the bundle or the folder.
func (a verifyBundleArgs) check(ctx context.Context, key ed25519.PublicKey, required verify.Required) (*verify.Summary, error) {
	if folder := folderAt(ctx, a.BundlePath); folder != nil {
		summary, err := verify.Folder(folder, key, required)
		if err != nil {
			return nil, fmt.Errorf("bundle_path: cannot read the folder %s: %w", a.BundlePath, err)
		}
		return summary, nil
	}
	summary, _, err := readFile(ctx, "bundle_path", a.BundlePath, func(r io.Reader) (*verify.Summary, error) {
		return verify.BundleWith(r, key, required)
	})
	return summary, err
}

// required reads what the arguments ask the evidence to prove.
func (a verifyBundleArgs) required(ctx context.Context, key ed25519.PublicKey) (required verify.Required, err error) {
	if a.CheckpointPath != "" {
		saved, _, err := readFile(ctx, "checkpoint_path", a.CheckpointPath, func(r io.Reader) (verify.Checkpoint, error) {
			return verify.ReadCheckpoint(r, key)
		})
		if err != nil {
			return required, err
		}
		required.Saved = &saved
	}
	for witnessKey := range strings.FieldsSeq(a.WitnessKey) {
		witness, err := verify.ReadWitness(strings.NewReader(witnessKey))
		if err != nil {
			return required, fmt.Errorf("witness_key: %w", err)
		}
		required.Attesters = append(required.Attesters, witness)
	}
	if a.TimestampRootPath != "" {
		authority, _, err := readFile(ctx, "timestamp_root_path", a.TimestampRootPath, timestamp.ReadAuthority)
		if err != nil {
			return required, err
		}
		required.Attesters = append(required.Attesters, authority)
	}
	return required, nil
}

type verifyBundleReply struct {
	Verdict         verify.Verdict   `json:"verdict"`
	Errors          []jsontext.Value `json:"errors,omitzero"` // nil if nothing was checked
	Detail          string           `json:"detail,omitempty"`
	Action          string           `json:"action,omitempty"`
	ArtifactType    string           `json:"artifact_type,omitempty"`
	TenantID        jsontext.Value   `json:"tenant_id,omitzero"`
	Run             jsontext.Value   `json:"run,omitzero"`
	Comparison      jsontext.Value   `json:"comparison,omitzero"`
	Period          jsontext.Value   `json:"period,omitzero"`
	Attestations    jsontext.Value   `json:"attestations,omitzero"`
	UnsignedMembers jsontext.Value   `json:"unsigned_members,omitzero"`
	KeyFingerprint  string           `json:"key_fingerprint"`
	CheckedWith     string           `json:"checked_with_public_key_from"`
	WhatAPassProves string           `json:"what_a_pass_proves"`
	footer
}

func verifyBundle(ctx context.Context, c *call, args verifyBundleArgs) (any, error) {
	given, err := positionOf[uint32](c) // how many faults or findings earlier pages gave
	if err != nil {
		return nil, err
	}
	key, keyPath, err := readFile(ctx, "public_key_path", args.PublicKeyPath, verify.ReadPublicKey)
	if err != nil {
		return nil, err
	}
	required, err := args.required(ctx, key)
	if err != nil {
		return nil, err
	}
	summary, err := args.check(ctx, key, required)

	reply := &verifyBundleReply{Verdict: verify.VerdictOf(err), CheckedWith: keyPath, KeyFingerprint: verify.Fingerprint(key), WhatAPassProves: passProves}
	var shown, total int
	if err == nil {
		shown, total = reply.attest(c, summary, given)
	} else if tampered, ok := errors.AsType[*verify.TamperError](err); ok {
		c.notes = append(c.notes, tampered.Notes...)
		reply.ArtifactType = tampered.ArtifactType
		reply.Errors = fit.Take(c.page(reply), from(tampered.Faults, given), fit.MaxReply, bounded[string](maxRow))
		shown, total = len(reply.Errors), len(tampered.Faults)
	} else if unsupported, ok := errors.AsType[*verify.UnsupportedError](err); ok {
		c.notes = append(c.notes, unsupported.Notes...)
		reply.ArtifactType, reply.Detail = unsupported.ArtifactType, unsupported.Error()
		reply.Action = "This is not a finding of tampering. Check that the file is an evidence bundle; " +
			"if so, use a verifier that reads its format, or ask for a new export."
	} else if mismatch, ok := errors.AsType[*verify.KeyMismatchError](err); ok {
		c.notes = append(c.notes, mismatch.Notes...)
		reply.ArtifactType, reply.Detail = mismatch.ArtifactType, mismatch.Error()
		reply.Action = "The bundle was not checked. Get the signer's public key from the signer, " +
			"never from the bundle, and call verify_bundle again."
	} else if errors.Is(err, verify.ErrNotAttested) {
		return nil, fmt.Errorf("could not check: %w", errors.Unwrap(err)) // the file itself was read
	} else {
		return nil, err
	}

	reply.WhatAPassProves += caveats[reply.ArtifactType]
	reply.footer = c.last()
	if next := int(given) + shown; next < total {
		c.notef("This reply lists %d to %d of %d.", given+1, next, total)
		reply.footer = c.more(next)
	}
	return reply, nil
}

// attest says what valid evidence holds. It returns how many of a comparison's
// findings or a folder's runs it lists, after the first given, and how many there are.
func (r *verifyBundleReply) attest(c *call, summary *verify.Summary, given uint32) (shown, total int) {
	c.notes = append(c.notes, summary.Notes...)
	r.Errors, r.ArtifactType = []jsontext.Value{}, summary.ArtifactType
	r.TenantID = fit.Within(summary.TenantID, maxSummary)
	r.UnsignedMembers = fit.Within(summary.Unsigned, maxSummary)
	if summary.Attestations != nil {
		r.Attestations = fit.Within(summary.Attestations, maxSummary)
	}
	switch {
	case summary.Comparison != nil:
		head, findings := *summary.Comparison, summary.Comparison.Findings
		head.Findings = nil
		r.Comparison = fit.Within(head, maxSummary)
		rows := fit.Take(c.page(r), from(findings, given), fit.MaxReply, bounded[verify.Finding](maxFinding))
		r.Comparison = fit.Merge(r.Comparison, struct {
			Findings []jsontext.Value `json:"findings"`
		}{rows})
		return len(rows), len(findings)
	case summary.Period != nil:
		head, runs := *summary.Period, summary.Period.Runs
		head.Runs = nil
		r.Period = fit.Within(head, maxSummary)
		rows := fit.Take(c.page(r), from(runs, given), fit.MaxReply, bounded[verify.PeriodRun](maxRow))
		r.Period = fit.Merge(r.Period, struct {
			Runs []jsontext.Value `json:"runs"`
		}{rows})
		return len(rows), len(runs)
	}
	r.Run = fit.Within(summary.Run, maxSummary)
	return 0, 0
}
