package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/text"
)

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// untilInterrupted returns a context that ends on Ctrl-C or SIGTERM.
func untilInterrupted(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
}

// showProgress draws a bar on standard error, if that is a terminal. The
// caller removes it with finish before printing anything else.
func showProgress(cmd *cobra.Command, label string) (update func(done, total int64), finish func()) {
	if !isTerminal(cmd.ErrOrStderr()) {
		return func(int64, int64) {}, func() {}
	}
	bar := progressbar.NewOptions64(1,
		progressbar.OptionSetWriter(cmd.ErrOrStderr()),
		progressbar.OptionSetDescription(label),
		progressbar.OptionThrottle(100*time.Millisecond),
	)
	update = func(done, total int64) {
		bar.ChangeMax64(max(total, done) + 1) // never full: there may be more to do
		_ = bar.Set64(done)
	}
	return update, func() { _ = bar.Clear() }
}

// confirm asks on a terminal whether to go on, and refuses anywhere else.
func confirm(cmd *cobra.Command, question string) error {
	if !isTerminal(cmd.InOrStdin()) {
		return hint.With(errors.New("this cannot be undone, and there is no terminal to ask on"), "pass --yes to go ahead")
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%s [y/N] ", question)
	answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("not confirmed; nothing was changed")
	}
	return nil
}

// printJSON writes v, indented, with nothing in it that a terminal acts on.
func printJSON(w io.Writer, v any) error {
	encoded, err := json.Marshal(v, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, text.JSON(string(encoded)))
	return err
}
