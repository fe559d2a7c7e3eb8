package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/ci"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/cases"
)

// How much of a failure is shown.
const (
	shownChanges = 5
	shownOutput  = 15
)

func (s *suite) print(c *testedCase) {
	check := s.check(c)
	label := map[ci.Outcome]string{ci.Passed: "ok", ci.Failed: "FAIL", ci.Unchecked: "ERROR"}[check.Outcome]
	out := s.cmd.OutOrStdout()
	fmt.Fprintf(out, "%-5s %s: %s\n", label, text.Line(check.Name), text.Line(check.Message))
	for line := range strings.Lines(text.Block(check.Detail)) {
		fmt.Fprintf(out, "      %s\n", strings.TrimSuffix(line, "\n"))
	}
	if c.result != nil {
		for _, note := range c.result.Result.Notes() {
			say(s.cmd.ErrOrStderr(), "%s: %s", text.Line(c.path), note)
		}
	}
}

// check describes what became of a case, less the connections that were stopped.
func (s *suite) check(c *testedCase) ci.Check {
	check := ci.Check{Name: c.path, Outcome: c.outcome(), Duration: c.took}
	if c.err != nil {
		check.Message = strings.TrimPrefix(c.err.Error(), c.path+": ")
		if advice := hint.Of(c.err); advice != "" {
			check.Detail = "hint: " + advice
		}
		return check
	}

	r := c.result
	lines := findings(r)
	for _, note := range r.Notes()[len(r.Result.Notes()):] {
		lines = append(lines, "note: "+note)
	}
	if crashed := r.Refused == 0 && !r.Faithful(); crashed || s.verbose {
		lines = append(lines, s.outputLines(r.Output)...)
	}
	if advice := r.Hint(); advice != "" && !r.Faithful() {
		lines = append(lines, "hint: "+advice)
	}
	if !r.Passed() {
		lines = append(lines, "run it alone: "+s.commandFor(c.path))
	}
	switch {
	case r.Rejected != "":
		lines = slices.Insert(lines, 0, "not updated: "+text.Line(r.Rejected))
	case r.Updated && r.Passed():
		lines[0] = "updated, to " + lines[0]
	case r.Updated:
		lines = slices.Insert(lines, 0, "updated, but the program does not repeat itself; `ignore` leaves out what varies")
	}
	check.Message, check.Detail = lines[0], strings.Join(lines[1:], "\n")
	return check
}

// findings returns the verdict on a case in one line, and then what shows it.
func findings(r *cases.Result) (lines []string) {
	switch {
	case r.Refused > 0:
		d := r.Departures[0]
		lines = append(lines, d.String())
		for _, change := range d.Changes[:min(len(d.Changes), shownChanges)] {
			lines = append(lines, text.Line(change.Field),
				"- "+text.Line(cmp.Or(change.A, "(none)")), "+ "+text.Line(cmp.Or(change.B, "(none)")))
		}
		if len(d.Changes) > shownChanges {
			lines = append(lines, "and more changes")
		}
	case len(r.Unasked) > 0:
		lines = append(lines, fmt.Sprintf("the program ended with exit code %d and %s not made; the first is %s",
			r.ExitCode, text.Count(len(r.Unasked), "recorded request"), text.Line(r.Unasked[0].Name)))
	case r.Fails:
		lines = append(lines, fmt.Sprintf("the program failed with exit code %d, where it had not", r.ExitCode))
	}
	for _, problem := range r.Broken {
		lines = append(lines, "a rule is broken: "+text.Line(problem))
	}
	if len(lines) > 0 || r.Rejected != "" {
		return lines
	}
	return []string{answered(r.Playback)}
}

func (s *suite) outputLines(output string) []string {
	if strings.TrimSpace(output) == "" {
		return nil
	}
	output = strings.TrimRight(strings.ReplaceAll(output, "\r\n", "\n"), "\n")
	heading, lines := "the program printed:", strings.Split(output, "\n")
	if len(lines) > shownOutput && !s.verbose {
		heading, lines = "the program printed last (--verbose shows more):", lines[len(lines)-shownOutput:]
	}
	for i, line := range lines {
		lines[i] = "| " + text.Shorten(line, 1000)
	}
	return slices.Insert(lines, 0, heading)
}

// commandFor returns the command that tests one case as this suite did.
func (s *suite) commandFor(path string) string {
	words := []string{path}
	repeated := func(flag string, values []string) {
		for _, value := range values {
			words = append(words, flag, value)
		}
	}
	repeated("--ignore", s.player.ignore)
	repeated("--allow", s.player.sandbox.Allow)
	repeated("--writable", s.player.sandbox.Writable)
	if s.player.sandbox.Unsealed {
		words = append(words, "--unsealed")
	}
	if s.player.passOthers {
		words = append(words, "--pass-others")
	}
	if len(s.tester.Command) > 0 {
		words = slices.Concat(words, []string{"--"}, s.tester.Command)
	}
	for i, word := range words {
		words[i] = text.ShellWordIfNeeded(s.tester.Player.WithoutSecrets(word))
	}
	return s.cmd.CommandPath() + " " + strings.Join(words, " ")
}

// finish prints the totals, writes the reports, and returns the exit code.
func (s *suite) finish() error {
	report := &ci.Report{Title: s.cmd.CommandPath()}
	counts := map[ci.Outcome]int{}
	departed := false
	for _, c := range s.cases {
		check := s.check(c)
		if c.result != nil {
			check.Detail = text.Join("\n", append(c.result.Result.Notes(), check.Detail)...)
			departed = departed || c.result.Departed()
		}
		report.Checks = append(report.Checks, check)
		counts[check.Outcome]++
	}
	totals := fmt.Sprintf("%s: %d passed, %d failed", text.Count(len(s.cases), "case"), counts[ci.Passed], counts[ci.Failed])
	if counts[ci.Unchecked] > 0 {
		totals += fmt.Sprintf(", %d not checked", counts[ci.Unchecked])
	}
	if departed && !s.update {
		report.Summary = "If the change is meant, `model-diff` on the same cases judges it, and `test --update` accepts it."
	}
	fmt.Fprintln(s.cmd.OutOrStdout(), text.Join("\n", totals, report.Summary))

	switch err := s.reports.write(report); {
	case err != nil:
		return err
	case counts[ci.Unchecked] > 0:
		return exitCode(2)
	case counts[ci.Failed] > 0:
		return exitCode(1)
	}
	return nil
}
