package ledger

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/file"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/tree"
	"agent-evidence.example/mcp.git/verify"
)

// Init makes the store if there is none, and returns its public key. No write
// needs it.
func (l *Ledger) Init() (ed25519.PublicKey, error) {
	_, err := l.locate()
	if errors.Is(err, errNoStore) {
		err = l.create()
	}
	if err != nil {
		return nil, err
	}
	return l.PublicKey()
}

// create makes the folder, the key and the database, unless another process
// gets there first. The database comes last and whole, by a rename, so that
// where it exists its key was saved.
func (l *Ledger) create() (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("create the store: %w", err)
		}
	}()
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(l.dir, dbFile)
	unlock, err := l.file.Lock(path, true)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	key, err := l.keys.Create()
	if err != nil {
		return err
	}
	checkpoint, err := verify.Checkpoint{Origin: uuid.NewString(), Root: new(tree.Edge).Root()}.Sign(key.Private)
	if err != nil {
		return err
	}
	temp := path + ".first"
	defer os.Remove(temp)
	if err := createDB(temp, checkpoint); err != nil {
		return err
	}
	return atomicfile.Replace(path, temp)
}

// unsynced is for a file that nobody else sees before it has been flushed.
var unsynced = file.Unsynced

// createDB replaces the file at path with an empty store, not yet flushed.
func createDB(path string, checkpoint []byte) error {
	return file.Create(path, func(b *bbolt.Tx) error { return initialize(b, checkpoint) })
}
