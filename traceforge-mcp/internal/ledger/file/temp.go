package file

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
)

// notesSuffix names a folder beside the database with a note for each
// temporary file. A note holds the folder that the file is in, and has a lock
// that the file's maker holds.
const (
	notesSuffix = ".unfinished"
	heldSuffix  = ".lock"
)

// tempPath returns the file that a note stands for. Its name is not in the
// note, so a forged note cannot have anything else removed.
func tempPath(dir, note string) string {
	return filepath.Join(dir, ".traceforge-"+filepath.Base(note)+".partial")
}

// Temp returns an unused path in dir, for a file or a folder that is to hold
// recorded content for a while. The caller makes it, and calls remove when
// done. If the process is killed first, the next one to open the database
// removes it, as does an erasure.
func (f *File) Temp(dir string) (temp string, remove func(), err error) {
	path, err := f.Locate()
	if err != nil {
		return "", nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", nil, err
	}
	note := filepath.Join(path+notesSuffix, rand.Text())
	temp, held := tempPath(dir, note), flock.New(note+heldSuffix)
	if err = os.MkdirAll(filepath.Dir(note), 0o700); err == nil {
		err = held.Lock()
	}
	if readOnly(err) { // then nobody erases from this copy of the store
		return temp, func() { _ = os.RemoveAll(temp) }, nil
	}
	if err == nil {
		err = os.WriteFile(note, []byte(dir), 0o600)
	}
	remove = func() { _ = removeTemp(temp, note, held) }
	if err != nil {
		remove()
		return "", nil, err
	}
	return temp, remove, nil
}

func readOnly(err error) bool {
	return errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission)
}

// removeTemp removes a temporary file and, once that is gone, its note.
func removeTemp(temp, note string, held *flock.Flock) error {
	if err := os.RemoveAll(temp); err != nil {
		_ = held.Unlock()
		return fmt.Errorf("remove what a killed process left: %w", err)
	}
	return errors.Join(os.RemoveAll(note), held.Unlock(), os.RemoveAll(held.Path()))
}

// These name a copy that a job makes to take the database's place. If the job is
// killed, the next process removes the first kind, and keeps the second for the
// job to go on with. An erasure removes both.
const (
	CopySuffix     = ".new"
	KeptCopySuffix = ".compacting"
)

// RemoveCopies removes both kinds. The caller is in [File.Exclusively].
func RemoveCopies(path string) error {
	return errors.Join(os.RemoveAll(path+CopySuffix), os.RemoveAll(path+KeptCopySuffix))
}

// removeStrays removes the temporary files of processes that have died.
func removeStrays(path string) (err error) {
	job := flock.New(path + jobSuffix)
	if exists(path + CopySuffix) {
		if idle, _ := job.TryLock(); idle {
			err = errors.Join(os.Remove(path+CopySuffix), job.Unlock())
		}
	}
	notes, _ := os.ReadDir(path + notesSuffix) // there may be no such folder yet
	for _, entry := range notes {
		note := filepath.Join(path+notesSuffix, entry.Name())
		if filepath.Ext(note) == heldSuffix {
			continue
		}
		dir, readErr := os.ReadFile(note)
		if readErr != nil {
			continue // its maker has just removed it
		}
		held := flock.New(note + heldSuffix)
		if dead, _ := held.TryLock(); dead {
			err = errors.Join(err, removeTemp(tempPath(string(dir), note), note, held))
		}
	}
	return err
}
