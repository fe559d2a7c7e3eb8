package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
)

// writeOutput sends what write produces to the place that -o names: a file, whole or not
// at all, or else a device, a pipe or standard output.
func (a *app) writeOutput(cmd *cobra.Command, path string, write func(io.Writer) error) error {
	if a.server != nil {
		return a.writeOutputBy(atomicfile.Write, cmd, path, write) // which, unlike the store's way, makes no store
	}
	return a.writeOutputBy(a.store.WriteFile, cmd, path, write)
}

// fileWriter replaces the file at path with what write produces.
type fileWriter func(path string, write func(io.Writer) error) error

func (a *app) writeOutputBy(writeFile fileWriter, cmd *cobra.Command, path string, write func(io.Writer) error) error {
	switch {
	case path == "" || path == "-":
		return writeStream(cmd.OutOrStdout(), write)
	case a.store.Owns(path):
		return fmt.Errorf("%s is part of the store; name another file", path)
	case canBeReplaced(path):
		return writeFile(path, write)
	}
	device, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(writeStream(device, write), device.Close())
}

// canBeReplaced reports whether path is a file or is new. A device or a pipe must be written to.
func canBeReplaced(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.Mode().IsRegular()
}

// checkOutput reports why [app.writeOutput] could not write to path.
func (a *app) checkOutput(path string) error {
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		return fmt.Errorf("%s is a folder", path)
	case a.store.Owns(path):
		return fmt.Errorf("%s is among the store's own files", path)
	case !canBeReplaced(path):
		return nil
	}
	onlyATry := errors.New("only a try")
	if err := a.store.WriteFile(path, func(io.Writer) error { return onlyATry }); !errors.Is(err, onlyATry) {
		return err
	}
	return nil
}

func writeStream(w io.Writer, write func(io.Writer) error) error {
	if term.Is(w) {
		var all strings.Builder
		if err := write(&all); err != nil {
			return err
		}
		_, err := io.WriteString(w, text.JSON(all.String()))
		return err
	}
	buffered := bufio.NewWriter(w)
	if err := write(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}
