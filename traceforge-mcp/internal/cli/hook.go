package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/hook"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/sink"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/team"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/transcript"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
)

// How long a hook goes on with transcripts and sending, before it lets the agent
// go on and leaves the rest to a process in the background.
const (
	localPatience = time.Second
	teamPatience  = 600 * time.Millisecond
)

// writingTime is how long an agent may take to write the end of a turn in its transcript.
const writingTime = 3 * time.Second

// hookApp is what the hook's commands share.
type hookApp struct {
	*app
	after      time.Duration // how long a flush waits before it begins
	agent, url string        // the flags
	// upgrade says that the store must be upgraded, which a hook leaves to `hook flush`.
	upgrade bool

	// Set by connect. The outbox is nil unless events go to a server.
	to     sink.Sink
	outbox *team.Outbox
}

func (a *app) hookCommand() *cobra.Command {
	h := &hookApp{app: a}
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Record a coding agent through its hooks",
		Long: "Record one hook event of a coding agent from standard input and, at the end of a turn,\n" +
			"what is new in its transcript. `hook install` puts this into the agent's settings.\n" +
			"It prints nothing and exits 0, or says on standard error why it could not record and exits 1.",
		Args: cobra.NoArgs,
		RunE: h.connected(h.record),
	}
	cmd.PersistentFlags().StringVar(&h.agent, "agent", "",
		"the agent `id` to record under (default: the agent that sent the event)")
	cmd.PersistentFlags().StringVar(&h.url, "url", "",
		"record to the server at this `address`, not on this machine (default $TRACEFORGE_URL)")
	cmd.PersistentFlags().BoolVar(&h.upgrade, "upgrade", false, "")
	cmd.PersistentFlags().Lookup("upgrade").Hidden = true
	cmd.PersistentFlags().DurationVar(&h.after, "after", 0, "")
	cmd.PersistentFlags().Lookup("after").Hidden = true
	cmd.AddCommand(h.installCommand(), h.uninstallCommand(), h.configCommand(), &cobra.Command{
		Use:   "flush [TRANSCRIPT...]",
		Short: "Send the events that wait for the team's server",
		Long: "Record what is new in the given transcripts, then send all that waits for the team's server.\n" +
			"The next hook does so too, so this is for the end of a job whose machine will be gone.\n" +
			"Unless one is named, the server is the one that `hook install` was last run for.",
		RunE: h.connected(h.flush),
	})
	return cmd
}

// connected returns run, preceded by the choice of where events go.
func (h *hookApp) connected(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		h.to = sink.Store{Store: h.store}
		h.url = cmp.Or(h.url, os.Getenv(urlVariable))
		if h.url == "" && cmd.Name() == "flush" && !cmd.Flags().Changed("url") {
			if h.url, err = team.Installed(h.store.Dir()); err != nil {
				return err
			}
		}
		if h.url != "" {
			if h.outbox, err = team.NewOutbox(h.store.Dir(), h.url); err != nil {
				return err
			}
			h.to, h.url = h.outbox, h.outbox.Server()
		}
		return run(cmd, args)
	}
}

func (h *hookApp) record(cmd *cobra.Command, _ []string) (err error) {
	// A Go program that crashes exits 2, which tells the agent to block what it
	// was doing. What cannot be recovered from aborts instead.
	debug.SetTraceback("crash")
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the hook event was not recorded: internal error: %v", cause)
		}
	}()
	if term.Is(cmd.InOrStdin()) {
		return hint.With(errors.New("hook reads an event that a coding agent sends"),
			"`traceforge-mcp hook install AGENT` puts it into the agent's settings")
	}
	deadline := time.Now().Add(localPatience)
	if h.outbox != nil {
		deadline = time.Now().Add(teamPatience)
	}
	h.upgrade = h.outbox == nil && h.store.Upgrading()
	if h.upgrade {
		h.to = sink.Aside{Store: sink.Store{Store: h.store}}
	}
	recorded, err := hook.Record(h.to, cmd.InOrStdin(), h.agent)
	if recorded.Unfinished {
		h.after = writingTime
	}
	if err == nil && h.upgrade {
		h.store.Notify("upgrading the store in the background; the event waits on disk until that is done")
		err = h.flushInBackground(recorded.Transcripts)
	} else if err == nil {
		err = h.followUp(cmd, recorded.Transcripts, deadline)
	}
	if err != nil && recorded.FailureBlocks {
		printError(cmd.ErrOrStderr(), err)
		return nil
	}
	return err
}

// followUp reads the transcripts that a hook event names, and sends what waits.
func (h *hookApp) followUp(cmd *cobra.Command, transcripts []string, deadline time.Time) (err error) {
	// The event is on disk. A transcript that cannot be read is no failure of the
	// hook's, and a later turn tries it again.
	ctx, cancel := context.WithDeadline(cmd.Context(), deadline)
	defer cancel()
	unread := h.readTranscripts(ctx, transcripts)
	if h.outbox != nil {
		_, err = h.outbox.Send(ctx)
	}
	if errors.Is(errors.Join(unread, err), context.DeadlineExceeded) || h.after > 0 && unread == nil {
		unread = h.flushInBackground(transcripts)
	}
	if unread != nil && !errors.Is(unread, fs.ErrNotExist) && !errors.Is(unread, transcript.ErrUnknown) {
		printError(cmd.ErrOrStderr(), unread)
	}
	if errors.Is(err, team.ErrDown) {
		return nil
	}
	return stillWaiting(err)
}

func stillWaiting(err error) error {
	if err == nil {
		return nil
	}
	return hint.With(err, "the events wait on this machine; once that is put right, `traceforge-mcp hook flush` sends them")
}

func (h *hookApp) readTranscripts(ctx context.Context, paths []string) (err error) {
	importer := transcript.NewImporterTo(h.to, h.store.Dir(), h.url)
	importer.Agent = h.agent
	for _, path := range paths {
		if failure := importer.Session(ctx, path); failure != nil {
			err = errors.Join(err, fmt.Errorf("read the transcript %s: %w", path, failure))
		}
	}
	_, failure := importer.Close()
	return cmp.Or(failure, err)
}

func (h *hookApp) flush(cmd *cobra.Command, transcripts []string) error {
	time.Sleep(h.after)
	if h.upgrade {
		if err := h.store.Upgrade(); err != nil {
			return err
		}
	} else if h.outbox == nil && len(transcripts) == 0 {
		return errors.New("no hook was installed for a server: set TRACEFORGE_URL, or pass --url")
	}
	unread := h.readTranscripts(cmd.Context(), transcripts)
	if h.outbox == nil {
		return unread
	}
	sent, err := h.outbox.SendAll(cmd.Context())
	if sent > 0 || err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Sent %s to %s.\n", text.Count(sent, "event"), h.url)
	}
	return cmp.Or(stillWaiting(err), unread)
}

// flushInBackground starts `hook flush`. That shares no stream with the hook, so
// the agent does not wait for it.
func (h *hookApp) flushInBackground(transcripts []string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{
		"hook", "flush", "--home", h.store.Dir(), "--url", h.url, "--agent", h.agent,
		fmt.Sprint("--upgrade=", h.upgrade), "--after", h.after.String(), "--",
	}
	flush := exec.Command(program, append(args, transcripts...)...)
	flush.SysProcAttr = detached()
	if err := flush.Start(); err != nil {
		return err
	}
	return flush.Process.Release()
}
