package witness

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/verify"
)

const addCheckpoint = "add-checkpoint"

// A refusal says that a witness has cosigned a history which the store's does not extend.
type refusal string

func (r refusal) Error() string { return string(r) }

// errOvertaken says that another process has shown a witness a later checkpoint.
var errOvertaken = errors.New("another process keeps showing it later checkpoints of this store")

// cosign asks a witness to cosign a checkpoint. The proof starts from old, the
// size that it is thought to have seen last, until it names another.
func (p Party) cosign(ctx context.Context, st *catalog.Store, subject ledger.Attested, old int64) ([]ledger.Attested, error) {
	size := subject.Checkpoint.Size
	old = min(old, size)
	for range maxTries {
		proof, err := st.Consistency(old, size)
		if err != nil {
			return nil, err
		}
		body := fmt.Appendf(nil, "old %d\n", old)
		for _, hash := range proof {
			body = fmt.Appendf(body, "%s\n", hash)
		}
		r, err := post(ctx, p.url.JoinPath(addCheckpoint),
			"text/plain; charset=utf-8", append(append(body, '\n'), subject.Note...))
		if err != nil {
			return nil, err
		}
		seen, notSize := strconv.ParseUint(strings.TrimSpace(string(r.body)), 10, 63)
		conflict := r.status == http.StatusConflict && notSize == nil
		switch {
		case r.status == http.StatusOK:
			return cosignatures(string(r.body), subject)
		case r.status == http.StatusUnprocessableEntity,
			// The protocol also has a conflict for another root at the same size.
			r.status == http.StatusConflict && old == size && (!conflict || int64(seen) == size):
			return nil, refusal(fmt.Sprintf("it has cosigned another history of the store's first %s",
				text.Count(old, "event")))
		case conflict && int64(seen) > size:
			return nil, aheadOfUs(st, int64(seen))
		case conflict:
			old = int64(seen)
		case r.status == http.StatusForbidden, r.status == http.StatusNotFound:
			return nil, hint.With(
				fmt.Errorf("%w, so it does not know this store, or this is no witness's address", r.unexpected()),
				"give the witness's operator the key that `traceforge-mcp key --format note` prints")
		default:
			return nil, r.unexpected()
		}
	}
	return nil, errOvertaken
}

// aheadOfUs explains a witness that has seen more events than it was just shown.
func aheadOfUs(st *catalog.Store, seen int64) error {
	size, err := st.SignedSize()
	switch {
	case err != nil:
		return err
	case size >= seen:
		return errOvertaken
	}
	return refusal(fmt.Sprintf("it has cosigned %s, and the store now has only %d", text.Count(seen, "event"), size))
}

// The limits on how many of a witness's keys are heeded, and on their names.
const (
	maxCosignatures = 4
	maxName         = 250
)

// splitSignature returns the name and the bytes in a signature line of a signed
// note. It returns no bytes for a line that would spoil the note that it was added to.
func splitSignature(line string) (name string, data []byte) {
	words := strings.Fields(line)
	if len(words) != 3 || line != "— "+words[1]+" "+words[2]+"\n" {
		return "", nil
	}
	data, err := base64.StdEncoding.Strict().DecodeString(words[2])
	name = words[1]
	isName := len(name) <= maxName && utf8.ValidString(name) && !strings.Contains(name, "+") && text.Line(name) == name
	if err != nil || !isName {
		return "", nil
	}
	return name, data
}

const mldsa44SignatureSize = 2420

// cosignatures reads a witness's reply. It passes over the lines that are not
// Ed25519 or ML-DSA-44 cosignatures with a time, since no verifier here could check them.
func cosignatures(reply string, subject ledger.Attested) (words []ledger.Attested, _ error) {
	for line := range strings.Lines(reply) {
		name, data := splitSignature(line)
		size := len(data) - 4 - 8 // less the key's id and the time
		known := size == ed25519.SignatureSize || size == mldsa44SignatureSize
		if !known || len(words) == maxCosignatures {
			continue
		}
		const year10000 = 253402300800
		if seconds := binary.BigEndian.Uint64(data[4:]); seconds > 0 && seconds < year10000 {
			subject.Attestation = verify.Attestation{
				Kind: verify.Cosignature, ExistedBy: time.Unix(int64(seconds), 0).UTC(), Says: name,
			}
			subject.Party, subject.Line = fmt.Sprintf("%s+%x", name, data[:4]), line
			words = append(words, subject)
		}
	}
	if words == nil {
		return nil, errors.New(
			"its reply holds no Ed25519 or ML-DSA-44 cosignature with a time, so this may be no witness's address")
	}
	return words, nil
}
