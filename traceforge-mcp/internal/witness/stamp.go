package witness

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"net/http"

	rfc3161 "github.com/digitorus/timestamp"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/verify/timestamp"
)

// stamp asks an authority for a token over a checkpoint's hash.
func (p Party) stamp(ctx context.Context, subject ledger.Attested) ([]ledger.Attested, error) {
	digest := timestamp.Digest([]byte(subject.Note))
	nonce, err := rand.Int(rand.Reader, big.NewInt(1<<62))
	if err != nil {
		return nil, err
	}
	request, err := (&rfc3161.Request{
		HashAlgorithm: crypto.SHA256, HashedMessage: digest[:], Certificates: true, Nonce: nonce,
	}).Marshal()
	if err != nil {
		return nil, err
	}
	r, err := post(ctx, p.url, "application/timestamp-query", request)
	if err != nil {
		return nil, err
	} else if r.status != http.StatusOK {
		return nil, r.unexpected()
	}
	token, err := rfc3161.ParseResponse(r.body)
	switch {
	case err != nil:
		return nil, fmt.Errorf("its reply holds no RFC 3161 token that can be checked: %s", text.Shorten(err.Error(), 150))
	case token.Nonce == nil || token.Nonce.Cmp(nonce) != 0:
		return nil, errors.New("its token is the answer to another request")
	}
	if subject.Attestation, err = timestamp.Inspect(token.RawToken, []byte(subject.Note)); err != nil {
		return nil, err
	}
	certificates := sha256.New()
	for _, certificate := range token.Certificates {
		certificates.Write(certificate.Raw)
	}
	subject.Party, subject.Token = hex.EncodeToString(certificates.Sum(nil)), token.RawToken
	return []ledger.Attested{subject}, nil
}
