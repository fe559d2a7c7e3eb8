package cases

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
)

var vocabulary = casefile.Vocabulary{
	APIs: []string{
		string(provider.Chat), string(provider.Responses), string(provider.Messages), string(provider.Gemini),
		string(provider.Converse), telemetry,
	},
	CheckIgnore: func(value string) error {
		_, err := compare.ParseIgnore([]string{value})
		return err
	},
}

// File is a case that has been read.
type File struct {
	Path string
	casefile.Header
	// Recording has the file's path as its id.
	Recording *replay.Recording

	data []byte
}

// Read reads the case at path. An error names the file, and the line of a mistake.
func Read(path string) (*File, error) {
	data, err := ReadBytes(path)
	if err != nil {
		return nil, err
	}
	return parse(path, data)
}

func parse(path string, data []byte) (*File, error) {
	c, err := casefile.Read(data, vocabulary)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r, err := recordingOf(c, filepath.ToSlash(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &File{Path: path, Header: c.Header, Recording: r, data: data}, nil
}

// ReadBytes reads a file, or enough of it to tell that it is too large for a case.
func ReadBytes(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, casefile.MaxSize+1))
}

// HasExtension reports whether a path ends as that of a case does.
func HasExtension(path string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
}

// Find returns the files that paths name, and the cases in the folders that they name, to
// any depth. A folder that holds no case is an error.
func Find(paths []string) (found []string, err error) {
	seen := map[string]bool{}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		files := []string{filepath.Clean(path)}
		if info.IsDir() {
			if files, err = findIn(path); err != nil {
				return nil, err
			}
		}
		for _, file := range files {
			if absolute, _ := filepath.Abs(file); !seen[absolute] {
				found, seen[absolute] = append(found, file), true
			}
		}
	}
	return found, nil
}

func findIn(folder string) (files []string, err error) {
	err = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.IsDir() || !HasExtension(name):
			return nil
		}
		path := filepath.Join(folder, name)
		data, err := ReadBytes(path)
		if casefile.Is(data) {
			files = append(files, path)
		}
		return err
	})
	if err == nil && len(files) == 0 {
		err = hint.With(errors.New(folder+" holds no case"),
			"`traceforge-mcp export TRACE --format case -o FILE.yaml` makes one")
	}
	return files, err
}
