package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/answer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
)

// ask puts a question to the team's server or to the store, and prints its notes.
func (a *app) ask(ctx context.Context, cmd *cobra.Command, q answer.Question, out io.Writer) (err error) {
	var notes []string
	if a.server != nil {
		notes, err = answer.Ask(ctx, a.server, q, out)
	} else {
		notes, err = q.Answer(ctx, answer.Source{Store: a.store, Name: a.store.Dir(), Version: a.version}, out)
	}
	printNotes(cmd, notes)
	return err
}

func printNotes(cmd *cobra.Command, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(cmd.ErrOrStderr(), text.Line(note))
	}
}

// question returns what the flags ask, and any words beside them, for a question.
func (a *app) question(f *filterFlags, words []string) (answer.Filters, error) {
	given := f.asGiven()
	if len(words) > 0 {
		given.Given["query"] = strings.Join(append(words, given.Given["query"]), " ")
	}
	if a.server != nil && strings.EqualFold(strings.TrimSpace(given.Zone), "local") {
		return given, hint.With(errors.New("a team's server cannot know this machine's time zone"),
			"name it, as in --tz America/Denver")
	}
	_, _, err := given.Parse()
	return given, err
}

// formatFlags are --json and --csv.
type formatFlags struct{ json, csv bool }

// addFormatFlags leaves out --csv if it has no usage.
func addFormatFlags(cmd *cobra.Command, jsonUsage, csvUsage string) *formatFlags {
	f := new(formatFlags)
	cmd.Flags().BoolVar(&f.json, "json", false, jsonUsage)
	if csvUsage != "" {
		cmd.Flags().BoolVar(&f.csv, "csv", false, csvUsage)
		cmd.MarkFlagsMutuallyExclusive("json", "csv")
	}
	return f
}

func (f *formatFlags) format() answer.Format {
	switch {
	case f.json:
		return answer.JSON
	case f.csv:
		return answer.CSV
	}
	return ""
}
