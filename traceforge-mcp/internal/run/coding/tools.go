package coding

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// editors are the coding agents' tools that write or delete a file.
var editors = strings.Fields(`Edit MultiEdit Write NotebookEdit apply_patch replace write_file StrReplace Delete edit create`)

// Edits reports whether a tool is one with which a coding agent changes files. A
// command that it runs may change them too.
func Edits(tool string) bool { return slices.Contains(editors, tool) }

// targetKeys are the arguments that say what a call acts on, the most telling first.
var targetKeys = strings.Fields(`command cmd file_path filePath notebook_path absolute_path path dir_path url`)

var patchedFile = lazy.Regexp(`(?m)^\*\*\* (?:Add File|Update File|Delete File|Move to): (.*\S)`)

// Target returns the path, the command or the address in a tool call's arguments, or ""
// if they have none. For a patch, it is the paths that it changes.
func Target(tool, arguments string) string {
	parsed := gjson.Parse(arguments)
	if tool == "apply_patch" {
		return patchedFiles(parsed, arguments)
	}
	value := first(parsed, targetKeys...)
	if !value.IsArray() {
		return value.Str
	}
	var words []string
	for word := range value.Values() {
		words = append(words, word.String())
	}
	return strings.Join(words, " ")
}

func patchedFiles(parsed gjson.Result, patch string) string {
	if parsed.IsObject() {
		patch = first(parsed, "command", "input", "patch").Str
	} else if parsed.Type == gjson.String {
		patch = parsed.Str
	}
	var paths []string
	for _, match := range patchedFile().FindAllStringSubmatch(patch, -1) {
		paths = append(paths, match[1])
	}
	return strings.Join(paths, ", ")
}
