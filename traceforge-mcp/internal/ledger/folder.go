package ledger

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/keys"
)

// reservedNames are the files and folders that mean something in a store's folder, beside
// those whose names start with the database's.
var reservedNames = []string{
	keys.PrivateFile, keys.PublicFile, "secrets.json", "prices.json", "token", "token.lock", "token-hashes",
	"tokens", "forward", "outbox", "bookmarks", "answers", "calls",
}

// Owns reports whether writing to path would replace a file of the store's
// folder, or make one that the recorder would take for its own. Links and
// other spellings of a path count. What lies in [Ledger.ExportsDir] does not.
func (l *Ledger) Owns(path string) bool {
	folder, _ := os.Stat(l.dir)
	parent, _ := filepath.Abs(filepath.Dir(path))
	if resolved, err := filepath.EvalSymlinks(parent); err == nil {
		parent = resolved
	}
	for at := filepath.Join(parent, filepath.Base(path)); at != filepath.Dir(at); at = filepath.Dir(at) {
		above, _ := os.Stat(filepath.Dir(at))
		name := strings.ToLower(filepath.Base(at))
		if os.SameFile(above, folder) && (strings.HasPrefix(name, dbFile) || slices.Contains(reservedNames, name)) {
			return true
		}
	}
	target, err := os.Stat(path)
	return err == nil && l.holds(l.dir, target)
}

// holds reports whether target is a file in dir, or in a folder below it.
func (l *Ledger) holds(dir string, target os.FileInfo) bool {
	entries, _ := os.ReadDir(dir) // what cannot be listed is not known to be the store's
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() {
			return path != l.ExportsDir() && l.holds(path, target)
		}
		own, err := os.Stat(path)
		return err == nil && os.SameFile(own, target)
	})
}

// WriteFile replaces the file at path with what write produces, whole or not
// at all. It is for recorded content: if the process is killed, the next one to
// open the store removes the unfinished file.
func (l *Ledger) WriteFile(path string, write func(io.Writer) error) error {
	temp, remove, err := l.file.Temp(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer remove()
	return atomicfile.WriteVia(path, temp, write)
}

// removeStrayExports removes the unfinished bundles under [Ledger.ExportsDir] of
// which there is no note.
func (l *Ledger) removeStrayExports() (err error) {
	names, _ := fs.Glob(os.DirFS(l.ExportsDir()), ".*.json.*") // the pattern is sound
	for _, name := range names {
		err = errors.Join(err, os.Remove(filepath.Join(l.ExportsDir(), name)))
	}
	return err
}
