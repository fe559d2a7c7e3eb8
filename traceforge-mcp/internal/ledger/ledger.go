package ledger

import (
	"crypto/ed25519"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/file"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/keys"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/payload"
)

// The files in a store's folder.
const (
	dbFile        = "traces.db"
	exportsFolder = "exports"
)

// LockTimeout is how long a call waits for the store before it gives [ErrBusy].
const LockTimeout = 10 * time.Second

// A Filter changes a draft before anything of it is stored, or refuses it.
// It must be safe for concurrent use.
type Filter func(*event.Draft) error

// Ledger is a folder that holds, or will hold, a store. It is safe for
// concurrent use.
type Ledger struct {
	dir     string
	filters []Filter
	now     func() time.Time
	file    *file.File
	keys    *keys.Folder

	checked atomic.Pointer[signedCheckpoint] // the checkpoint last signed or checked
	state   atomic.Pointer[signedState]      // and the same of the index's state
	auditor ed25519.PublicKey                // if set, reads are checked with this key
	queue   queue
	packer  payload.Packer

	unsaved  unsaved
	firstUse sync.Once
	reporter Reporter
	notices  sync.Map // the messages that the reporter has had
}

// New returns the store in dir, whose every write passes through filters. It
// touches no file: the first write makes the folder, the key and the database,
// and until then the store reads as empty.
func New(dir string, filters ...Filter) *Ledger {
	db := file.New(filepath.Join(dir, dbFile), LockTimeout)
	db.Unfinished = deleteMore
	return &Ledger{dir: dir, filters: filters, now: time.Now, keys: keys.In(dir), file: db}
}

// CheckedWith returns the same store, for reads that are checked with an auditor's key
// and change nothing.
func (l *Ledger) CheckedWith(key ed25519.PublicKey) *Ledger {
	return &Ledger{dir: l.dir, file: l.file, keys: l.keys, auditor: key}
}

// Dir returns the store's folder.
func (l *Ledger) Dir() string { return l.dir }

// PublicKey returns the key that reads are checked with. A copy of the store
// that was handed over without its signing key still has the public one.
func (l *Ledger) PublicKey() (ed25519.PublicKey, error) { return l.keys.Public() }

// ExportsDir returns the folder for bundles that are written on request.
func (l *Ledger) ExportsDir() string { return filepath.Join(l.dir, exportsFolder) }

// Pause calls f at a time when this process does not hold the store's lock,
// and keeps it from taking the lock until f returns.
func (l *Ledger) Pause(f func()) { l.file.Pause(f) }
