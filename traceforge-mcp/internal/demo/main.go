// Command demo records a made-up agent, replays it, tries a new prompt, sees the gate
// catch it and verifies the signed result. The model is a script on loopback.
//
//	demo -bin FOLDER -out FOLDER
//
// The first folder holds the built programs. The second gets a new store, and the
// files that the commands write. Under the name agent, this program is the agent.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/modeltest"
)

// scene is a command, and what it must do.
type scene struct {
	question, command string
	exitCode          int
	prints            string
}

// story holds the commands that the README leads with.
var story = []scene{
	{"What did the agent do?", "traceforge-mcp run --agent refunds -- ./agent", 0, "recorded 3 model calls and 1 other request"},
	{"", "traceforge-mcp show TRACE", 0, "issue_refund"},
	{"Does it still do that? No model is asked, and the refund is not paid twice.", "traceforge-mcp replay TRACE -- ./agent", 0, "asked just what"},
	{
		"Is the new prompt safe to ship?",
		"traceforge-mcp model-diff --agent refunds --system new-prompt.txt --change-id prompt-v2 --fail-on=behavioural --yes -o result.json",
		5, "amount: 12 -> 249",
	},
	{"Can we prove it?", "evidence-verify result.json --pubkey store/public-key.txt", 0, "OK"},
}

// epilogue leaves more files to look at.
var epilogue = []scene{
	{"", "traceforge-mcp export TRACE -o bundle.json", 0, ""},
	{"", "traceforge-mcp export TRACE --format html -o report.html", 0, ""},
}

func main() {
	var err error
	if strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == "agent" {
		err = agent()
	} else {
		bin := flag.String("bin", "bin", "the folder of the built programs")
		out := flag.String("out", "demo-out", "the folder to write in")
		flag.Parse()
		err = tell(os.Stdout, *bin, *out)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: error: %v\n", filepath.Base(os.Args[0]), err)
		os.Exit(1)
	}
}

func tell(w io.Writer, bin, out string) error {
	bin, err := filepath.Abs(bin)
	if err != nil {
		return err
	}
	if err := setStage(out); err != nil {
		return err
	}
	provider := httptest.NewServer(modeltest.Script(model))
	defer provider.Close()
	payments := new(shop)
	paymentServer := httptest.NewServer(payments)
	defer paymentServer.Close()
	env := slices.Concat(os.Environ(), modeltest.Environment(provider.URL), shopEnvironment(paymentServer.URL))

	var trace string
	for _, s := range append(story, epilogue...) {
		if s.question != "" {
			fmt.Fprintf(w, "\n# %s\n", s.question)
		}
		args := strings.Fields(strings.ReplaceAll(s.command, "TRACE", trace))
		fmt.Fprintln(w, "$", strings.Join(args, " "))
		var printed bytes.Buffer
		cmd := exec.Command(filepath.Join(bin, args[0]), args[1:]...)
		cmd.Env = slices.Concat(env, []string{"TRACEFORGE_HOME=store"})
		cmd.Dir, cmd.Stdout = out, io.MultiWriter(w, &printed)
		cmd.Stderr = cmd.Stdout
		if err := cmd.Run(); cmd.ProcessState == nil {
			return err
		}
		if code := cmd.ProcessState.ExitCode(); code != s.exitCode || !strings.Contains(printed.String(), s.prints) {
			return fmt.Errorf("that should have printed %q and exited %d, and exited %d", s.prints, s.exitCode, code)
		} else if code != 0 {
			fmt.Fprintf(w, "(exit code %d, which fails a CI job)\n", code)
		}
		paid := payments.paid.Load()
		if strings.HasSuffix(s.command, "./agent") {
			fmt.Fprintf(w, "(refunds that the shop has paid so far: %d)\n", paid)
		}
		if paid != 1 {
			return errors.New("the shop should have paid the refund just once")
		}
		if found := regexp.MustCompile(`as trace (\w{8})`).FindStringSubmatch(printed.String()); found != nil {
			trace = found[1]
		}
	}
	return nil
}

// setStage fills a folder with a new store's folder, the new prompt and the agent.
func setStage(out string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	name := "agent"
	if filepath.Ext(self) == ".exe" {
		name += ".exe"
	}
	return errors.Join(
		os.MkdirAll(out, 0o755),
		os.Mkdir(filepath.Join(out, "store"), 0o700),
		os.WriteFile(filepath.Join(out, "new-prompt.txt"), []byte(newPrompt+"\n"), 0o644),
		os.WriteFile(filepath.Join(out, name), program, 0o755),
	)
}
