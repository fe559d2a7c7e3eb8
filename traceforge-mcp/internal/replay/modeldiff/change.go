package modeldiff

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/bom"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/prompt"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
)

// maxFile is the size of the largest prompt or list of tools.
const maxFile = 16 << 20

// Change is what differs from the recorded set-up, beside a changed program.
type Change struct {
	Models rebuild.Models
	// System replaces a whole system prompt, and Edit changes those that were made from another.
	System *string
	Edit   *prompt.Edit
	// Tools is a JSON array of tools.
	Tools    string
	Settings []rebuild.Setting
}

// ChangeFlags name a change. System, SystemWas and Tools are the paths of files.
type ChangeFlags struct {
	Models, Set, Unset       []string
	System, SystemWas, Tools string
}

// IsZero reports whether f names no change.
func (f ChangeFlags) IsZero() bool {
	return len(f.Models)+len(f.Set)+len(f.Unset) == 0 && f.System+f.SystemWas+f.Tools == ""
}

// Read returns the change, and its description.
func (f ChangeFlags) Read() (c Change, described comparison.Change, err error) {
	described = comparison.Change{Model: strings.TrimSpace(strings.Join(f.Models, ", ")), Set: f.Set, Unset: f.Unset}
	if c.Models, err = rebuild.ParseModels(f.Models); err != nil {
		return c, described, fmt.Errorf("--model: %w", err)
	}
	if c.Settings, err = rebuild.ParseSettings(f.Set, f.Unset); err != nil {
		return c, described, fmt.Errorf("--set or --unset: %w", err)
	}
	if f.Tools != "" {
		if c.Tools, described.Tools, err = readText(f.Tools); err == nil {
			c.Tools, err = toolList(c.Tools)
		}
		if err != nil {
			return c, described, fmt.Errorf("--tools %s: %w", f.Tools, err)
		}
	}
	err = f.readSystem(&c, &described)
	return c, described, err
}

func (f ChangeFlags) readSystem(c *Change, described *comparison.Change) (err error) {
	var system, was string
	switch {
	case f.System == "" && f.SystemWas != "":
		return errors.New("--system-was needs --system, the prompt after the edit")
	case f.System == "":
		return nil
	}
	if system, described.System, err = readText(f.System); err != nil {
		return fmt.Errorf("--system %s: %w", f.System, err)
	}
	if f.SystemWas == "" {
		c.System = &system
		return nil
	}
	if was, described.SystemWas, err = readText(f.SystemWas); err == nil {
		c.Edit, err = prompt.NewEdit(was, system)
	}
	if err != nil {
		return fmt.Errorf("--system-was %s: %w", f.SystemWas, err)
	}
	return nil
}

// isSelective reports whether c is meant for only some calls: those of a model that it
// names, and those whose prompt it edits.
func (c Change) isSelective() bool {
	replacesAll := slices.ContainsFunc(c.Models, func(r rebuild.Replacement) bool { return r.Old == "" })
	return !replacesAll && (len(c.Models) > 0 || c.Edit != nil)
}

// readText returns a file's text, the same whichever editor saved it.
func readText(path string) (string, *comparison.File, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", nil, errors.Unwrap(err)
	}
	defer f.Close()
	hash := sha256.New()
	data, err := io.ReadAll(io.LimitReader(bom.NewReader(io.TeeReader(f, hash)), maxFile+1))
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
