package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/cases"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/modeldiff"
)

// namesCases reports whether the arguments of model-diff are cases, and not the ids of traces.
func (a *app) namesCases(args []string) (bool, error) {
	isPath := func(arg string) bool {
		_, err := os.Stat(arg)
		if err != nil && !cases.HasExtension(arg) {
			return false
		}
		_, err = a.store.Head(arg) // a trace may be named as a folder is
		return err != nil
	}
	paths := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !isPath(arg) })
	if len(paths) > 0 && len(paths) < len(args) {
		return false, errors.New("give cases or trace ids, not both")
	}
	return len(paths) > 0, nil
}

// useCases makes a comparison read cases in place of the store, and returns their ids.
func (a *app) useCases(cmd *cobra.Command, o *modeldiff.Options, f *modelDiffFlags, paths, command []string) ([]string, error) {
	tester, err := a.tester(cmd, f.player, command)
	if err != nil {
		return nil, err
	}
	if paths, err = cases.Find(paths); err != nil {
		return nil, err
	}
	var commands sync.Map // by the id of each case's recording
	runsProgram := len(command) > 0 || f.change.IsZero()
	o.Store = nil
	o.Load = func(_ context.Context, path string) (*replay.Recording, error) {
		file, err := cases.Read(path)
		if err != nil {
			return nil, err
		}
		if runsProgram {
			command, err := tester.CommandOf(file)
			if err != nil {
				return nil, err
			}
			commands.Store(file.Recording.ID, command)
		}
		return file.Recording, nil
	}
	if !runsProgram {
		return paths, nil
	}
	player := tester.Player
	player.Lenient = true
	o.Play = func(ctx context.Context, r *replay.Recording) (*replay.Playback, error) {
		command, _ := commands.Load(r.ID)
		result, err := tester.Play(ctx, player, r, command.([]string))
		if err != nil {
			return nil, err
		}
		if result.Fails {
			fmt.Fprint(cmd.ErrOrStderr(), text.Block(result.Output))
		}
		for _, note := range result.Notes() {
			say(cmd.ErrOrStderr(), "%s: %s", text.Line(r.ID), note)
		}
		return result.Playback, nil
	}
	return paths, nil
}
