// Traceforge-mcp records what AI agents do, in a tamper-evident store, and
// exports it as signed evidence. With no arguments it serves MCP on standard
// input and output.
package main

import (
	"os"
	"runtime/debug"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/cli"
)

// version is set by the linker in a release.
var version string

func main() {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	os.Exit(cli.Main(version))
}
