package modeldiff

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
)

// maxFile is the size of the largest prompt or list of tools.
const maxFile = 16 << 20

// ReadChange returns the change to a model, to the system prompt in a file and to the
// tools in a file, and its description. Each of the three may be empty.
func ReadChange(model, systemPath, toolsPath string) (c rebuild.Change, described comparison.Change, err error) {
	c.Model, described.Model = model, model
	if systemPath != "" {
		c.System = new(string)
		if *c.System, described.System, err = readText(systemPath); err != nil {
			return c, described, fmt.Errorf("--system %s: %w", systemPath, err)
		}
	}
	if toolsPath != "" {
		if c.Tools, described.Tools, err = readText(toolsPath); err == nil {
			c.Tools, err = toolList(c.Tools)
		}
		if err != nil {
			return c, described, fmt.Errorf("--tools %s: %w", toolsPath, err)
		}
	}
	return c, described, nil
}

// readText returns a file's text, the same whichever editor saved it.
func readText(path string) (string, *comparison.File, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", nil, errors.Unwrap(err)
	}
	defer f.Close()
	hash := sha256.New()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(io.TeeReader(f, hash), unicode.BOMOverride(transform.Nop)), maxFile+1))
	text := strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	switch {
	case err != nil:
		return "", nil, err
	case len(data) > maxFile:
		return "", nil, fmt.Errorf("the file is over the limit of %d MiB", maxFile>>20)
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return "", nil, errors.New("the file is not text in UTF-8, or in UTF-16 with a byte order mark")
	case text == "":
		return "", nil, errors.New("the file is empty")
	}
	return text, &comparison.File{Name: filepath.Base(path), SHA256: fmt.Sprintf("%x", hash.Sum(nil))}, nil
}

// toolList returns the array of tools in a file, which may be a whole request or
// MCP's answer to tools/list.
func toolList(file string) (string, error) {
	if err := json.Unmarshal([]byte(file), new(jsontext.Value)); err != nil {
		return "", fmt.Errorf("the file is not valid JSON: %w", err)
	}
	for _, list := range []gjson.Result{gjson.Parse(file), gjson.Get(file, "tools"), gjson.Get(file, "result.tools")} {
		if !list.IsArray() {
			continue
		}
		for i, tool := range list.Array() {
			if specs := new(chat.Pool).Tools(tool.Raw); len(specs) == 0 || specs[0].Name == "function" {
				return "", fmt.Errorf("tool %d has no name", i+1)
			}
		}
		return list.Raw, nil
	}
	return "", errors.New("the file must hold a JSON array of tools")
}
