package file

import (
	"errors"
	"fmt"
	"time"

	"github.com/gofrs/flock"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
)

// The lock files lie beside the database, and are never removed.
const (
	turnstileSuffix = ".turnstile"
	lockSuffix      = ".lock"
	jobSuffix       = ".rewrite-lock" // held while the file is copied or erased from
)

// ErrBusy is returned when a lock was not to be had in time. Nothing was
// written, and a retry may succeed.
var ErrBusy = errors.New("store busy")

// Lock takes the lock on the database at path, shared or exclusive.
//
// File locks are not fair: a process that unlocks and at once locks again
// starves the others. So each waits for the lock inside a turnstile, which
// the last holder must pass before it can come back.
func (f *File) Lock(path string, exclusive bool) (unlock func(), err error) {
	f.held.RLock()
	deadline := time.Now().Add(f.Timeout)
	turnstile, err := acquire(path+turnstileSuffix, true, deadline)
	if err == nil {
		defer turnstile.Unlock() //nolint:errcheck // closing the file releases it in any case
		var lock *flock.Flock
		if lock, err = acquire(path+lockSuffix, exclusive, deadline); err == nil {
			return func() { _ = lock.Unlock(); f.held.RUnlock() }, nil
		}
	}
	if !exclusive && readOnly(err) {
		return f.held.RUnlock, nil // an auditor's read-only copy; bbolt's own lock is enough
	}
	f.held.RUnlock()
	return nil, err
}

// Pause calls do at a time when this process does not hold the lock, and keeps
// the process from taking the lock until do returns.
func (f *File) Pause(do func()) {
	f.held.Lock()
	defer f.held.Unlock()
	do()
}

// Exclusively runs a long job that copies the database or erases from it,
// while no other such job runs. Transactions carry on meanwhile.
func (f *File) Exclusively(job func(path string) error) error {
	path, err := f.Locate()
	if err != nil {
		return err
	}
	lock, err := acquire(path+jobSuffix, true, time.Now().Add(f.Timeout))
	if errors.Is(err, ErrBusy) {
		return hint.With(err, "an erase, prune, compact, rebuild or backup is running; try again when it is done")
	} else if err != nil {
		return err
	}
	defer lock.Unlock() //nolint:errcheck // closing the file releases it in any case
	return job(path)
}

// acquire blocks in the kernel, as polling would cost most of the throughput.
func acquire(path string, exclusive bool, deadline time.Time) (*flock.Flock, error) {
	lock := flock.New(path)
	try, wait := lock.TryRLock, lock.RLock
	if exclusive {
		try, wait = lock.TryLock, lock.Lock
	}
	if ok, err := try(); err != nil {
		return nil, fmt.Errorf("lock the store: %w", err)
	} else if ok {
		return lock, nil
	}

	done := make(chan error, 1)
	go func() { done <- wait() }()
	select {
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("lock the store: %w", err)
		}
		return lock, nil
	case <-time.After(time.Until(deadline)):
		go func() { <-done; _ = lock.Unlock() }()
		return nil, busy(path)
	}
}

func busy(path string) error {
	return hint.With(fmt.Errorf("%w: another process holds %s", ErrBusy, path),
		"try again; if it lasts, look for a traceforge-mcp process that is suspended")
}
