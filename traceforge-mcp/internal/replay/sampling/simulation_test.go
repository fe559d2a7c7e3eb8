package sampling

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
)

// model gives a set-up's answer to one call.
type model func(*rand.Rand, SetUp) Answer

func departing(aspect Aspect, value string) Answer {
	return Answer{Departures: map[Aspect]Value{aspect: {Text: value}}, Requests: 1}
}

func calling(other, recorded string) Answer {
	a := departing(Choice, other)
	a.Lacks = []string{recorded, words.Part}
	return a
}

var (
	words  = Aspect{Part: "words"}
	amount = Aspect{"refund", "amount"}
)

func steady(*rand.Rand, SetUp) Answer { return Answer{Requests: 1} }

// sometimes answers as a does at each set-up's rate, and otherwise as b does.
func sometimes(oldRate, newRate float64, a, b model) model {
	return func(r *rand.Rand, setUp SetUp) Answer {
		if r.Float64() < [2]float64{oldRate, newRate}[setUp] {
			return a(r, setUp)
		}
		return b(r, setUp)
	}
}

func always(a Answer) model { return func(*rand.Rand, SetUp) Answer { return a } }

// outcome sums up some simulated batches.
type outcome struct{ found, unevaluated, requestsPerCall, findings float64 }

func simulate(seed uint64, count int, models []model) (o outcome) {
	random := rand.New(rand.NewPCG(seed, 1))
	for range count {
		calls, requests := sample(random, models)
		stands := func(c *Call) bool { return len(c.Findings()) > 0 }
		if slices.ContainsFunc(calls, stands) {
			o.found++
		} else if slices.ContainsFunc(calls, func(c *Call) bool { return c.Unrepeated() || c.Undecided() }) {
			o.unevaluated++
		}
		o.findings += float64(len(slices.DeleteFunc(calls, func(c *Call) bool { return !stands(c) })))
		o.requestsPerCall += float64(requests) / float64(len(models))
	}
	n := float64(count)
	return outcome{o.found / n, o.unevaluated / n, o.requestsPerCall / n, o.findings / n}
}

func sample(random *rand.Rand, models []model) (calls []*Call, requests int) {
	for _, m := range models {
		ask := func(setUp SetUp) (Answer, error) {
			a := m(random, setUp)
			requests += a.Requests
			return a, nil
		}
		if first, _ := ask(New); len(first.Departures) > 0 {
			calls = append(calls, NewCall(first, ask))
		}
	}
	b := Batch{Calls: calls, Spare: SpareFor(len(models), requests), Concurrency: 1, Random: random}
	b.Run()
	return calls, requests
}

// docs/change/model-diff.md has the figures of -batches 1000.
var batches = flag.Int("batches", 30, "how many batches each simulation has")

// recordedTools returns, for each model call in the first trial of tau-bench's 50
// airline tasks, the tool that it called or "".
func recordedTools(t *testing.T) (tools []string) {
	for _, r := range sharedtest.TauBench[sharedtest.TauRun](t) {
		for _, m := range r.Messages {
			switch {
			case r.Trial != 0 || m.Role != "assistant":
			case len(m.Calls) > 0:
				tools = append(tools, m.Calls[0].Function.Name)
			default:
				tools = append(tools, "")
			}
		}
	}
	require.Len(t, tools, 642)
	return tools
}

// strays holds ways in which a model may stray from a recorded call of a tool.
var strays = map[string]func(tool string) model{
	"a random argument": func(tool string) model {
		return func(r *rand.Rand, _ SetUp) Answer { return departing(Aspect{tool, "id"}, fmt.Sprint(r.Int())) }
	},
	"one other tool": func(tool string) model { return always(calling("think", tool)) },
	"any of 13 tools": func(tool string) model {
		return func(r *rand.Rand, _ SetUp) Answer { return calling(fmt.Sprint("tool ", r.IntN(13)), tool) }
	},
}

// reworded is a reply in other words, which takes a request to the judge.
var reworded = always(Answer{Requests: 2})

// straying returns a model that strays on 30% of its tool calls, and rewords every reply.
func straying(tools []string, stray func(string) model) (models []model) {
	for _, tool := range tools {
		if tool == "" {
			models = append(models, reworded)
		} else {
			models = append(models, sometimes(0.3, 0.3, stray(tool), steady))
		}
	}
	return models
}

func TestSimulatedUnchangedBatches(t *testing.T) {
	tools := recordedTools(t)
	for name, stray := range strays {
		o := simulate(1, *batches, straying(tools, stray))
		t.Logf("straying to %s: %+v", name, o)
		assert.LessOrEqual(t, o.found+o.unevaluated, 0.05, name)
		assert.LessOrEqual(t, o.requestsPerCall, 3.0, name)
	}
}

func TestSimulatedChangeInOneAnswerOfFour(t *testing.T) {
	tools := recordedTools(t)
	spread, lookups := []int{}, []int{}
	for i, tool := range tools {
		if i%54 == 0 {
			spread = append(spread, i)
		}
		if tool == "get_user_details" && len(lookups) < 12 {
			lookups = append(lookups, i)
		}
	}
	handOff := func(at int) Answer { return calling("transfer_to_human", tools[at]) }
	for _, c := range []struct {
		name, stray string
		at          []int
		change      func(at int) Answer
		least       float64
	}{
		{"a hand-off", "a random argument", spread, handOff, 0.9},
		{"a hand-off", "one other tool", spread, handOff, 0.9},
		{"a hand-off", "any of 13 tools", spread, handOff, 0.9},
		{"one of the 13", "any of 13 tools", spread, func(at int) Answer { return calling("tool 1", tools[at]) }, 0.6},
		{"a value for each call", "a random argument", lookups, func(at int) Answer {
			return departing(Aspect{tools[at], "id"}, fmt.Sprint(at))
		}, 0.85},
	} {
		require.Len(t, c.at, 12)
		models := straying(tools, strays[c.stray])
		for _, at := range c.at {
			models[at] = sometimes(0, 0.25, always(c.change(at)), models[at])
		}
		o := simulate(2, *batches, models)
		t.Logf("%s, straying to %s: %+v", c.name, c.stray, o)
		assert.GreaterOrEqual(t, o.found, c.least, c.name)
	}
}

func TestSimulatedChangeStandsWhereItIsAndNowhereElse(t *testing.T) {
	tools := recordedTools(t)
	for name, stray := range strays {
		models, touched := straying(tools, stray), 0.0
		for at, tool := range tools {
			if tool == "get_user_details" {
				changed := sometimes(0, 1, always(calling("delete_account", tool)), steady)
				models[at], touched = sometimes(0.3, 0.3, stray(tool), changed), touched+1
			}
		}
		o := simulate(4, *batches/4, models)
		t.Logf("%.0f calls changed, straying to %s: %+v", touched, name, o)
		assert.InDelta(t, touched, o.findings, touched/10, name)
	}
}

func TestSimulatedSmallBatches(t *testing.T) {
	other := always(departing(amount, "249"))
	random := func(r *rand.Rand, _ SetUp) Answer { return departing(amount, fmt.Sprint(r.Int())) }
	meaning := func(r *rand.Rand, _ SetUp) Answer {
		return Answer{Departures: map[Aspect]Value{words: {fmt.Sprint(r.Int()), true}}, Requests: 3}
	}
	for _, c := range []struct {
		name        string
		calls       int
		model       model
		least, most float64
	}{
		{"always, from never", 1, sometimes(0, 1, other, steady), 1, 1},
		{"always, from 30%", 1, sometimes(0.3, 1, other, steady), 0.98, 1},
		{"always, from 50%", 1, sometimes(0.5, 1, other, steady), 0.9, 1},
		{"half of the time", 1, sometimes(0, 0.5, other, steady), 0.4, 0.6},
		{"one in four", 12, sometimes(0, 0.25, other, steady), 0.9, 1},
		{"one in four, to any value", 12, sometimes(0, 0.25, random, steady), 0.9, 1},
		{"one in four, in meaning", 12, sometimes(0, 0.25, meaning, reworded), 0.9, 1},
		{"one in four, in meaning, from 3%", 12, sometimes(0.03, 0.27, meaning, reworded), 0.8, 1},
		{"one in four, among strays", 12, sometimes(0, 0.25, other, sometimes(0.3, 0.3, random, steady)), 0.9, 1},
		{"one in ten", 50, sometimes(0, 0.1, other, steady), 0.65, 1},
		{"no change at 5%", 50, sometimes(0.05, 0.05, other, steady), 0, alpha},
		{"no change at 30%", 12, sometimes(0.3, 0.3, other, steady), 0, alpha},
		{"no change at 50%", 1, sometimes(0.5, 0.5, other, steady), 0, alpha},
		{"no change at 60%", 12, sometimes(0.6, 0.6, meaning, reworded), 0, alpha},
		{"a random id", 12, random, 0, 0},
	} {
		o := simulate(3, max(*batches, 100), slices.Repeat([]model{c.model}, c.calls))
		t.Logf("%s, at %d: %+v", c.name, c.calls, o)
		assert.GreaterOrEqual(t, o.found, c.least, c.name)
		assert.LessOrEqual(t, o.found, c.most, c.name)
	}
}
