package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/api"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver/token"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/otlp"
)

func (a *app) serveCommand() *cobra.Command {
	config := httpserver.Config{Memory: httpserver.DefaultMemory}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve OTLP, MCP and the viewer over HTTP",
		Long: "Receive OpenTelemetry traces and logs by HTTP and gRPC, serve the MCP tools at /mcp, and show the viewer at /.\n" +
			"All need a bearer token. The server's own is " + token.Variable + ", or is made and kept in the store's folder.\n" +
			"`traceforge-mcp token add` makes others, each with a name and a role.",
		Args: cobra.NoArgs,
	}
	attesting := newAttesting(cmd).atIntervals()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.serveHTTP(cmd, config, attesting) }
	flags := cmd.Flags()
	flags.StringVar(&config.Address, "listen", httpserver.DefaultAddress,
		"the `host:port` to listen on; port 0 takes a free one")
	flags.BoolVar(&config.NoAuth, "no-auth", false, "need no token (on loopback only)")
	flags.StringVar(&config.CertFile, "tls-cert", "", "serve HTTPS with the PEM certificate in `FILE`")
	flags.StringVar(&config.KeyFile, "tls-key", "", "the certificate's private key, in a PEM `FILE`")
	flags.StringSliceVar(&config.AllowHosts, "allow-host", nil, "also answer to this host `NAME` (may be repeated)")
	flags.Var((*memorySize)(&config.Memory), "memory", "the most memory to use, as a `SIZE` such as 256MB or 2GiB")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func (a *app) serveHTTP(cmd *cobra.Command, config httpserver.Config, attesting *attesting) (err error) {
	ctx, stop := untilInterrupted(cmd)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal does not wait for the drain

	defer spaceOutCollections(min(config.Memory/20, 4<<20))() // between requests the heap is nearly empty

	var tokenFile string
	if !config.NoAuth {
		if config.Token, tokenFile, err = token.Own(a.store.Dir()); err != nil {
			return err
		}
	}
	config.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	config.Store, config.Version = a.store, a.version
	server, err := httpserver.Listen(config)
	if err != nil {
		return err
	}
	stopAttesting, err := attesting.start(a.store, config.Log)
	if err != nil {
		return err
	}
	defer stopAttesting() // after the drain, so that its last round covers every write
	// GOMEMLIMIT may be lower.
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), httpserver.HeapLimit(config.Memory)))
	if server.Exposed() {
		config.Log.Warn("the token and the traces cross the network unencrypted; use --tls-cert and --tls-key")
	}
	printServing(cmd.OutOrStdout(), server, config.NoAuth, tokenFile)
	return server.Serve(ctx)
}

// printServing says how to reach the server. It may be writing to a log, so it
// says where the token is and never what it is.
func printServing(w io.Writer, server *httpserver.Server, noAuth bool, tokenFile string) {
	set, variable, file := "export ", "$"+token.Variable, "$(cat "+text.ShellWord(tokenFile)+")"
	if runtime.GOOS == "windows" {
		set, variable, file = "$env:", "$env:"+token.Variable, "$(Get-Content '"+strings.ReplaceAll(tokenFile, "'", "''")+"')"
	}
	where, secret := "in "+tokenFile, file
	if tokenFile == "" {
		where, secret = "in "+token.Variable, variable
	}

	var b strings.Builder
	fmt.Fprintf(&b, "Listening on %s\n\n", server.Address())
	fmt.Fprintf(&b, "  OTLP    %s%s\n          (gRPC goes to the same port)\n", server.URL(), otlp.Path)
	fmt.Fprintf(&b, "  MCP     %s%s\n", server.URL(), httpserver.MCPPath)
	fmt.Fprintf(&b, "  API     %s%s\n          (for pramana-mcp, as PRAMANA_API_URL)\n", server.URL(), api.Base)
	fmt.Fprintf(&b, "  Viewer  %s\n", server.ViewerURL())
	if noAuth {
		b.WriteString("  Token   none: every program on this machine can read and write\n")
	} else {
		fmt.Fprintf(&b, "          (signs in one browser, within %.0f minutes)\n", httpserver.LinkLifetime.Minutes())
		fmt.Fprintf(&b, "  Token   %s\n", where)
	}
	b.WriteString("\nTo point an OpenTelemetry exporter here:\n\n")
	fmt.Fprintf(&b, "  %sOTEL_EXPORTER_OTLP_PROTOCOL=\"http/protobuf\"\n", set)
	fmt.Fprintf(&b, "  %sOTEL_EXPORTER_OTLP_ENDPOINT=\"%s\"\n", set, server.URL())
	if !noAuth {
		fmt.Fprintf(&b, "  %sOTEL_EXPORTER_OTLP_HEADERS=\"Authorization=Bearer%%20%s\"\n", set, secret)
	}
	fmt.Fprintln(w, b.String())
}

// memorySize is a flag's number of bytes.
type memorySize int64

var memoryUnits = map[string]float64{
	"": 1e6, "M": 1e6, "MB": 1e6, "G": 1e9, "GB": 1e9, "MI": 1 << 20, "MIB": 1 << 20, "GI": 1 << 30, "GIB": 1 << 30,
}

func (m *memorySize) Type() string   { return "size" }
func (m *memorySize) String() string { return fmt.Sprintf("%dMB", *m/1e6) }

func (m *memorySize) Set(size string) error {
	const most = 1 << 40
	size = strings.ToUpper(size)
	number := strings.TrimRight(size, "MGIB")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	n *= memoryUnits[size[len(number):]]
	if err != nil || !(n > 0 && n <= most) {
		return errors.New("give a size in MB, GB, MiB or GiB, of at most 1024GiB")
	}
	*m = memorySize(n)
	return nil
}
