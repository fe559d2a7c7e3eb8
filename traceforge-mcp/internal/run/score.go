package run

import (
	"slices"
	"strings"
)

// lowLabels are the usual labels of a poor result, with only their letters.
var lowLabels = strings.Fields(`thumbsdown thumbdown down downvote dislike negative bad poor low fail failed failure
	incorrect wrong notrelevant irrelevant unhelpful nothelpful unsatisfied dissatisfied 👎`)

var labelMarks = strings.NewReplacer(" ", "", "_", "", "-", "")

// IsLow reports whether a score has a label such as thumbs_down or fail or, with no
// label, a value under 0.5. That is a guess, since its scale is the evaluator's own.
func IsLow(s Score) bool {
	if s.Label == "" {
		return s.Value != nil && *s.Value < 0.5
	}
	return slices.Contains(lowLabels, labelMarks.Replace(strings.ToLower(s.Label)))
}
