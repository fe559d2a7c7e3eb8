// Package settings reads the JSON files that a user keeps in the store's folder.
package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"sync/atomic"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/bom"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
)

const maxSize = 4 << 20

// Watch returns a function that gives what build makes of the file at path as
// it is now. The file is read again only when it has changed or was at fault.
// While it is absent or blank, the function gives the zero T. It is safe for
// concurrent use.
func Watch[File, T any](path string, build func(File) (T, error)) func() (T, error) {
	type version struct {
		info  fs.FileInfo
		value T
	}
	var last atomic.Pointer[version]
	return func() (value T, err error) {
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return value, nil
		} else if err != nil {
			return value, err
		}
		if v := last.Load(); v != nil && unchanged(v.info, info) {
			return v.value, nil
		}
		var file File
		if err = read(path, &file); err == nil {
			value, err = build(file)
		}
		if err != nil {
			return value, hint.With(fmt.Errorf("%s: %w", path, err),
				"correct or remove that file; nothing needs a restart")
		}
		last.Store(&version{info, value})
		return value, nil
	}
}

func unchanged(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func read(path string, file any) error {
	f, err := os.Open(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(bom.NewReader(f), maxSize+1))
	switch {
	case err != nil:
		return err
	case len(data) > maxSize:
		return fmt.Errorf("the file is over the limit of %d MiB", maxSize>>20)
	case len(bytes.TrimSpace(data)) == 0:
		return nil
	}
	return explain(data,
		json.Unmarshal(data, file, json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true)))
}

// explain words a decoding error for someone who has the file open.
func explain(data []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(data[:min(int(offset), len(data))], []byte("\n")) }
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("line %d: not valid JSON: %w", line(e.ByteOffset), e.Err)
	}
	e, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(e.Err, json.ErrUnknownName):
		return fmt.Errorf("line %d: there is no setting %q", line(e.ByteOffset), e.JSONPointer.LastToken())
	case e.JSONPointer == "":
		return errors.New("the file must hold a JSON object")
	}
	return fmt.Errorf("line %d: %q must be %s", line(e.ByteOffset), e.JSONPointer, wanted(e.GoType))
}

func wanted(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.Float64:
		return "a number"
	case reflect.Int64:
		return "a whole number"
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "an array"
	default:
		return "an object"
	}
}
