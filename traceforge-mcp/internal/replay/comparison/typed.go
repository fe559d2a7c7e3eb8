package comparison

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
)

// typed is the free text of a comparison's command line. It may quote any of the runs,
// as a program's task does, and there is no telling which. So it is stored as one random
// share for each run, and erasing any of them leaves nothing of it.
type typed struct {
	Command []string `json:"command"`
	Ignore  []string `json:"ignore"`
	Set     []string `json:"set"`
}

// takeTyped leaves in h only the program's name and the ignored keys, and returns it all.
func (h *Heading) takeTyped() typed {
	t := typed{h.Change.Command, h.Ignore, h.Change.Set}
	ignore, _ := compare.ParseIgnore(h.Ignore) // the comparison has read them
	h.Change.Command, h.Ignore, h.Change.Set = t.Command[:min(len(t.Command), 1)], ignore.Keys, nil
	return t
}

// split returns n shares, all of which together give t by exclusive or.
func (t typed) split(n int) (shares []string) {
	rest, _ := json.Marshal(t, rawjson.Lenient) // of strings
	for range n - 1 {
		share := make([]byte, len(rest))
		rand.Read(share)
		subtle.XORBytes(rest, rest, share)
		shares = append(shares, hex.EncodeToString(share))
	}
	return append(shares, hex.EncodeToString(rest))
}

// putTyped restores what the shares hold. It leaves h as it is if there are none.
func (h *Heading) putTyped(shares []string) {
	var whole []byte
	for i, encoded := range shares {
		share, _ := hex.DecodeString(encoded)
		if i == 0 {
			whole = make([]byte, len(share))
		}
		subtle.XORBytes(whole, whole, share)
	}
	var t typed
	if json.Unmarshal(whole, &t, rawjson.Lenient) == nil {
		h.Change.Command, h.Ignore, h.Change.Set = t.Command, t.Ignore, t.Set
	}
}
