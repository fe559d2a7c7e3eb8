package transcript

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/sink"
)

// bookmarksFolder is in the store's folder. It may be deleted at any time, which
// costs one more reading of each transcript.
const bookmarksFolder = "bookmarks"

// bookmark says how far a transcript has been read. It holds no content.
type bookmark struct {
	// offset is where the last event starts that was taken, and check is the start of
	// that event's key: enough to notice that the file has been rewritten, and too
	// little to confirm a guess at its text. With noCheck, reading starts again.
	offset int64
	check  string
	// version is the file's when it was read to its end, or noVersion.
	version string
}

const (
	checkLength = 4
	noCheck     = "-"
	noVersion   = "-"
)

// versionOf tells one state of a file from another without reading it. A file that
// has only just been written could change again within one tick of its clock.
func versionOf(info fs.FileInfo) string {
	tick := 20 * time.Millisecond
	if info.ModTime().Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	if time.Since(info.ModTime()).Abs() < tick {
		return noVersion
	}
	return strconv.FormatInt(info.Size(), 36) + "@" + strconv.FormatInt(info.ModTime().UnixNano(), 36)
}

// bookmarks are those of all the transcripts that go to one sink.
//
// They are the lines of one file, to which any process appends. Each batch ends with a
// line that has the sink's mark, so that a store which was replaced, or restored from
// a backup, is noticed. Nothing is flushed, since a line that is lost does no harm.
type bookmarks struct {
	file   string
	byName map[string]bookmark
}

func nameOf(path string) string {
	sum := sha256.Sum256([]byte(path))
	return hex.EncodeToString(sum[:12])
}

// markPrefix begins the line with the sink's mark.
const markPrefix = "@ "

func loadBookmarks(home, destination string, to sink.Sink) (*bookmarks, error) {
	b := &bookmarks{filepath.Join(home, bookmarksFolder, nameOf(destination)+".log"), map[string]bookmark{}}
	raw, _ := os.ReadFile(b.file)
	text, mark, found := cutLast(string(raw), "\n"+markPrefix)
	if !found {
		return b, nil
	}
	mark, _, _ = strings.Cut(mark, "\n")
	reached, err := to.Reached(mark)
	if err != nil {
		return nil, err
	}
	if !reached {
		if err := os.Remove(b.file); !errors.Is(err, fs.ErrNotExist) {
			return b, err
		}
		return b, nil
	}

	lines := 0
	for line := range strings.Lines(text) {
		lines++
		if fields := strings.Fields(line); len(fields) == 4 {
			offset, _ := strconv.ParseUint(fields[1], 10, 63)
			b.byName[fields[0]] = bookmark{int64(offset), fields[2], fields[3]}
		}
	}
	const slack = 1000
	if lines > 2*len(b.byName)+slack {
		return b, atomicfile.WriteBytes(b.file, batchOf(b.byName, mark))
	}
	return b, nil
}

func cutLast(text, separator string) (before, after string, found bool) {
	i := strings.LastIndex(text, separator)
	if i < 0 {
		return text, "", false
	}
	return text[:i], text[i+len(separator):], true
}

func batchOf(byName map[string]bookmark, mark string) (text []byte) {
	text = append(text, '\n') // after a line that was cut short
	for name, b := range byName {
		text = fmt.Appendln(text, name, b.offset, b.check, b.version)
	}
	return append(text, markPrefix+mark+"\n"...)
}

// save adds bookmarks whose events the sink has on disk.
func (b *bookmarks) save(byName map[string]bookmark, to sink.Sink) error {
	mark := to.Mark()
	if mark == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(b.file), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(b.file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(batchOf(byName, mark))
	return errors.Join(err, f.Close())
}
