package catalog

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// relations has, for each sign in a filter of scores, the results of [cmp.Compare] that pass.
var relations = map[string][]int{"<": {-1}, "<=": {-1, 0}, "=": {0}, ">=": {0, +1}, ">": {+1}}

// scoreTest reads a [Filter.Score].
func scoreTest(value string) (func(*Summary) bool, error) {
	fits, err := parseScore(value)
	return func(s *Summary) bool { return slices.ContainsFunc(s.Scores, fits) }, err
}

func parseScore(value string) (func(run.Score) bool, error) {
	at := strings.IndexAny(value, "<=>")
	if at < 0 {
		return func(s run.Score) bool {
			isLow := strings.EqualFold(value, "low") && run.IsLow(s)
			return isLow || strings.EqualFold(s.Name, value) || strings.EqualFold(s.Label, value)
		}, nil
	}
	name, bound := strings.TrimSpace(value[:at]), strings.TrimLeft(value[at:], "<=>")
	sign := value[at : len(value)-len(bound)]
	bound = strings.TrimSpace(bound)
	number, err := strconv.ParseFloat(bound, 64)
	isNumber := err == nil && !math.IsNaN(number)
	if relations[sign] == nil || bound == "" || !isNumber && sign != "=" {
		return nil, fmt.Errorf("score: %.60q cannot be read; write it like low, thumbs_down, feedback=bad or helpful<0.5", value)
	}
	return func(s run.Score) bool {
		byLabel := sign == "=" && strings.EqualFold(s.Label, bound)
		byValue := isNumber && s.Value != nil && slices.Contains(relations[sign], cmp.Compare(*s.Value, number))
		return (name == "" || strings.EqualFold(s.Name, name)) && (byLabel || byValue)
	}, nil
}
