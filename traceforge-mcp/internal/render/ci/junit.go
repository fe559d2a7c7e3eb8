package ci

import (
	"encoding/xml"
	"fmt"
	"io"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
)

type junitSuites struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
	Output   string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Detail  string `xml:",chardata"`
}

// WriteJUnit writes r as one suite, with a test case for each check.
func (r *Report) WriteJUnit(w io.Writer) error {
	suite := junitSuite{
		Name: r.Title, Output: text.Block(r.Summary),
		Tests: len(r.Checks), Failures: r.count(Failed), Errors: r.count(Unchecked),
	}
	var total time.Duration
	for _, check := range r.Checks {
		total += check.Duration
		c := junitCase{Name: text.Line(check.Name), Class: r.Title, Time: seconds(check.Duration)}
		problem := &junitProblem{text.Line(check.Message), text.Block(check.Detail)}
		switch check.Outcome {
		case Unchecked:
			c.Error = problem
		case Failed:
			c.Failure = problem
		case Passed:
			c.Output = text.Join("\n", problem.Message, problem.Detail)
		}
		suite.Cases = append(suite.Cases, c)
	}
	suite.Time = seconds(total)
	encoded, err := xml.MarshalIndent(junitSuites{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, encoded)
	return err
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }
