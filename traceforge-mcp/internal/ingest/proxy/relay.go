package proxy

import (
	"bufio"
	"errors"
	"io"
	"sync"
)

// maxLine is the longest message that is parsed. It leaves room in an event
// for what the proxy adds.
const maxLine = 60 << 20

// relay copies lines from r to w until r ends, each one after allow has seen
// and allowed it. A line over [maxLine] is not held: oversized says whether it
// passes unseen.
func relay(r io.Reader, w *lineWriter, oversized func() bool, allow func(line []byte) bool) {
	lines := bufio.NewReaderSize(r, 64<<10)
	for {
		line, err := readLine(lines)
		if errors.Is(err, bufio.ErrBufferFull) {
			to := w
			if !oversized() {
				to = &lineWriter{w: io.Discard}
			}
			err = to.stream(line, lines)
		} else if len(line) > 0 && allow(line) {
			w.write(line)
		}
		if err != nil {
			return
		}
	}
}

// readLine returns a line with its newline, or the start of one that is too
// long with [bufio.ErrBufferFull].
func readLine(lines *bufio.Reader) (line []byte, err error) {
	for {
		part, err := lines.ReadSlice('\n')
		if line = append(line, part...); !errors.Is(err, bufio.ErrBufferFull) || len(line) >= maxLine {
			return line, err
		}
	}
}

// lineWriter writes whole lines from several goroutines. When its reader has
// gone it calls failed, once, and discards the rest.
type lineWriter struct {
	mu     sync.Mutex
	w      io.Writer
	failed func()
}

func (l *lineWriter) write(line []byte) {
	if len(line) > 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.put(line)
	}
}

// stream writes start and then the rest of its line, and returns a read error.
func (l *lineWriter) stream(start []byte, rest *bufio.Reader) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.put(start)
	for {
		part, err := rest.ReadSlice('\n')
		l.put(part)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (l *lineWriter) put(p []byte) {
	if _, err := l.w.Write(p); err != nil {
		l.w = io.Discard
		l.failed()
	}
}
