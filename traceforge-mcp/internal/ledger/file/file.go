// Package file lets many processes share one bbolt file safely. It knows
// nothing of what the file holds.
//
// The file is opened for each transaction, behind a fair lock. Damage is named
// rather than passed over, deleted content can be overwritten in place, and
// what a killed process left unfinished is cleared up by the next one.
package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
)

var (
	// ErrNone is returned when the database does not exist yet.
	ErrNone = errors.New("nothing has been recorded there")
	// ErrDamaged is returned when the file is not a whole bbolt database.
	ErrDamaged = errors.New("is damaged")
	// ErrBug is returned for a panic in a transaction that is not the file's doing.
	// The transaction has changed nothing.
	ErrBug = errors.New("internal error")
)

// Damaged returns an [ErrDamaged] that names the file and the cause.
func Damaged(path string, cause any) error {
	return hint.With(fmt.Errorf("%s %w: %v", path, ErrDamaged, cause),
		"restore it from a backup, or rename the store's folder and the next write starts a new store")
}

// File is a database that may not exist yet. It holds nothing open, and is
// safe for concurrent use.
type File struct {
	// Timeout is how long a call waits for a lock before it gives [ErrBusy].
	Timeout time.Duration
	// Unfinished, if set, goes on with the deletions that an erasure has left for later
	// transactions, and reports whether any are left then.
	Unfinished func(*bbolt.Tx) (more bool, err error)

	name    string
	real    atomic.Pointer[string] // name without links, once it is known to exist
	held    sync.RWMutex           // read-locked by each holder of the lock
	erasing atomic.Bool            // this process is in [File.Erase]
}

// New returns the database at path. It touches no file.
func New(path string, timeout time.Duration) *File { return &File{Timeout: timeout, name: path} }

// Locate returns the real path of the database, so that processes which reach
// it by different links share one lock. It first finishes what a killed
// process left undone, so the caller must not hold the lock.
func (f *File) Locate() (string, error) {
	if known := f.real.Load(); known != nil && exists(*known) {
		f.finishScrub(*known)
		return *known, nil
	}
	if _, err := os.Lstat(f.name); errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s: %w", filepath.Dir(f.name), ErrNone)
	}
	path, err := filepath.EvalSymlinks(f.name)
	if err != nil {
		return "", fmt.Errorf("open the store: %w", err)
	}
	f.real.Store(&path)
	_ = removeStrays(path) // an erasure tries again, and reports a failure
	f.finishScrub(path)
	return path, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Locked runs do in a transaction, under the lock. A write is on disk when it
// returns. Calls must not be nested.
func (f *File) Locked(write bool, do func(*bbolt.Tx) error) error {
	path, err := f.Locate()
	if err != nil {
		return err
	}
	unlock, err := f.Lock(path, write)
	if err != nil {
		return err
	}
	defer unlock()
	if write {
		return f.write(path, do)
	}
	return Transact(path, bbolt.Options{ReadOnly: true}, do)
}

// Unsynced is for a file that nobody else sees before it has been flushed.
var Unsynced = bbolt.Options{NoSync: true, NoGrowSync: true}

// Create replaces the file at path with a new database, which initialize lays
// out. It is not flushed.
func Create(path string, initialize func(*bbolt.Tx) error) error {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	return open(path, Unsynced, func(*os.File) error { return nil }, initialize)
}

// Transact runs do in one transaction on the database at path. The caller
// holds the lock, unless nobody else knows of the file.
func Transact(path string, options bbolt.Options, do func(*bbolt.Tx) error) error {
	return open(path, options, func(f *os.File) error {
		_, err := checkHeaders(f)
		return err
	}, do)
}

// open runs one transaction on an existing file that passes check. bbolt
// panics or faults on a damaged page, which becomes an error here.
func open(path string, options bbolt.Options, check func(*os.File) error, do func(*bbolt.Tx) error) (err error) {
	flag := os.O_RDWR
	if options.ReadOnly {
		flag = os.O_RDONLY
	}
	f, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return fmt.Errorf("open the store: %w", err)
	}
	if err := check(f); err != nil {
		return errors.Join(err, f.Close())
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			abandon(f)
			err = explainPanic(path, cause)
		}
	}()

	options.OpenFile = func(string, int, os.FileMode) (*os.File, error) { return f, nil }
	options.Timeout = time.Second // only a program that ignores our lock can make it wait
	options.NoStatistics = true
	db, err := bbolt.Open(path, 0, &options)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return busy(path)
	case errors.As(err, new(syscall.Errno)): // such as no memory to map the file
		return fmt.Errorf("open the store: %w", err)
	case err != nil:
		return Damaged(path, err)
	}
	defer db.Close() // a commit is on disk before it returns
	if options.ReadOnly {
		return db.View(do)
	}
	return db.Update(func(tx *bbolt.Tx) error {
		db.AllocSize = growth(tx.Size())
		return do(tx)
	})
}

// explainPanic returns the error for the panic that is being recovered from. The file
// is damaged only if reading its map faulted, or if bbolt itself gave up.
func explainPanic(path string, cause any) error {
	_, faulted := cause.(interface{ Addr() uintptr })
	origin := panicOrigin()
	if faulted || strings.HasPrefix(origin.Function, "go.etcd.io/bbolt") {
		return Damaged(path, fmt.Sprintf("a page cannot be read (%v)", cause))
	}
	return hint.With(fmt.Errorf("%w at %s:%d: %v", ErrBug, filepath.Base(origin.File), origin.Line, cause),
		"this is a bug in traceforge-mcp, and has changed nothing in the store; please report it")
}

// panicOrigin returns the innermost frame outside the standard library that led to the
// panic that is being recovered from.
func panicOrigin() runtime.Frame {
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for panicking := false; ; {
		frame, more := frames.Next()
		host, _, hasPath := strings.Cut(frame.Function, "/")
		if !more || panicking && hasPath && strings.Contains(host, ".") {
			return frame
		}
		panicking = panicking || frame.Function == "runtime.gopanic"
	}
}

// growth returns how much room a file of the given size takes in advance when
// it is full. bbolt's own rule doubles a small file, and then adds 16 MB. On
// Windows bbolt ignores this, and makes the file as large as its memory map.
func growth(size int64) int { return int(min(max(size/64, 128<<10), 16<<20)) }
