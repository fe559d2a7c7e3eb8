// Command demo drives a built pramana-mcp with an MCP client. It verifies a bundle
// and a tampered copy, then asks a stand-in for Pramana's API what changed.
//
//	demo -server PROGRAM -bundle FILE -tampered FILE -key FILE
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/standin"
	"agent-evidence.example/mcp.git/verify"
)

func main() {
	server := flag.String("server", "", "the pramana-mcp program")
	bundle := flag.String("bundle", "", "a run's signed bundle")
	tampered := flag.String("tampered", "", "an edited copy of it")
	key := flag.String("key", "", "the signer's public key file")
	flag.Parse()
	if *server == "" || *bundle == "" || *tampered == "" || *key == "" {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*server, *bundle, *tampered, *key); err != nil {
		fmt.Fprintln(os.Stderr, "demo: error:", err)
		os.Exit(1)
	}
}

func run(server, bundle, tampered, key string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	api := standin.Start(standin.Sample(), standin.Options{})
	defer api.Close()

	session, err := client.NewStdioMCPClient(server, api.Env())
	if err != nil {
		return err
	}
	defer session.Close()
	var hello mcp.InitializeRequest
	hello.Params.ClientInfo = mcp.Implementation{Name: "demo", Version: "0"}
	if _, err := session.Initialize(ctx, hello); err != nil {
		return err
	}

	fmt.Println("Is the evidence intact? (pramana-mcp, offline)")
	if err := showVerdict(ctx, session, bundle, key, verify.Valid); err != nil {
		return err
	}
	if err := showVerdict(ctx, session, tampered, key, verify.Tampered); err != nil {
		return err
	}
	fmt.Println("\nWhat changed with the new model? (a local stand-in with made-up data, not Pramana's service)")
	return showChange(ctx, session)
}

func showVerdict(ctx context.Context, session *client.Client, bundle, key string, want verify.Verdict) error {
	var reply struct {
		Verdict verify.Verdict     `json:"verdict"`
		Errors  []string           `json:"errors"`
		Run     *verify.RunSummary `json:"run"`
	}
	if err := call(ctx, session, "verify_bundle", map[string]string{"bundle_path": bundle, "public_key_path": key}, &reply); err != nil {
		return err
	}
	fmt.Printf("  verify_bundle %s: %s\n", filepath.Base(bundle), reply.Verdict)
	if run := reply.Run; run != nil {
		fmt.Printf("    %d events of trace %q, Merkle root %.12s…\n", run.Events, run.TraceID, run.MerkleRoot)
	}
	for _, fault := range reply.Errors {
		fmt.Println("    -", fault)
	}
	if reply.Verdict != want {
		return fmt.Errorf("%s is %s, and should be %s", bundle, reply.Verdict, want)
	}
	return nil
}

func showChange(ctx context.Context, session *client.Client) error {
	type finding struct {
		TraceID string `json:"trace_id"`
		Detail  string `json:"detail"`
		Verdict string `json:"control_verdict"`
	}
	var reply struct {
		Traces     int       `json:"traces"`
		CallSites  int       `json:"call_sites_compared"`
		Standing   int       `json:"standing_findings"`
		Roots      []finding `json:"root_findings"`
		Consequent []finding `json:"consequent_findings"`
		Cosmetic   []finding `json:"cosmetic_findings"`
	}
	if err := call(ctx, session, "get_model_diff", map[string]string{"change_id": standin.SampleChange}, &reply); err != nil {
		return err
	}
	fmt.Printf("  get_model_diff %s: %d calls compared in %d traces\n", standin.SampleChange, reply.CallSites, reply.Traces)
	for _, root := range reply.Roots {
		fmt.Printf("    root in %-12s %-28s control says: %s\n", root.TraceID, root.Detail, root.Verdict)
	}
	fmt.Printf("    %d of %d roots standing; %d consequent and %d cosmetic, listed apart\n",
		reply.Standing, len(reply.Roots), len(reply.Consequent), len(reply.Cosmetic))
	if len(reply.Roots) != 2 || reply.Standing != 1 {
		return errors.New("the sample change should have two roots, one of them standing")
	}
	return nil
}

func call(ctx context.Context, session *client.Client, tool string, arguments map[string]string, reply any) error {
	result, err := session.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool, Arguments: arguments}})
	if err != nil {
		return fmt.Errorf("%s: %w", tool, err)
	}
	if result.IsError {
		return fmt.Errorf("%s: %s", tool, result.RawStructuredContent)
	}
	return json.Unmarshal(result.RawStructuredContent, reply)
}
