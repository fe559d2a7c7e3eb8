package redact

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/bom"
)

// The tokens that open a store's server are found by their value, wherever they stand
// and whatever secrets.json says: whoever may read a run must not gain more by it.

// TokenPrefix starts each token that is made for a server, so that a recorder or a
// scanner on any machine knows it.
const TokenPrefix = "tfk_"

const (
	tokenMarker = markerStart + "traceforge-token]"
	tokenLength = 26 // after the prefix
	// minToken is the length below which a token is too likely to be a word as well.
	minToken = 8
	// notesFile has a line for each token that a server was given in its environment.
	notesFile = "token-hashes"
	// headLength is how much of such a token is noted, to find it by.
	headLength = 3
)

// ownTokens knows the tokens of one store.
type ownTokens struct {
	// parts are whole tokens and, of random ones, each half: a line may break within one.
	parts []tokenPart
	// notes has the text of the notes' file, and noted what it says.
	notes string
	noted []notedToken
	// named lists the files of the named tokens, each of which starts with a token's hash.
	named []string
}

// tokenPart is token[start:end].
type tokenPart struct {
	token      string
	start, end int
}

type notedToken struct {
	head   string
	length int
	hash   string
}

func hashOf(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// NoteToken lets every process that records in dir know a token that is in no file
// there. It keeps the token's hash, its length and its first three characters.
func NoteToken(dir, token string) error {
	path := filepath.Join(dir, notesFile)
	notes, _ := os.ReadFile(path) // without it, there are none yet
	if len(token) < minToken || strings.Contains(string(notes), hashOf(token)) {
		return nil
	}
	return atomicfile.WriteBytes(path, fmt.Appendln(notes, token[:headLength], len(token), hashOf(token)))
}

// reread returns the tokens of the store in dir, with those of o: a server that is
// running keeps its token when the file changes. What cannot be read holds no token
// that a server of this user has.
func (o ownTokens) reread(dir string) (now ownTokens, changed bool) {
	now.parts = slices.Clone(o.parts)
	now.add(os.Getenv("TRACEFORGE_TOKEN"))
	files := []string{filepath.Join(dir, "token")}
	outboxes, _ := os.ReadDir(filepath.Join(dir, "outbox"))
	for _, outbox := range outboxes {
		files = append(files, filepath.Join(dir, "outbox", outbox.Name(), "token"))
	}
	for _, file := range files {
		saved, _ := os.ReadFile(file)
		saved, _ = bom.Decode(saved)
		now.add(string(saved))
	}

	notes, _ := os.ReadFile(filepath.Join(dir, notesFile))
	now.notes = string(notes)
	for line := range strings.Lines(now.notes) {
		var n notedToken
		if _, err := fmt.Sscan(line, &n.head, &n.length, &n.hash); err == nil && n.length >= minToken {
			now.noted = append(now.noted, n)
		}
	}
	entries, _ := os.ReadDir(filepath.Join(dir, "tokens"))
	for _, entry := range entries {
		now.named = append(now.named, strings.TrimSuffix(entry.Name(), ".json"))
	}
	return now, len(now.parts) > len(o.parts) || now.notes != o.notes || !slices.Equal(now.named, o.named)
}

func (o *ownTokens) add(token string) {
	token = strings.TrimSpace(token)
	if token == "" {
		return
	}
	if len(token) < minToken {
		token = "Bearer " + token
	}
	token = strings.TrimPrefix(token, TokenPrefix)
	for _, spelling := range []string{token, strings.ToLower(token), strings.ToUpper(token)} {
		parts := []tokenPart{{spelling, 0, len(token)}}
		if half := len(token) / 2; half >= 12 && skip(token, 0, "") == len(token) && isRandom(token) {
			parts = []tokenPart{{spelling, 0, half}, {spelling, half, len(token)}}
		}
		if len(spelling) == len(token) && !slices.Contains(o.parts, parts[0]) {
			o.parts = append(o.parts, parts...)
		}
	}
}

// find returns an edit for each token in text, and for each half or more of one.
func (o *ownTokens) find(text string) (edits []edit) {
	if len(text) < minToken || len(text) < tokenLength/2 && len(o.parts)+len(o.noted) == 0 {
		return nil
	}
	found := func(start, end int) { edits = append(edits, edit{start, end, tokenMarker}) }
	each := func(anchor string, at func(int) (next int)) {
		for from := 0; ; {
			n := strings.Index(text[from:], anchor)
			if n < 0 {
				return
			}
			from = at(from + n)
		}
	}
	each(TokenPrefix, func(at int) int {
		end := skip(text[:min(at+len(TokenPrefix)+tokenLength, len(text))], at+len(TokenPrefix), "")
		if end-at >= len(TokenPrefix)+tokenLength/2 && isRandom(text[at:end]) || end-at == len(TokenPrefix)+tokenLength {
			found(at, end)
		}
		return at + 1
	})
	for _, p := range o.parts {
		each(p.token[p.start:p.end], func(at int) int {
			start, end := p.around(text, at)
			found(start, end)
			return end
		})
	}
	for _, n := range o.noted {
		each(n.head, func(at int) int {
			if end := at + n.length; end <= len(text) && hashOf(text[at:end]) == n.hash {
				found(at, end)
			}
			return at + 1
		})
	}
	if len(o.named) > 0 { // one may have lost its prefix, or its case
		for start, end := nextLongRun(text, 0); start < end; start, end = nextLongRun(text, end) {
			start += strings.LastIndexAny(text[start:end], "+/-_") + 1
			if end-start == tokenLength &&
				slices.Contains(o.named, hashOf(TokenPrefix+strings.ToUpper(text[start:end]))) {
				found(start, end)
			}
		}
	}
	return edits
}

// around returns the range of as much of the token as text has, given that the part is at at.
func (p tokenPart) around(text string, at int) (start, end int) {
	start, end = at, at+p.end-p.start
	for i := p.start; i > 0 && start > 0 && text[start-1] == p.token[i-1]; i-- {
		start--
	}
	for i := p.end; i < len(p.token) && end < len(text) && text[end] == p.token[i]; i++ {
		end++
	}
	return start, end
}
