package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
)

const byteOrderMark = "\uFEFF"

const tooLong = "the message is over the limit of 16 MiB, and nothing of it was stored; send less, such as the start of a long result"

// readLine returns the next line, which the caller may keep, without the white
// space and byte order mark around it. A last line may come with io.EOF.
//
// Of a line longer than maxMessage only the two ends are returned, with over set.
func readLine(r *bufio.Reader) (line []byte, over bool, err error) {
	const end = 1024
	for {
		var chunk []byte
		chunk, err = r.ReadSlice('\n')
		line = append(line, chunk...)
		if over = over || len(bytes.TrimRight(line, "\r\n")) > maxMessage || len(line) > maxMessage+end; over {
			line = slices.Concat(line[:end], line[len(line)-end:])
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return bytes.TrimSpace(bytes.TrimPrefix(line, []byte(byteOrderMark))), over, err
		}
	}
}

// refuseLong answers a line of which only the ends were kept. Clients write the
// id either before params or last, and without it they would wait for ever.
func refuseLong(ends []byte) mcp.JSONRPCMessage {
	const member = `"id"\s*:\s*(-?\d+|"[^"\\]*")`
	pattern := regexp.MustCompile(`^\{[^{]*?` + member + `|,\s*` + member + `[^{}]*\}$`)
	var id mcp.RequestId
	if match := pattern.FindSubmatch(ends); match != nil {
		_ = json.Unmarshal(slices.Concat(match[1], match[2]), &id) // or it stays null
	}
	return mcp.NewJSONRPCError(id, mcp.INVALID_REQUEST, tooLong, nil)
}
