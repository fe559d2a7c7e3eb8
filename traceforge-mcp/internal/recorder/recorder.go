// Package recorder opens the user's store as every program must: in its usual
// folder, with secrets removed from each write and a price put on its usage.
package recorder

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/adrg/xdg"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/redact"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/price"
)

// HomeUsage describes the --home flag.
const HomeUsage = "the store's `folder` (default $TRACEFORGE_HOME, else traceforge in your data folder)"

// Open returns the store in home or, if that is empty, in $TRACEFORGE_HOME or
// the user's data folder. It touches no file.
func Open(home string) (*catalog.Store, error) {
	dir, err := ExpandPath(cmp.Or(home, os.Getenv("TRACEFORGE_HOME"), filepath.Join(xdg.DataHome, "traceforge")))
	if err != nil {
		return nil, fmt.Errorf("find the store's folder: %w", err)
	}
	return catalog.New(dir, redact.Filter(dir), price.Filter(dir)), nil
}

// ExpandPath makes path absolute. It expands a leading ~ as well, since an MCP
// client's settings pass through no shell.
func ExpandPath(path string) (string, error) {
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = filepath.Join(home, path[1:])
	}
	return filepath.Abs(path)
}
