package comparison

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/api"
)

func TestEachRowFallsInOneBucket(t *testing.T) {
	rows := []api.Row{
		{Classification: "HALTED", IsConsequent: true},
		{Classification: "NO_CHANGE", IsConsequent: true, Superseded: true},
		{Classification: "COSMETIC", Superseded: true},
	}
	for _, classification := range []string{
		"NO_CHANGE", "BEHAVIOURAL", "ERRORED", "UNSTABLE", "REORDERED", "HALTED", "NO_RECORDING", "NOT_CALLED", "NEWFANGLED",
	} {
		rows = append(rows, api.Row{Classification: classification})
	}
	c := Interpret("t", []api.Run{{Results: rows}})[0]

	assert.Equal(t, Tally{CallSites: 12, Standing: 2, Buckets: map[Bucket]int{
		"consequent": 1, "superseded": 1, "cosmetic": 1, "unchanged": 1, "behavioural": 1, "errored": 1,
		"unstable": 1, "reordered": 1, "halted": 1, "no_recording": 1, "not_called": 1, "unclassified": 1,
	}}, c.Tally)
	assert.Equal(t, 3, c.Tally.Roots())
	assert.Len(t, c.Findings, 11)
}

func TestVerdicts(t *testing.T) {
	reached := func(classification, model string) api.Row {
		return api.Row{Classification: classification, Model: model, Reached: true}
	}
	elsewhere := func(site api.CallSite) api.Row {
		return api.Row{CallSite: site, Classification: "NO_CHANGE", Reached: true}
	}
	for name, test := range map[string]struct {
		root, control api.Row
		want          Verdict
		standing      int
	}{
		"another ordinal":    {reached("HALTED", ""), elsewhere(api.CallSite{Ordinal: 1}), Inconclusive, 1},
		"another agent":      {reached("ERRORED", ""), elsewhere(api.CallSite{AgentID: "b"}), Inconclusive, 0},
		"both fail":          {reached("ERRORED", ""), api.Row{Classification: "ERRORED"}, Confirmed, 0},
		"only we fail":       {reached("ERRORED", ""), api.Row{Classification: "NO_CHANGE"}, Flaky, 0},
		"not reached":        {reached("BEHAVIOURAL", "new"), api.Row{Classification: "NO_CHANGE"}, Inconclusive, 1},
		"steady":             {reached("BEHAVIOURAL", "new"), reached("NO_CHANGE", "old"), Confirmed, 1},
		"reworded":           {reached("HALTED", "new"), reached("COSMETIC", "old"), Confirmed, 1},
		"old model departs":  {reached("BEHAVIOURAL", "new"), reached("HALTED", "old"), Noise, 0},
		"same model departs": {reached("BEHAVIOURAL", "old"), reached("BEHAVIOURAL", "old"), Reproduced, 1},
		"no model named":     {reached("BEHAVIOURAL", "new"), reached("BEHAVIOURAL", ""), Reproduced, 1},
		"control failed":     {reached("BEHAVIOURAL", "new"), reached("ERRORED", "old"), Inconclusive, 1},
	} {
		t.Run(name, func(t *testing.T) {
			all := Interpret("t", []api.Run{
				{ID: "control", ControlOf: "run", Results: []api.Row{test.control}},
				{ID: "older control", ControlOf: "run"},
				{ID: "run", Results: []api.Row{test.root}},
				{ID: "uncontrolled", Results: []api.Row{test.root}},
			})
			assert.Equal(t, test.want, all[2].Findings[0].Verdict)
			assert.Equal(t, test.standing, all[2].Tally.Standing)
			assert.Equal(t, "control", all[2].ControlID)
			assert.Equal(t, NotRun, all[3].Findings[0].Verdict)
			assert.Zero(t, all[0].Tally.Standing, "a control has no findings of its own")
		})
	}
}

func TestChangesLeaveOutControls(t *testing.T) {
	root := []api.Row{{Classification: "HALTED"}}
	changes := Changes(Interpret("t", []api.Run{
		{ID: "a", ChangeID: "x", ComparedModel: "new", Results: root},
		{ID: "b", ChangeID: "x", ComparedModel: "old", Results: root, IsControl: true},
		{ID: "c", Results: root},
		{ID: "d", ChangeID: "x", Results: root},
	}))
	require.Len(t, changes, 1)
	assert.Equal(t, Tally{CallSites: 2, Standing: 2, Buckets: map[Bucket]int{Halted: 2}}, changes[0].Tally())
	assert.Equal(t, []string{"new"}, changes[0].Models())
	assert.Equal(t, 1, changes[0].Traces())
}
