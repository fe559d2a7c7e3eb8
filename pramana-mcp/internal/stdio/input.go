package stdio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
)

// input is the client's stream as mcp-go should see it: whole lines, none blank
// or too long, and no end until every call is answered.
type input struct {
	lines   *bufio.Reader
	replies *output
	unread  []byte
	err     error
}

func newInput(r io.Reader, replies *output) *input {
	return &input{lines: bufio.NewReaderSize(r, 64<<10), replies: replies}
}

func (in *input) Read(p []byte) (int, error) {
	for len(in.unread) == 0 {
		if in.err != nil {
			in.replies.drain() // mcp-go cancels every call when its input ends
			return 0, in.err
		}
		in.unread = in.next()
	}
	n := copy(p, in.unread)
	in.unread = in.unread[n:]
	return n, nil
}

// next returns the next line to pass on, or nil for one that is not.
func (in *input) next() []byte {
	const tailSize = 256
	var line, tail []byte
	for in.err = bufio.ErrBufferFull; errors.Is(in.err, bufio.ErrBufferFull); {
		var chunk []byte
		chunk, in.err = in.lines.ReadSlice('\n')
		if len(line) <= MaxMessage {
			line = append(line, chunk...)
		}
		tail = append(tail[max(0, len(tail)-tailSize):], chunk[max(0, len(chunk)-tailSize):]...)
	}

	size := len(bytes.TrimRight(line, "\r\n"))
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	switch {
	case size > MaxMessage:
		in.refuse(idOf(line, tail))
		return nil
	case len(line) == 0:
		return nil
	}
	in.replies.expect(line)
	return append(line, '\n')
}

func (in *input) refuse(id jsontext.Value) {
	// A failed write stops the server, so there is nothing to do about it here.
	_, _ = fmt.Fprintf(in.replies, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":`+
		`"the message is over the limit of %d MiB, and was not read"}}`+"\n", id, mcp.INVALID_REQUEST, MaxMessage>>20)
}

// lastID matches an id that is a message's last member, where TypeScript puts it.
var lastID = regexp.MustCompile(`,\s*"id"\s*:\s*(0|-?[1-9]\d*|"[\w.:-]*")\s*}\s*$`)

// idOf finds a message's id in its head or its tail, so that the caller gets the
// refusal and does not wait for ever. It returns null if there is none.
func idOf(head, tail []byte) jsontext.Value {
	if match := lastID.FindSubmatch(tail); match != nil {
		return match[1]
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(head))
	for _, err := decoder.ReadToken(); err == nil; {
		var name, value jsontext.Value
		name, _ = decoder.ReadValue() // an error here repeats below
		isID := string(name) == `"id"`
		value, err = decoder.ReadValue()
		if kind := value.Kind(); err == nil && isID && (kind == jsontext.KindString || kind == jsontext.KindNumber) {
			return value
		}
	}
	return jsontext.Value("null")
}
