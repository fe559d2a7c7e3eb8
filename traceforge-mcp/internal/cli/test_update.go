package cli

import (
	"context"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/cases"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/modeldiff"
)

// updateDeparted records anew the cases that departed, if the user agrees to the cost.
func (s *suite) updateDeparted(money modeldiff.Money) error {
	u := &cases.Updater{Tester: s.tester, Money: money, Budget: modeldiff.NewBudget(money)}
	var departed []*testedCase
	var estimate modeldiff.Estimate
	mayAsk := false
	for _, c := range s.cases {
		if c.err != nil || !c.result.Departed() {
			continue
		}
		departed, mayAsk = append(departed, c), mayAsk || c.result.Refused > 0
		if err := u.Estimate(&estimate, c.file, c.result); err != nil {
			return err
		}
	}
	stderr := s.cmd.ErrOrStderr()
	if mayAsk {
		say(stderr, "recording %s anew, from the first departure on", text.Count(len(departed), "case"))
		say(stderr, "estimate: %s", describeEstimate(estimate))
		if err := s.spending.agree(s.cmd); err != nil {
			return err
		}
	}
	err := s.each(departed, func(ctx context.Context, c *testedCase) { c.result, c.err = u.Update(ctx, c.file) })
	if spent := u.Budget.Spent(); spent.Requests > 0 {
		say(stderr, "spent %s on %s", text.Dollars(spent.Cost.USD(), int64(spent.Unpriced)),
			text.Count(spent.Requests, "request"))
	}
	return err
}
