// Command demo records a made-up agent, makes the run a test, sees the gate catch a bad
// prompt, verifies the signed result and accepts a good one. The model is a script on loopback.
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
	// prompt, if it is set, is written to the agent's prompt.txt first.
	prompt   string
	exitCode int
	prints   string
	// aside marks a command that the README leaves out.
	aside bool
}

// story holds the commands that the README leads with.
var story = []scene{
	{
		question: "What did the agent do?",
		command:  "traceforge-mcp run --agent refunds -- ./agent", prints: "recorded 3 model calls and 1 other request",
	},
	{command: "traceforge-mcp show TRACE", prints: "issue_refund", aside: true},
	{
		question: "Does it still do that? No model is asked, and the refund is not paid twice.",
		command:  "traceforge-mcp replay TRACE -- ./agent", prints: "asked just what", aside: true,
	},
	{
		question: "Make it a test, which needs no store, key or model.",
		command:  "traceforge-mcp export TRACE --format case -o tests/refund.yaml -- ./agent",
	},
	{command: "traceforge-mcp test tests", prints: "1 passed"},
	{
		question: "Someone edits the prompt.", prompt: newPrompt,
		command: "traceforge-mcp test tests", exitCode: 1, prints: "Be generous",
	},
	{
		question: "Is the new prompt safe to ship?",
		command:  "traceforge-mcp model-diff tests --fail-on=behavioural --yes -o result.json", exitCode: 5, prints: "amount: 12 -> 249",
	},
	{
		question: "The same works on a run in the store, which then keeps the result.",
		command:  "traceforge-mcp model-diff TRACE --change-id prompt-v2 --yes -- ./agent", prints: "amount: 12 -> 249", aside: true,
	},
	{question: "Can we prove it?", command: "traceforge-mcp key > key.txt"},
	{command: "evidence-verify result.json --pubkey key.txt", prints: "OK"},
	{
		question: "A better edit is accepted.", prompt: betterPrompt,
		command: "traceforge-mcp test tests --update --yes", prints: "updated",
	},
}

// epilogue leaves more files to look at.
var epilogue = []scene{
	{command: "traceforge-mcp export TRACE -o bundle.json"},
	{command: "traceforge-mcp export TRACE --format html -o report.html"},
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
		if s.prompt != "" {
			fmt.Fprintf(w, "(prompt.txt now says %q)\n", s.prompt)
			if err := os.WriteFile(filepath.Join(out, promptFile), []byte(s.prompt+"\n"), 0o644); err != nil {
				return err
			}
		}
		line := strings.ReplaceAll(s.command, "TRACE", trace)
		fmt.Fprintln(w, "$", line)
		line, file, redirected := strings.Cut(line, " > ")
		args := strings.Fields(line)
		var printed, output bytes.Buffer
		cmd := exec.Command(filepath.Join(bin, args[0]), args[1:]...)
		cmd.Env = slices.Concat(env, []string{"TRACEFORGE_HOME=store"})
		cmd.Dir, cmd.Stdout = out, io.MultiWriter(w, &printed)
		cmd.Stderr = cmd.Stdout
		if redirected {
			cmd.Stdout = &output
		}
		err := cmd.Run()
		if cmd.ProcessState == nil {
			return err
		}
		if redirected {
			if err := os.WriteFile(filepath.Join(out, file), output.Bytes(), 0o644); err != nil {
				return err
			}
		}
		if code := cmd.ProcessState.ExitCode(); code != s.exitCode || !strings.Contains(printed.String(), s.prints) {
			return fmt.Errorf("that should have printed %q and exited %d, and exited %d", s.prints, s.exitCode, code)
		} else if code != 0 {
			fmt.Fprintf(w, "(exit code %d, which fails a CI job)\n", code)
		}
		paid := payments.paid.Load()
		if args[1] == "run" || args[1] == "replay" || slices.Contains(args, "--update") {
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

// setStage fills a folder with a new store's folder, the agent and its prompt.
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
		os.WriteFile(filepath.Join(out, promptFile), []byte(oldPrompt+"\n"), 0o644),
		os.WriteFile(filepath.Join(out, name), program, 0o755),
	)
}
