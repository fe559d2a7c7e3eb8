package transcript

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

var (
	errDamaged = errors.New("a line is not a JSON object")
	errCrowded = fmt.Errorf("a line is refused: %w", rawjson.ErrCrowded)
	errTooLong = fmt.Errorf("a line is over the limit of %d MiB", event.MaxContent>>20)
)

// lines reads the JSON objects of a transcript, which come one to a line unless
// the file was indented.
type lines struct {
	in     *bufio.Reader
	offset int64 // of the next line
	line   []byte
}

func newLines(r io.Reader, offset int64) *lines {
	return &lines{in: bufio.NewReaderSize(lineFeeds{r}, 16<<10), offset: offset}
}

// lineFeeds turns each carriage return, which no JSON string can hold, into a line feed.
type lineFeeds struct{ io.Reader }

func (r lineFeeds) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if bytes.IndexByte(p[:n], '\r') >= 0 {
		copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	}
	return n, err
}

// next returns the next object. With [errDamaged] it returns the line's text,
// and after that, [errCrowded] or [errTooLong] the reading can go on. An object
// that is still being written gives [io.EOF].
func (l *lines) next() (string, error) {
	for {
		l.line = l.line[:0]
		last, err := l.read()
		indented := string(bytes.TrimSpace(last)) == "{"
		for indented && err == nil && !bytes.HasPrefix(last, []byte("}")) {
			last, err = l.read()
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
		object := jsontext.Value(bytes.TrimSpace(l.line))
		switch {
		case object.Kind() == '{' && object.Compact(rawjson.Lenient) == nil:
			if rawjson.CheckParts(object) != nil {
				return "", errCrowded
			}
			return string(object), nil
		case err != nil:
			return string(object), err
		case len(object) > 0:
			return string(object), errDamaged
		}
	}
}

// read adds one line to l.line, and returns it.
func (l *lines) read() ([]byte, error) {
	start, tooLong := len(l.line), false
	for {
		part, err := l.in.ReadSlice('\n')
		l.offset += int64(len(part))
		if tooLong = tooLong || len(l.line)+len(part) > event.MaxContent; !tooLong {
			l.line = append(l.line, part...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case tooLong:
			return nil, errTooLong
		default:
			return l.line[start:], err
		}
	}
}

// openRegular refuses a pipe or a device, which could hold the agent up for ever.
func openRegular(path string) (*os.File, fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("%s is not a regular file", path)
	}
	f, err := os.Open(path)
	return f, info, err
}
