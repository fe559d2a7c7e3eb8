package outline

import (
	"fmt"
	"slices"
	"strconv"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// LoopTimes is how often a run must make the same call to be marked as a loop.
const LoopTimes = 3

// RowMarks returns what makes a run stand out in a list: a verdict against it or one of
// its steps, a low score and a loop. They are safe to print.
func RowMarks(s *catalog.Summary) (marks []string) {
	const width = 40
	if len(s.Verdicts) > 0 && s.Verdicts[0] != event.Approved {
		marks = append(marks, Name(s.Verdicts[0]))
	}
	if i := slices.IndexFunc(s.Scores, run.IsLow); i >= 0 {
		marks = append(marks, "low score: "+Quote(Score(s.Scores[i]), width))
	}
	if s.Repeat.Times >= LoopTimes {
		marks = append(marks, fmt.Sprintf("loop: %s ×%d", Quote(s.Repeat.Tool, width), s.Repeat.Times))
	}
	return marks
}

// Score describes a score, as in "feedback thumbs_down 0". It is recorded text.
func Score(s run.Score) string {
	value := ""
	if s.Value != nil {
		value = strconv.FormatFloat(*s.Value, 'g', -1, 64)
	}
	return text.Join(" ", s.Name, s.Label, value)
}
