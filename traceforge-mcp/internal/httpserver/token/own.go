package token

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/bom"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/redact"
)

// Variable is the environment variable that gives the server's own token.
const Variable = "TRACEFORGE_TOKEN"

// Own returns the server's own token: the value of [Variable] or else the one that
// is kept in the store's folder, with that file's path. It makes the file if need
// be. No error quotes the token.
func Own(home string) (token, path string, err error) {
	if set := os.Getenv(Variable); set != "" {
		if token, err = parse(set, Variable); err != nil {
			return "", "", err
		}
		return token, "", note(home, token)
	}
	path = filepath.Join(home, "token")
	saved, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		saved, err = createOwn(path)
	}
	if err == nil {
		saved, err = bom.Decode(saved)
	}
	if err != nil {
		return "", "", hint.With(fmt.Errorf("keep a token: %w", err), "set "+Variable+" instead")
	}
	if token, err = parse(string(saved), path); err != nil {
		return "", "", hint.With(err, "delete the file, and a new token is made")
	}
	return token, path, nil
}

// note lets a hook that lacks the variable keep the token out of the store.
func note(home, token string) error {
	unlock, err := lock(home)
	if err != nil {
		return err
	}
	defer unlock()
	return redact.NoteToken(home, token)
}

// createOwn makes the file, unless another server just has.
func createOwn(path string) ([]byte, error) {
	unlock, err := lock(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer unlock()
	if saved, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return saved, err
	}
	token := []byte(newToken() + "\n")
	return token, atomicfile.WriteBytes(path, token)
}

// lock keeps other processes from changing the tokens of a store's folder.
func lock(home string) (unlock func(), err error) {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, err
	}
	file := flock.New(filepath.Join(home, "token.lock"))
	return func() { _ = file.Close() }, file.Lock()
}

func parse(token, source string) (string, error) {
	token = strings.TrimSpace(token)
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must hold one word of printable ASCII, as an HTTP header can carry", source)
	}
	return token, nil
}
