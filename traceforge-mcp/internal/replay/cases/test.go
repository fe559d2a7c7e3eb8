package cases

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile/standin"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
)

// Tester replays cases, any number at once.
type Tester struct {
	Player replay.Player
	// Command, if it is given, takes the place of each case's own.
	Command []string
	// Program returns the process for a command, with its environment. Its streams are not used.
	Program func(command []string, r *replay.Recording) *exec.Cmd
}

// Result says how a program did on a case.
type Result struct {
	*replay.Playback
	// Broken says how the recording breaks the case's rules.
	Broken []string
	// Output is the end of what the program printed, less keys and the originals of stand-ins.
	Output string
	// Updated says that the case was recorded anew, and Rejected why a new recording was not kept.
	Updated  bool
	Rejected string
}

// Passed reports whether the replay was faithful, and the rules hold.
func (r *Result) Passed() bool { return r.Faithful() && len(r.Broken) == 0 && r.Rejected == "" }

// Departed reports whether the program asked something other than what was recorded.
func (r *Result) Departed() bool { return r.Refused > 0 || len(r.Unasked) > 0 }

// Test replays a case. An error means that there is no verdict.
func (t *Tester) Test(ctx context.Context, f *File) (*Result, error) {
	if f.Recording.CheckPlayable() != nil {
		return nil, fmt.Errorf("%s: the case has no calls, so a replay would compare nothing", f.Path)
	}
	result, err := t.playFile(ctx, t.Player, f)
	if err != nil {
		return nil, err
	}
	result.Broken, err = checkRules(f.Rules, f.Recording)
	if err != nil && result.Faithful() {
		return nil, hint.With(err, "give each call its cost in the case's list of calls, or take the rule out")
	}
	return result, nil
}

// CommandOf returns the command that is run for a case.
func (t *Tester) CommandOf(f *File) ([]string, error) {
	switch {
	case len(t.Command) > 0:
		return t.Command, nil
	case len(f.Command) > 0:
		return f.Command, nil
	}
	return nil, hint.With(errors.New(f.Path+": the case has no command"),
		"put the program's command after --, or in the case, as in `command: [python, agent.py]`")
}

func (t *Tester) playFile(ctx context.Context, player replay.Player, f *File) (*Result, error) {
	command, err := t.CommandOf(f)
	if err != nil {
		return nil, err
	}
	return t.Play(ctx, player, f.Recording, command)
}

// Play runs a command on a case's recording with a player, and checks no rules.
func (t *Tester) Play(ctx context.Context, player replay.Player, r *replay.Recording, command []string) (*Result, error) {
	cmd, output := t.Program(command, r), new(tail)
	cmd.Env = append(cmd.Environ(), missingKeys(r)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = nil, output, output
	played, err := player.Run(ctx, r, cmd)
	if err != nil {
		return nil, err
	}
	printed := player.WithoutSecrets(output.String())
	return &Result{Playback: played, Output: standin.NewSet(r.StandIns).Hide(printed)}, nil
}

// missingKeys returns made-up keys for the recorded providers that have none, since an
// SDK does not start without one.
func missingKeys(r *replay.Recording) (env []string) {
	for _, call := range r.Calls {
		name := keyVariable(call)
		if setting := name + "=no-key-in-a-replay"; os.Getenv(name) == "" && !slices.Contains(env, setting) {
			env = append(env, setting)
		}
	}
	return env
}

// keyVariable returns the variable in which an SDK looks for the key to a call.
func keyVariable(call *replay.Call) string {
	company, clues := strings.ToLower(call.Model.Provider), call.Model.Provider
	if x := call.Wire; x != nil {
		company, clues = x.Company(), x.Company()+" "+x.Variable+" "+string(x.API)
	}
	mentions := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(clues), word) })
	}
	switch {
	case mentions("azure"):
		return "AZURE_OPENAI_API_KEY"
	case mentions("anthropic", string(provider.Messages)):
		return "ANTHROPIC_API_KEY"
	case mentions("gemini", "google", "gcp"):
		return "GOOGLE_API_KEY"
	case company == "" || mentions("openai") || strings.Trim(company, "abcdefghijklmnopqrstuvwxyz") != "":
		return "OPENAI_API_KEY"
	}
	return strings.ToUpper(company) + "_API_KEY"
}

// tail keeps the end of what is written to it, in whole lines.
type tail struct {
	mu   sync.Mutex
	kept []byte
	cut  bool
}

const tailSize = 64 << 10

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	if len(t.kept) > 2*tailSize {
		t.kept, t.cut = slices.Clone(t.kept[len(t.kept)-tailSize:]), true
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.cut {
		return string(t.kept)
	}
	_, whole, _ := strings.Cut(string(t.kept), "\n")
	return "…\n" + whole
}
