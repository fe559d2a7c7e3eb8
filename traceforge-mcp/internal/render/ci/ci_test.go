package ci

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var sample = Report{Title: "traceforge-mcp test", Summary: "1 case departed", Checks: []Check{
	{Name: "ok.yaml", Outcome: Passed, Duration: 1500 * time.Millisecond},
	{Name: "a`b\n# c", Outcome: Failed, Message: "departed", Detail: "```\n@all <img src=x> ]]>\x1b[2J"},
	{Name: "bad.yaml", Message: "line 3"},
}}

func TestJUnitCountsAndKeepsText(t *testing.T) {
	var out strings.Builder
	require.NoError(t, sample.WriteJUnit(&out))
	var read junitSuites
	require.NoError(t, xml.Unmarshal([]byte(out.String()), &read))
	suite := read.Suite
	assert.Equal(t, []int{3, 1, 1}, []int{suite.Tests, suite.Failures, suite.Errors})
	assert.Equal(t, junitCase{Name: "ok.yaml", Class: sample.Title, Time: "1.500"}, suite.Cases[0])
	assert.Equal(t, &junitProblem{"departed", "```\n@all <img src=x> ]]>\\x1b[2J"}, suite.Cases[1].Failure)
	assert.Equal(t, &junitProblem{Message: "line 3"}, suite.Cases[2].Error)
}

func TestMarkdownKeepsTextAsCode(t *testing.T) {
	var out strings.Builder
	require.NoError(t, sample.WriteMarkdown(&out))
	assert.Equal(t, strings.ReplaceAll(`## traceforge-mcp test: 1 passed, 1 failed, 1 not checked

'''text
1 case departed
'''

### Failed: '' a'b\n# c ''

''''text
departed
'''
@all <img src=x> ]]>\x1b[2J
''''

### Not checked: ' bad.yaml '

'''text
line 3
'''

Passed: ' ok.yaml '
`, "'", "`"), out.String())
}

func TestALongMarkdownSaysThatItWasCut(t *testing.T) {
	long := Report{Checks: slices.Repeat([]Check{{Outcome: Failed, Detail: strings.Repeat("x", 10_000)}}, 20)}
	var out strings.Builder
	require.NoError(t, long.WriteMarkdown(&out))
	assert.Less(t, out.Len(), 65_536)
	assert.Contains(t, out.String(), "20 failed")
	assert.Contains(t, out.String(), "lacks 11 more results")
}
