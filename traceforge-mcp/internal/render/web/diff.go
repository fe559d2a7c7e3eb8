package web

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
)

// maxEdit is the most bytes of an edit's two texts that are compared.
const maxEdit = 256 << 10

// The kinds of line in a diff, as classes of the style sheet.
const (
	addedLine   = "diff added"
	removedLine = "diff removed"
	sameLine    = "diff"
	fileLine    = "diff file"
	hunkLine    = "diff hunk"
)

// editNames matches the names under which tools that edit files take the text to
// replace and its replacement, such as old_string and newText.
var editNames = lazy.Regexp(`^(old|new)(_(?:string|str|text|content|source)|String|Str|Text|Content)$`)

// edit shows the old and new text of an edit as one diff. It reports whether m is
// either of those.
func (l *layout) edit(path string, m rawjson.Member, all rawjson.Object) bool {
	name := editNames().FindStringSubmatch(m.Name)
	if name == nil {
		return false
	}
	before, after := all.Get("old"+name[2]), all.Get("new"+name[2])
	if before.Kind() != '"' || after.Kind() != '"' || len(before)+len(after) > maxEdit {
		return false
	}
	old, changed := rawjson.String(before), rawjson.String(after)
	diff := udiff.Unified("", "", wholeLines(old), wholeLines(changed))
	if diff != "" && name[1] == "old" {
		// The lines that name the files are empty, and the numbers are not the file's own.
		_, hunks, _ := strings.Cut(diff[strings.Index(diff, "\n@@")+1:], "\n")
		l.patch(path, hunkNumbers().ReplaceAllString(hunks, "@@"))
	}
	return diff != ""
}

var hunkNumbers = lazy.Regexp(`(?m)^@@.*`)

func wholeLines(s string) string {
	if s == "" || strings.HasSuffix(s, "\n") {
		return s
	}
	return s + "\n"
}

// unifiedStart matches the start of a unified diff, after any few lines of heading.
var unifiedStart = lazy.Regexp(`\A(?:.*\n){0,6}--- .*\n\+\+\+ .*\n@@ `)

// isPatch reports whether s is a unified diff, or a patch in the form that OpenAI's
// models write.
func isPatch(s string) bool {
	head := s[:min(len(s), 2048)]
	return strings.Contains(head, "*** Begin Patch\n") || strings.Contains(head, "\n@@ ") && unifiedStart().MatchString(head)
}

// lineKinds gives the kind of a line of a patch by how it starts. The first that fits counts.
var lineKinds = []struct{ start, class string }{
	{"*** Begin Patch", hunkLine}, {"*** End ", hunkLine}, {"@@", hunkLine},
	{"*** ", fileLine}, {"--- a/", fileLine}, {"+++ b/", fileLine},
	{"+", addedLine}, {"-", removedLine}, {"", sameLine},
}

// patch adds each line with its sign, so that it reads without colour too.
func (l *layout) patch(path, s string) {
	if path != "" {
		l.add(row{Path: path, Class: "note"})
	}
	done, most := 0, l.printed+l.lines
	for line := range strings.Lines(s) {
		if l.lines > 0 && l.printed >= most {
			l.add(gap(s[done:]))
			return
		}
		done += len(line)
		for _, kind := range lineKinds {
			if strings.HasPrefix(line, kind.start) {
				l.add(row{Text: strings.TrimRight(line, "\r\n"), Class: kind.class})
				break
			}
		}
		if l.full() {
			return
		}
	}
}
