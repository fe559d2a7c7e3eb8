package verify

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"strings"
	"sync"
)

// Folder checks a folder that hands over a period: that key signed its statement
// and every bundle in it, and that the bundles hold each run which the signer's
// log has for the stated selection, from its first event to its last.
//
// The key's holder can list another log. To hold against them, the check needs a
// checkpoint that they could not choose: one that the caller saved, or one that a
// required [Witness] cosigned once the period was over. A run that was recorded
// after that checkpoint is outside the check, and so is one that never was.
//
// Success is about the selection in [PeriodSummary], which the signer chose.
// Compare it with what you asked for. The errors are those of [BundleWith].
func Folder(folder fs.FS, key ed25519.PublicKey, required Required) (*Summary, error) {
	if err := checkKeySize(key, ed25519.PublicKeySize); err != nil {
		return nil, err
	}
	f := &folderCheck{folder: folder, key: key, traces: map[digest]*heldTrace{}}
	err := f.read(StatementFile, func(r io.Reader) (err error) {
		f.statement, err = readStatement(r, key)
		return err
	})
	if err != nil {
		return nil, err
	}
	f.checkIndex()
	f.checkBundles()
	f.checkListing(required)

	// A file that could not be read does not excuse a fault in another.
	if err := cmp.Or(f.report.err(TypePeriod), f.unread); err != nil {
		return nil, err
	}
	return f.summary(required)
}

// A folderCheck is the state of one call to [Folder].
type folderCheck struct {
	folder    fs.FS
	key       ed25519.PublicKey
	statement Statement

	runs   []PeriodRun
	traces map[digest]*heldTrace // by the hash of the id
	// someUnread says that a bundle failed, so that traces lacks what it holds.
	someUnread bool
	listing    listing

	report report
	unread error // about the first file that could not be checked
}

// read applies use to a file of the folder, and names the file in any error.
func (f *folderCheck) read(name string, use func(io.Reader) error) error {
	info, err := fs.Stat(f.folder, name)
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is not a plain file")
	}
	var file fs.File
	if err == nil {
		file, err = f.folder.Open(name)
	}
	if err == nil {
		defer file.Close()
		err = use(file)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return fmt.Errorf("%s: %w", quoteIfOdd(name), err)
	}
	return nil
}

// failed takes the error from reading a file that the statement vouches for.
func (f *folderCheck) failed(name string, err error) {
	tampered, isTampered := errors.AsType[*TamperError](err)
	switch {
	case isTampered:
		for _, fault := range tampered.Faults {
			f.report.fault("%s: %s", quoteIfOdd(name), fault)
		}
		for _, note := range tampered.Notes {
			f.report.note(note)
		}
	case errors.Is(err, fs.ErrNotExist):
		f.report.fault("%s is missing from the folder", quoteIfOdd(name))
	case errors.Is(err, fs.ErrInvalid), VerdictOf(err) == KeyMismatch:
		f.report.fault("%v", err)
	default:
		f.unread = cmp.Or(f.unread, err)
	}
}

func (f *folderCheck) checkIndex() {
	var hash string
	err := f.read(IndexFile, func(r io.Reader) (err error) {
		hash, err = HashIndex(r)
		return err
	})
	if err != nil {
		f.failed(IndexFile, err)
	} else if hash != f.statement.IndexHash {
		f.report.fault("%s is not the index that was signed", IndexFile)
	}
}

// A heldRun is what is kept of a valid bundle.
type heldRun struct {
	PeriodRun
	traces []heldTrace
	err    error
}

// checkBundles checks each bundle by itself, on every core, and notes its traces.
func (f *folderCheck) checkBundles() {
	listed := f.statement.Runs
	held := make([]heldRun, len(listed))
	next := make(chan int)
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := range next {
				held[i].err = f.read(listed[i].File, func(r io.Reader) error { return f.checkBundle(r, listed[i], &held[i]) })
			}
		})
	}
	for i := range listed {
		next <- i
	}
	close(next)
	workers.Wait()

	f.runs = make([]PeriodRun, len(listed))
	for i, run := range held {
		if run.err != nil {
			f.failed(listed[i].File, run.err)
			f.someUnread = true
			continue
		}
		f.runs[i] = run.PeriodRun
		for j := range run.traces {
			trace := &run.traces[j]
			trace.run = &f.runs[i]
			if f.traces[trace.idHash] != nil {
				f.report.fault("%v: the folder holds it twice", trace)
			}
			f.traces[trace.idHash] = trace
		}
	}
}

// checkBundle checks that r holds the listed run, and fills in held.
func (f *folderCheck) checkBundle(r io.Reader, listed ListedRun, held *heldRun) error {
	d, err := readDocument(r)
	if err != nil {
		return err
	}
	summary, err := d.check(f.key, Required{})
	if err != nil {
		return err
	}
	run := summary.Run
	if run == nil || run.MerkleRoot != listed.MerkleRoot || summary.TenantID != f.statement.TenantID {
		return refusal("it is not the bundle that the statement lists")
	}
	held.PeriodRun = PeriodRun{File: listed.File, TraceID: strings.Clone(run.TraceID), Events: run.Events, Erased: d.chain.erased}
	held.traces = d.chain.originals.held()
	return nil
}

// unlisted names the files that the statement does not vouch for, but for those
// hidden ones that systems leave in any folder.
func (f *folderCheck) unlisted() (names []string) {
	listed := map[string]bool{StatementFile: true, ListingFile: true, IndexFile: true}
	for _, run := range f.statement.Runs {
		listed[run.File] = true
	}
	_ = fs.WalkDir(f.folder, ".", func(name string, file fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(file.Name(), "."); {
		case hidden && file.IsDir():
			return fs.SkipDir
		case err != nil || !hidden && !file.IsDir() && !listed[name]:
			names = append(names, name)
		}
		return nil
	})
	return names
}
