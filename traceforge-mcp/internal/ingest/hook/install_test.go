package hook

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
)

var command = []string{"/bin/traceforge-mcp", "hook"}

func agentNamed(t *testing.T, name string) Agent {
	t.Helper()
	a, err := Find(name)
	require.NoError(t, err)
	return a
}

// edited returns the text of a settings file after an installation or its undoing.
func edited(t *testing.T, edit func(string, []string) (bool, error), text string, command []string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "settings.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	_, err := edit(path, command)
	require.NoError(t, err)
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(after)
}

func TestConfig(t *testing.T) {
	for name, want := range map[string]map[string]string{
		"claude":  {"hooks.PostToolBatch.0.hooks.0.command": "/bin/traceforge-mcp hook", "hooks.PreToolUse.0.matcher": "*", "hooks.Stop.0.hooks.0.timeout": "30"},
		"codex":   {"hooks.SessionEnd.0.hooks.0.timeout": "3", "hooks.Stop.0.hooks.0.command": "/bin/traceforge-mcp hook"},
		"Gemini":  {"hooks.AfterAgent.0.hooks.0.timeout": "30000"},
		"cursor":  {"version": "1", "hooks.postToolUseFailure.0.command": "/bin/traceforge-mcp hook"},
		"copilot": {"version": "1", "hooks.preToolUse.0.bash": "/bin/traceforge-mcp hook; exit 0"},
	} {
		settings, err := agentNamed(t, name).Config(command)
		require.NoError(t, err)
		require.True(t, gjson.ValidBytes(settings))
		for path, value := range want {
			assert.Equal(t, value, gjson.GetBytes(settings, path).String(), name+" "+path)
		}
	}
}

func TestUninstallGivesBackTheFileAsItWas(t *testing.T) {
	const theirs = `{
	// my own
	"version": 1,
	"big": 12345678901234567890,
	"hooks": {
		"Stop": [{"hooks": [{"type": "command", "command": "traceforge-mcp hook && say done"}]}],
		"stop": [{"command": "my-traceforge-mcp-wrapper notify"}]
	},
	"model": "é"
}
`
	for _, a := range agents {
		for _, before := range []string{theirs, strings.ReplaceAll(theirs, "\n", "\r\n"), `{"version":1,"hooks":{"Other":[]}}`} {
			installed := edited(t, a.Install, before, command)
			assert.Greater(t, strings.Count(installed, command[0]), 5)
			assert.Equal(t, installed, edited(t, a.Install, installed, command), "a second time changes nothing")

			moved := edited(t, a.Install, installed, []string{"/My Tools/traceforge-mcp", "hook", "--home", "/it's here"})
			assert.NotContains(t, moved, command[0], "the hook is replaced, not added")
			assert.Equal(t, before, edited(t, a.Uninstall, moved, command), a.ID)
		}
	}
	claude := agentNamed(t, "claude-code")
	for _, before := range []string{"{}\n", "{\n  \"model\": \"opus\"\n}\n"} {
		assert.Equal(t, before, edited(t, claude.Uninstall, edited(t, claude.Install, before, command), command))
	}
}

func TestSettingsAsEditorsSaveThem(t *testing.T) {
	const clean = `{"model": "語"}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	install := agentNamed(t, "claude-code").Install
	for _, saved := range []string{"\uFEFF" + clean, utf16} {
		assert.Equal(t, edited(t, install, clean, command), edited(t, install, saved, command))
	}
}

func TestBadSettingsAreLeftAlone(t *testing.T) {
	for text, cause := range map[string]string{
		"{\n\"a\": }":          "line 2",
		"[]":                   "must hold a JSON object",
		`{"hooks":[]}`:         `"hooks" must be an object`,
		`{"hooks":{"Stop":1}}`: `"Stop" must be an array`,
	} {
		path := filepath.Join(t.TempDir(), "settings.json")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := agentNamed(t, "codex").Install(path, command)
		assert.ErrorContains(t, err, cause)
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, text, string(after))
	}
}

func TestLinkAndModeAreKept(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs links and modes")
	}
	file, link := filepath.Join(t.TempDir(), "dotfile"), filepath.Join(t.TempDir(), "settings.json")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	require.NoError(t, os.Chmod(file, 0o640))
	require.NoError(t, os.Symlink(file, link))
	_, err := agentNamed(t, "cursor").Install(link, command)
	require.NoError(t, err)
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Positive(t, info.Size())
	assert.EqualValues(t, 0o640, info.Mode())
}

func TestCommandSurvivesAShell(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs sh")
	}
	const home = `/My Files/it's $HOME \ "x"`
	out, err := exec.Command("sh", "-c", shellLine([]string{"printf", "%s", home})).Output()
	require.NoError(t, err)
	assert.Equal(t, home, string(out))
}
