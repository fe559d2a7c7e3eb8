package ledger

import (
	"io"

	"agent-evidence.example/mcp.git/verify"
)

// SignComparison writes c to w as a bundle signed with the store's key, and
// returns its content hash. It fills in the tenant. The time of signing is when the
// result was sealed, so the same c always gives the same bytes.
func (l *Ledger) SignComparison(w io.Writer, c verify.Comparison) (contentHash string, err error) {
	key, err := l.keys.Signer()
	if err != nil {
		return "", err
	}
	checkpoint, err := l.currentCheckpoint()
	if err != nil {
		return "", err
	}
	c.TenantID, c.SignedAt = checkpoint.Origin, c.Completed
	return verify.SignComparison(w, key.Private, c)
}
