package team

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
)

// installedFile has the address of the server that a hook was last installed for.
func installedFile(home string) string { return filepath.Join(home, "outbox", "installed") }

// NoteInstalled remembers where the hook that has just been installed records: to the
// server at an address, or to this machine if that is empty.
func NoteInstalled(home, address string) error {
	if address != "" {
		return atomicfile.WriteBytes(installedFile(home), []byte(address+"\n")) // beside its token's folder
	}
	if err := os.Remove(installedFile(home)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Installed returns the address that [NoteInstalled] was last given.
func Installed(home string) (string, error) {
	address, err := os.ReadFile(installedFile(home))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(address)), err
}
