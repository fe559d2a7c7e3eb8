package forward

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
)

// cursor says how much of the log a backend has acknowledged.
type cursor struct {
	Endpoint string `json:"endpoint"` // for whoever reads the file
	Sent     int64  `json:"sent"`     // events
	Hash     string `json:"hash"`     // of the last of them
}

// cursorFile is the place of one backend's cursor, held by one process.
type cursorFile struct {
	path, endpoint string
	lock           *flock.Flock
}

func openCursor(home string, backend *Backend) (*cursorFile, error) {
	sum := sha256.Sum256([]byte(backend.url))
	stem := filepath.Join(home, "forward", fmt.Sprintf("%x", sum[:8]))
	if err := os.MkdirAll(filepath.Dir(stem), 0o700); err != nil {
		return nil, fmt.Errorf("keep a cursor: %w", err)
	}
	f := &cursorFile{stem + ".json", backend.String(), flock.New(stem + ".lock")}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("keep a cursor: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another process is forwarding this store to %s", backend)
	}
	return f, nil
}

func (f *cursorFile) close() { _ = f.lock.Unlock() }

func (f *cursorFile) read() (c cursor, err error) {
	saved, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return cursor{}, nil
	} else if err != nil {
		return cursor{}, fmt.Errorf("read the cursor: %w", err)
	}
	if err := json.Unmarshal(saved, &c); err != nil {
		return cursor{}, hint.With(fmt.Errorf("the cursor %s is damaged: %w", f.path, err),
			"delete it, and the whole log is sent again")
	}
	return c, nil
}

func (f *cursorFile) write(c cursor) error {
	c.Endpoint = f.endpoint
	saved, err := json.Marshal(c)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(f.path), 0o700) // the store's folder may be a new one
	}
	if err == nil {
		err = atomicfile.WriteBytes(f.path, append(saved, '\n'))
	}
	if err != nil {
		return fmt.Errorf("save the cursor: %w", err)
	}
	return nil
}
