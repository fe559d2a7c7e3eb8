package ledger

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Exports finds the files in the store's folder for exports that hold a trace, so that
// an erasure can remove them. They can be exported again for as long as the trace is whole.
type Exports struct {
	ledger *Ledger
	files  map[string][]string // by id
}

// minSoughtID is the length from which an id in a file is no word there by chance.
const minSoughtID = 8

// FindExports looks for the files of the traces and sessions with the given ids. Those are
// the ones that are named after them and, of the files that a user named, any that has the id.
func (l *Ledger) FindExports(ids []string) (Exports, error) {
	found := Exports{l, map[string][]string{}}
	byPath, sought := map[string]string{}, map[string]bool{}
	for _, id := range ids {
		byPath[l.ExportPath(id)], sought[id] = id, len(id) >= minSoughtID
	}
	// With the separator, a link to a folder elsewhere is followed.
	folder := l.ExportsDir() + string(filepath.Separator)
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return unlessGone(err)
		}
		if id, named := byPath[path]; named {
			found.files[id] = append(found.files[id], path)
			return nil
		}
		if _, err := l.Head(strings.TrimSuffix(entry.Name(), ".json")); err == nil {
			return nil // it is another trace's
		}
		return unlessGone(found.search(path, sought))
	})
	if err != nil {
		return found, fmt.Errorf("look for exports: %w", err)
	}
	return found, nil
}

func (e Exports) search(path string, sought map[string]bool) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	seen, words := map[string]bool{}, bufio.NewScanner(f)
	words.Split(delimited)
	for words.Scan() {
		if sought[string(words.Bytes())] && !seen[words.Text()] {
			seen[words.Text()], e.files[words.Text()] = true, append(e.files[words.Text()], path)
		}
	}
	return words.Err()
}

// delimited splits a file into the strings of its JSON, or the texts of its HTML.
func delimited(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if at := bytes.IndexAny(data, `"<>`); at >= 0 {
		return at + 1, data[:at], nil
	}
	if atEOF || len(data) > bufio.MaxScanTokenSize/2 { // which is no id
		return len(data), nil, nil
	}
	return 0, nil, nil
}

// Remove removes the files that hold any of the ids, and tells the user of each.
func (e Exports) Remove(ids []string) error {
	for _, id := range ids {
		for _, path := range e.files[id] {
			if err := os.Remove(path); err == nil {
				e.ledger.Notify("removed the export %s", path)
			} else if unlessGone(err) != nil {
				return fmt.Errorf("remove an export: %w", err)
			}
		}
	}
	return nil
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
