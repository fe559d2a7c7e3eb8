// Package ci writes the result of a gate as JUnit XML, for a CI system, and as
// Markdown, for a pull request. Recorded text stays text in both.
package ci

import "time"

// Report is the result of one command.
type Report struct {
	// Title is the command's name, as in "traceforge-mcp test". It is written as it is.
	Title string
	// Summary is the verdict and what qualifies it, in lines of any text.
	Summary string
	Checks  []Check
}

// Check is the result for one case or run. Its texts may hold anything.
type Check struct {
	Name    string
	Outcome Outcome
	// Message says in a line why the check did not pass, and Detail shows it, as on a terminal.
	Message, Detail string
	Duration        time.Duration
}

// Outcome is how a check ended.
type Outcome int

// The outcomes. The zero one is no pass.
const (
	// Unchecked is for what could not be evaluated. JUnit calls it an error.
	Unchecked Outcome = iota
	Failed
	Passed
)

func (r *Report) count(o Outcome) (n int) {
	for _, c := range r.Checks {
		if c.Outcome == o {
			n++
		}
	}
	return n
}
