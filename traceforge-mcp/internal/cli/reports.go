package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/ci"
)

// reportFlags are the flags by which test and model-diff write their result for CI.
type reportFlags struct{ junit, markdown string }

func addReportFlags(cmd *cobra.Command) *reportFlags {
	f := new(reportFlags)
	cmd.Flags().StringVar(&f.junit, "junit", "", "also write the result to this `FILE`, as JUnit XML")
	cmd.Flags().StringVar(&f.markdown, "markdown", "", "also write the result to this `FILE`, as Markdown for a pull request")
	return f
}

// begin writes reports which say that cmd has not finished. So a bad path shows before
// any work is done, and an earlier run's pass is never taken for this one's.
func (f *reportFlags) begin(cmd *cobra.Command) error {
	unfinished := ci.Check{Name: cmd.Name(), Message: "the command ended before it had a result"}
	return f.writeIf(isPlainFile, &ci.Report{Title: cmd.CommandPath(), Checks: []ci.Check{unfinished}})
}

// write writes the reports that were asked for.
func (f *reportFlags) write(r *ci.Report) error {
	return f.writeIf(func(string) bool { return true }, r)
}

func (f *reportFlags) writeIf(wanted func(path string) bool, r *ci.Report) error {
	one := func(flag, path string, write func(io.Writer) error) error {
		if path == "" || !wanted(path) {
			return nil
		}
		if err := writeReport(path, write); err != nil {
			return fmt.Errorf("--%s: %w", flag, err)
		}
		return nil
	}
	return errors.Join(one("junit", f.junit, r.WriteJUnit), one("markdown", f.markdown, r.WriteMarkdown))
}

// isPlainFile reports whether path is no pipe or device, which can be written only once.
func isPlainFile(path string) bool {
	info, err := os.Lstat(path)
	return err != nil || info.Mode().IsRegular() || info.IsDir()
}

func writeReport(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
