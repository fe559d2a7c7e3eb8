// Package workplace finds out where a coding agent works, and for whom.
package workplace

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/coding"
)

// Of returns the place of an agent that works in dir. It reads git's files
// rather than run git, which would take longer than all the rest of a hook.
func Of(dir string) coding.Place {
	p := coding.Place{
		User: os.Getenv("TRACEFORGE_USER"), Login: cmp.Or(os.Getenv("USER"), os.Getenv("LOGNAME"), os.Getenv("USERNAME")),
	}
	for ; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		git := filepath.Join(dir, ".git")
		if elsewhere, ok := strings.CutPrefix(FirstLine(git), "gitdir: "); ok { // a worktree or a submodule
			git = resolve(dir, elsewhere)
		}
		head := FirstLine(filepath.Join(git, "HEAD"))
		if head == "" {
			continue
		}
		if branch, ok := strings.CutPrefix(head, "ref: refs/heads/"); ok && branch != ".invalid" { // which stands in for a reftable
			p.Branch = branch
		}
		if common := FirstLine(filepath.Join(git, "commondir")); common != "" {
			git = resolve(git, common)
			dir = strings.TrimSuffix(git, ".git")
		}
		p.Project = cmp.Or(coding.ProjectAt(remote(start(filepath.Join(git, "config")))), filepath.Base(dir))
		break
	}
	return p
}

// remote returns the address of "origin" in git's settings or, failing that, of
// the first remote.
func remote(config string) (address string) {
	section := ""
	for line := range strings.Lines(config) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			section = strings.ToLower(line)
		}
		key, value, _ := strings.Cut(line, "=")
		if !strings.HasPrefix(section, "[remote ") || !strings.EqualFold(strings.TrimSpace(key), "url") {
			continue
		}
		value = strings.Trim(value, " \t\"")
		if strings.Contains(section, `"origin"`) {
			return value
		}
		address = cmp.Or(address, value)
	}
	return address
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// FirstLine returns the first line of a small file, or "" if there is none.
func FirstLine(path string) string {
	line, _, _ := strings.Cut(start(path), "\n")
	return strings.TrimSpace(line)
}

// start returns the first 256 KiB of a regular file.
func start(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, 256<<10))
	return string(text)
}
