package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/modeldiff"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/price"
)

// spendingFlags are the flags of every command that asks a live model.
type spendingFlags struct {
	yes     bool
	maxCost float64
}

func addSpendingFlags(cmd *cobra.Command) *spendingFlags {
	f := new(spendingFlags)
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "spend the money without asking")
	cmd.Flags().Float64Var(&f.maxCost, "max-cost", 0, "stop before more than this many `USD` are spent")
	return f
}

// money returns the rules on spending, with the prices of the store in dir.
func (f *spendingFlags) money(cmd *cobra.Command, dir string) (modeldiff.Money, error) {
	inRange := f.maxCost >= 1e-6 && f.maxCost <= event.MaxCost.USD()
	if cmd.Flags().Changed("max-cost") && !inRange {
		return modeldiff.Money{}, fmt.Errorf("--max-cost must be from 0.000001 to %.0f USD", event.MaxCost.USD())
	}
	return modeldiff.Money{Price: price.Filter(dir), MaxCost: event.Cost(f.maxCost * 1e9)}, nil
}

// agree returns an error unless the user agrees to the estimate that has been printed.
func (f *spendingFlags) agree(cmd *cobra.Command) error {
	switch {
	case f.yes:
		return nil
	case !term.Is(cmd.InOrStdin()):
		return hint.With(errors.New("this spends money, and there is no terminal to ask on; nothing was sent"),
			"pass --yes to go ahead")
	case confirm(cmd, "Go ahead?") != nil:
		return errors.New("not confirmed; nothing was sent")
	}
	return nil
}

// describeEstimate returns e as in "3 requests to api.openai.com, about $0.002".
func describeEstimate(e modeldiff.Estimate) string {
	cost := "about " + text.Dollars(e.Cost.USD(), int64(e.Unpriced))
	if e.Unpriced == e.Requests {
		cost = "at a price that is not known"
	}
	return fmt.Sprintf("%s to %s, %s", text.Count(e.Requests, "request"), strings.Join(e.Hosts, " and "), cost)
}
