package verify

import (
	"bufio"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/verify/internal/canon"
	"agent-evidence.example/mcp.git/verify/internal/stream"
)

// The files of a folder, beside the bundles that its statement names.
const (
	StatementFile = "statement.json" // from [SignStatement]
	ListingFile   = "log.json"       // from [WriteListing]
	IndexFile     = "index.txt"      // for people, in the signer's own words
)

const statementVersion = 1

// A Statement is a signer's claim that a folder holds all the runs of a selection.
type Statement struct {
	TenantID  string    `json:"tenant_id"`
	Selection Selection `json:"selection"`
	// ExportedAt is when the folder was made. If the period had not ended by
	// then, the claim goes no further.
	ExportedAt time.Time `json:"exported_at"`
	// Checkpoints begins with the checkpoint of the log as it is listed. The others
	// are the same or earlier ones, which third parties have signed.
	Checkpoints []SignedCheckpoint `json:"checkpoints"`
	Runs        []ListedRun        `json:"runs"`
	// IndexHash is what [HashIndex] gives for the folder's index.
	IndexHash string `json:"index_hash"`
}

// A SignedCheckpoint is a checkpoint with what third parties say of it.
type SignedCheckpoint struct {
	Note       string   `json:"checkpoint"` // from [Checkpoint.Sign], and then any cosignatures' lines
	Timestamps [][]byte `json:"timestamps,omitempty"`
}

// A ListedRun names one bundle of a folder.
type ListedRun struct {
	File       string `json:"file"` // its path within the folder, with slashes
	MerkleRoot string `json:"merkle_root"`
}

// statementFile is a statement as it is written.
type statementFile struct {
	ArtifactType  string `json:"artifact_type"`
	FormatVersion int    `json:"format_version"`
	Statement
	ContentHash string `json:"content_hash,omitzero"`
	Signature   string `json:"signature_hex,omitzero"`
	Signer      string `json:"signer_public_key_hex,omitzero"`
}

// SignStatement writes s, signed by key, as a folder's [StatementFile]. It signs
// what it is given: only [Folder] finds out whether that is true.
func SignStatement(w io.Writer, key ed25519.PrivateKey, s Statement) error {
	if err := checkKeySize(key, ed25519.PrivateKeySize); err != nil {
		return err
	}
	file := statementFile{ArtifactType: TypePeriod, FormatVersion: statementVersion, Statement: s}
	content, err := json.Marshal(file)
	if err == nil {
		content, file.ContentHash, err = SealPayload(content)
	}
	if err != nil {
		return fmt.Errorf("sign statement: %w", err)
	}
	hash := sha256.Sum256(content)
	file.Signature = hex.EncodeToString(ed25519.Sign(key, hash[:]))
	file.Signer = fmt.Sprintf("%x", key.Public())
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.WithIndent("  ")), file)
}

// readStatement checks that key signed the statement in r.
func readStatement(r io.Reader, key ed25519.PublicKey) (Statement, error) {
	d, err := scan(r, false)
	if err != nil {
		return Statement{}, err
	}
	if d.artifactType() != TypePeriod || d.version() != statementVersion {
		return Statement{}, &UnsupportedError{
			Reason: fmt.Sprintf("%s is not a %s of format_version %d", StatementFile, TypePeriod, statementVersion),
			Notes:  []string{noteNewer},
		}
	}
	_, err = d.checkContent(key, "statement")
	if err != nil {
		return Statement{}, err
	}
	// A member that was passed over might narrow the claim.
	var file statementFile
	err = json.Unmarshal(object(d.members), &file, json.RejectUnknownMembers(true))
	if err != nil || len(file.Checkpoints) == 0 || len(file.Checkpoints) > maxProofs || file.ExportedAt.IsZero() {
		d.report.fault("the statement's members are not those of the format")
	}
	return file.Statement, d.report.err(TypePeriod)
}

// HashIndex returns the hash of a folder's [IndexFile]. Its encoding, line
// endings, indentation and blank lines make no difference.
func HashIndex(r io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(decodeText(r), maxSealed+1))
	if err != nil {
		return "", err
	}
	if len(text) > maxSealed {
		return "", errTooLarge
	}
	return PayloadRef([]byte(strings.Join(trimmedLines(string(text)), "\n"))), nil
}

// A Found says what a log holds of one trace, for some selection.
type Found struct {
	// Selected says that the folder must hold the trace.
	Selected bool
	// Late says that one of its events occurred in the period, and was recorded after it.
	Late bool
}

// WriteListing writes a folder's [ListingFile]. The events are all those of the
// log, in its order, as [Event.Seal] returned them. It returns, by their ids, the
// traces that are selected or late.
//
// An event that occurred in the period is listed whole, which is without its
// payload. Of any other, only the trace id and the time are shown, and of a
// review, an erasure or a comparison in the period also the kind, the number and
// the hashes.
func WriteListing(w io.Writer, s Selection, events iter.Seq2[[]byte, error]) (map[string]Found, error) {
	out := bufio.NewWriterSize(w, 64<<10) // which keeps its first error
	traces := map[string]Found{}
	line := []byte(`{"events": [` + "\n")
	for sealed, err := range events {
		if err != nil {
			return nil, err
		}
		e := readEntry(stream.Item{Canonical: sealed})
		switch {
		case e.err != nil:
			err = e.err
		case !s.Spans(e.time):
			line, err = appendEnd(line, canon.Value(sealed), fromTrace)
		case slices.Contains(oversightKinds, e.kind):
			line, err = appendEnd(line, canon.Value(sealed), fromKind)
		default:
			line = append(line, sealed...)
		}
		if err == nil {
			_, err = out.Write(line)
		}
		if err != nil {
			return nil, fmt.Errorf("list an event: %w", err)
		}
		line = append(line[:0], ",\n"...)

		before := traces[e.traceID]
		found := Found{Selected: before.Selected || s.fits(&e), Late: before.Late || s.late(&e)}
		if found != before {
			traces[strings.Clone(e.traceID)] = found
		}
	}
	if line[0] == '{' {
		return nil, errors.New("a listing needs at least one event")
	}
	fmt.Fprint(out, "\n]}\n")
	return traces, out.Flush()
}
