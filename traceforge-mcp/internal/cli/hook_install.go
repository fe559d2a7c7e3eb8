package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/hook"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/team"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/coding"
)

func (h *hookApp) configCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "config [" + strings.Join(hook.AgentIDs(), "|") + "]",
		Short:     "Print the settings that install the hook",
		Long:      "Print the settings that `hook install` merges in. The default agent is claude-code.",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: hook.AgentIDs(),
		RunE: h.connected(func(cmd *cobra.Command, args []string) error {
			agent, command, err := h.commandFor(append(args, coding.ClaudeCode)[0])
			if err != nil {
				return err
			}
			settings, err := agent.Config(command)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(settings)
			}
			return err
		}),
	}
}

func (h *hookApp) installCommand() *cobra.Command {
	return h.settingsCommand("install", "Put the hook into an agent's settings, keeping all else in them",
		func(ctx context.Context, agent hook.Agent, file string, command []string) (string, error) {
			if err := h.keepToken(ctx); err != nil {
				return "", err
			}
			changed, err := agent.Install(file, command)
			if err == nil {
				err = team.NoteInstalled(h.store.Dir(), h.url)
			}
			if !changed {
				return "The hook is in " + file + " already.", err
			}
			return fmt.Sprintf("Installed the hook in %s.\nNew sessions are recorded to %s.\n%s",
				file, cmp.Or(h.url, h.store.Dir()), agent.Next), err
		})
}

// keepToken saves the token for the team's server, if there is one, once that has taken it.
func (h *hookApp) keepToken(ctx context.Context) error {
	if h.outbox == nil {
		return nil
	}
	token, err := h.outbox.Token()
	if err != nil {
		return err
	}
	if err := h.outbox.Check(ctx); err != nil {
		return hint.With(err, "nothing was installed; check TRACEFORGE_URL and TRACEFORGE_TOKEN")
	}
	return h.outbox.SaveToken(token)
}

func (h *hookApp) uninstallCommand() *cobra.Command {
	return h.settingsCommand("uninstall", "Take the hook out of an agent's settings, keeping all else in them",
		func(_ context.Context, agent hook.Agent, file string, command []string) (string, error) {
			changed, err := agent.Uninstall(file, command)
			if !changed {
				return "The hook is not in " + file + ".", err
			}
			return "Removed the hook from " + file + ". What it has recorded is kept.", err
		})
}

type settingsEdit func(ctx context.Context, agent hook.Agent, file string, command []string) (said string, err error)

// settingsCommand returns a command that edits an agent's settings, and prints
// what edit says of it.
func (h *hookApp) settingsCommand(name, short string, edit settingsEdit) *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:       name + " " + strings.Join(hook.AgentIDs(), "|"),
		Short:     short,
		ValidArgs: hook.AgentIDs(),
		RunE: h.connected(func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("name one agent: %s", strings.Join(hook.AgentIDs(), ", "))
			}
			agent, command, err := h.commandFor(args[0])
			if err == nil && file == "" {
				file, err = agent.SettingsFile()
			}
			if err != nil {
				return err
			}
			said, err := edit(cmd.Context(), agent, file, command)
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), text.Block(strings.TrimSpace(said)))
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&file, "file", "", "the settings `file`, such as a project's (default: your own for that agent)")
	return cmd
}

// commandFor returns the named agent, and the command line that it is to run.
// That spells out what is set in this environment, which the agent may not share.
func (h *hookApp) commandFor(name string) (hook.Agent, []string, error) {
	agent, err := hook.Find(name)
	if err != nil {
		return agent, nil, err
	}
	program, err := os.Executable()
	if err != nil {
		return agent, nil, fmt.Errorf("find this program: %w", err)
	}
	command := []string{program, "hook"}
	if id := cmp.Or(h.agent, agent.ID); id != coding.ClaudeCode { // whose settings other agents read too
		command = append(command, "--agent", id)
	}
	if h.home != "" || os.Getenv("TRACEFORGE_HOME") != "" {
		command = append(command, "--home", h.store.Dir())
	}
	if h.url != "" {
		command = append(command, "--url", h.url)
	}
	return agent, command, nil
}
