// Package token keeps the tokens that open a server: its own, and the named ones
// that are given to a team.
//
// A named token is one small file, whose name is the token's hash. A server looks
// for that file at each request, so adding and revoking take effect at once.
package token

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/redact"
)

// OwnName is the sender's name of whoever holds the server's own token.
const OwnName = "admin"

const maxName = 64

func newToken() string { return redact.TokenPrefix + rand.Text() }

// ErrUnknown is returned for a token that was never added, or has been revoked.
var ErrUnknown = errors.New("the token is wrong, or has been revoked")

// Hash stands for a token wherever one is kept. Tokens are random, so it needs
// no salt.
type Hash [sha256.Size]byte

// HashOf returns the hash of a token.
func HashOf(token string) Hash { return sha256.Sum256([]byte(token)) }

// Holder describes a named token.
type Holder struct {
	Name  string      `json:"name"`
	Role  caller.Role `json:"role"`
	Added time.Time   `json:"added"`

	path string
}

// Folder holds the named tokens of a store.
type Folder struct{ dir string }

// In returns the named tokens of the store in home.
func In(home string) Folder { return Folder{filepath.Join(home, "tokens")} }

func (f Folder) path(h Hash) string { return filepath.Join(f.dir, hex.EncodeToString(h[:])+".json") }

// Find returns who holds the token with the given hash, or [ErrUnknown].
func (f Folder) Find(h Hash) (Holder, error) { return read(f.path(h)) }

func read(path string) (Holder, error) {
	h := Holder{path: path}
	saved, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return h, ErrUnknown
	} else if err != nil {
		return h, err
	}
	if err := cmp.Or(json.Unmarshal(saved, &h), h.check()); err != nil {
		return h, hint.With(fmt.Errorf("%s is damaged: %w", path, err), "delete the file, and add its token again")
	}
	return h, nil
}

func (h Holder) check() error {
	const legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_@+"
	switch {
	case h.Name == "" || len(h.Name) > maxName || strings.Trim(h.Name, legal) != "":
		return fmt.Errorf("a name is 1 to %d ASCII letters, digits and signs of .-_@+, and %.80q is not", maxName, h.Name)
	case strings.EqualFold(h.Name, OwnName):
		return fmt.Errorf("the name %q belongs to the server's own token", OwnName)
	case !slices.Contains(caller.Roles, h.Role):
		return fmt.Errorf("the role must be record, read, review or admin, not %.40q", h.Role)
	}
	return nil
}

// List returns the holders, by name. A file that cannot be read gives an error
// beside the rest.
func (f Folder) List() (holders []Holder, faults error) {
	entries, err := os.ReadDir(f.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		if h, err := read(filepath.Join(f.dir, entry.Name())); err == nil {
			holders = append(holders, h)
		} else if !errors.Is(err, ErrUnknown) { // else it was revoked just now
			faults = errors.Join(faults, err)
		}
	}
	slices.SortFunc(holders, func(a, b Holder) int { return cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	return holders, faults
}

// named ignores letter case, so that no two senders differ in that alone.
func (f Folder) named(name string) (_ Holder, found bool, faults error) {
	holders, faults := f.List()
	for _, h := range holders {
		if strings.EqualFold(h.Name, name) {
			return h, true, nil
		}
	}
	return Holder{}, false, faults
}

// Add makes a token and returns it. It cannot be had again.
func (f Folder) Add(name string, role caller.Role) (token string, err error) {
	h := Holder{Name: name, Role: role, Added: time.Now().UTC().Truncate(time.Second)}
	if err := h.check(); err != nil {
		return "", err
	}
	unlock, err := lock(filepath.Dir(f.dir))
	if err != nil {
		return "", err
	}
	defer unlock()
	if other, found, err := f.named(name); err != nil {
		return "", err
	} else if found {
		return "", hint.With(fmt.Errorf("there is a token named %q already", other.Name), "to replace it, revoke it first")
	}
	saved, err := json.Marshal(h)
	if err := cmp.Or(err, os.MkdirAll(f.dir, 0o700)); err != nil {
		return "", err
	}
	token = newToken()
	return token, atomicfile.WriteBytes(f.path(HashOf(token)), append(saved, '\n'))
}

// Revoke ends the token with the given name.
func (f Folder) Revoke(name string) error {
	h, found, err := f.named(name)
	switch {
	case found:
		// A removal could be undone by a power cut. This rename is flushed.
		revoked := filepath.Join(f.dir, "revoked")
		defer os.Remove(revoked)
		return atomicfile.Replace(revoked, h.path)
	case err != nil:
		return err
	case strings.EqualFold(name, OwnName):
		return hint.With(errors.New("the server's own token cannot be revoked while it runs"),
			"delete the file token in the store's folder, or change "+Variable+", and restart serve")
	}
	return hint.With(fmt.Errorf("there is no token named %.80q", name), "`traceforge-mcp token list` names them")
}
