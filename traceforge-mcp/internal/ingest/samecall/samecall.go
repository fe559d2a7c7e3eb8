// Package samecall lets a coding agent's hook and the proxy in front of an MCP
// server find out that they are recording the same call.
//
// The two are separate processes, and the protocol does not tell a server whose
// session it serves. So whichever sees a call first leaves a notice in the store's
// folder, and the other takes it. A notice holds ids, and no content. Recording
// never depends on one: where it cannot be written, the call is in two runs.
package samecall

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Call says where one channel has recorded a call.
type Call struct{ TraceID, ParentID, CallID, Tool string }

// lifetimes says how long each channel's notice holds. A hook's comes before the
// call, which may wait for a person to approve it. The proxy's comes after.
var lifetimes = map[event.Channel]time.Duration{event.Hook: time.Hour, event.Proxy: 30 * time.Second}

// notice is the content of a file.
type notice struct {
	Call
	// Check and the file's name together are a checksum of the arguments, which is too
	// short to confirm a guess at them.
	Check byte
	Until time.Time
}

// place returns the file for a channel's notice of a call with some arguments. There
// are only so many, so those that nobody takes need not be cleared away.
func place(home string, by event.Channel, arguments string) (path string, check byte) {
	sum := crc32.ChecksumIEEE([]byte(chat.Canonical(cmp.Or(arguments, "{}"))))
	return filepath.Join(home, "bookmarks", "calls", fmt.Sprintf("%s-%02x", by, byte(sum))), byte(sum >> 8)
}

// Announce leaves a notice of a call in the folder of the store at home.
func Announce(home string, by event.Channel, c Call, arguments string) {
	path, check := place(home, by, arguments)
	text, err := json.Marshal(notice{c, check, time.Now().Add(lifetimes[by])})
	if err == nil && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = os.WriteFile(path, text, 0o600)
	}
}

// Take removes and returns the notice that a channel has left of such a call.
func Take(home string, by event.Channel, tool, arguments string) (Call, bool) {
	path, check := place(home, by, arguments)
	var n notice
	text, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(text, &n) != nil || n.Check != check || time.Now().After(n.Until) {
		return Call{}, false
	}
	sameTool := by == event.Hook && names(n.Tool, tool) || by == event.Proxy && names(tool, n.Tool)
	return n.Call, (sameTool || n.Tool == tool) && os.Remove(path) == nil
}

// names reports whether an agent's name for a tool is that of a server's tool,
// before which agents put the server's name and a separator.
func names(agents, servers string) bool {
	plain := func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			return c
		}
		return '_'
	}
	return strings.HasSuffix("_"+strings.Map(plain, agents), "_"+strings.Map(plain, servers))
}
