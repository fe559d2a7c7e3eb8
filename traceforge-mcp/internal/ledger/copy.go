package ledger

import (
	"crypto/ed25519"
	"os"
	"path/filepath"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/file"
)

// OpenCopy returns the store at path for an auditor, as [Ledger.CheckedWith] does. The
// path is that of a store's folder, or of a backup's file.
func OpenCopy(path string, key ed25519.PublicKey) *Ledger {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() {
		return New(path).CheckedWith(key)
	}
	l := New(filepath.Dir(path)).CheckedWith(key)
	l.file = file.New(path, LockTimeout)
	return l
}

// AuditorKey returns the key that [OpenCopy] was given, or nil for any other store.
func (l *Ledger) AuditorKey() ed25519.PublicKey { return l.auditor }
