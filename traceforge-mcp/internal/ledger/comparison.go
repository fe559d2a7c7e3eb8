package ledger

import (
	"io"

	"agent-evidence.example/mcp.git/verify"
)

// SignComparison writes c to w as a bundle signed with the store's key, and
// returns its content hash. It fills in the tenant and the time of signing.
func (s *Ledger) SignComparison(w io.Writer, c verify.Comparison) (contentHash string, err error) {
	key, err := s.keys.Signer()
	if err != nil {
		return "", err
	}
	checkpoint, err := s.currentCheckpoint()
	if err != nil {
		return "", err
	}
	c.TenantID, c.SignedAt = checkpoint.Origin, s.now()
	return verify.SignComparison(w, key.Private, c)
}
