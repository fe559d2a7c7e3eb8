package rebuild

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// Adaptation is a change that makes a model take a request which it refused.
type Adaptation struct {
	// What says what is changed, as in "temperature was left out".
	What  string
	apply func(Question) Question
}

// Apply returns q as adapted, and reports whether that changed anything. What the user set
// by hand is never changed.
func (a Adaptation) Apply(q Question) (Question, bool) {
	adapted := a.apply(q).withSettingsByHand()
	same := adapted.API() == q.API() && gjson.Get(adapted.Body(), sorted).Raw == gjson.Get(q.Body(), sorted).Raw
	if same && adapted.header.Get(betaHeader) == q.header.Get(betaHeader) {
		return q, false
	}
	return adapted, true
}

// sorted is the path that gives a body with its members in one order.
const sorted = `@pretty:{"sortKeys":true}`

// Adapt returns the adaptation that answers the body with which q was refused, if there is
// one. No model's name is known here: what a model takes is learnt from what it says.
func (q Question) Adapt(refusal string) (Adaptation, bool) {
	parameter := gjson.Get(refusal, "error.param").Str
	message := provider.Failure(refusal)
	said := strings.ToLower(parameter + " " + message)

	var candidates []Adaptation
	for _, r := range remedies {
		if r.when().MatchString(said) {
			candidates = append(candidates, r.adaptation(q, said))
		}
	}
	if match := extraInput().FindStringSubmatch(message); match != nil {
		parameter = match[1]
	}
	if isOptional(parameter) && unsupported().MatchString(said) {
		candidates = append(candidates, leaveOut(parameter))
	}
	for _, a := range candidates {
		if _, changes := a.Apply(q); changes {
			return a, true
		}
	}
	return Adaptation{}, false
}

// remedy is what to do about a refusal whose words, in lower case, match a pattern.
type remedy struct {
	when       func() *regexp.Regexp
	adaptation func(q Question, said string) Adaptation
}

func always(a Adaptation) func(Question, string) Adaptation {
	return func(Question, string) Adaptation { return a }
}

// refused is the remedy for a setting that a refusal names.
func refused(setting, words string) remedy {
	return remedy{lazy.Regexp(words), always(leaveOut(setting))}
}

// remedies is in order of preference, since a refusal may name two settings that clash.
var remedies = []remedy{
	{lazy.Regexp(`/responses\b|responses (api|endpoint)`), always(Adaptation{"it was asked by Responses", toResponses})},
	{lazy.Regexp(`anthropic-beta`), withoutBetas},
	{
		lazy.Regexp(`signature|thinking\W+block|block_binding|prefix.mismatch|` +
			`encrypted.content|\brs_\w+|\breasoning\W*(item|content)`),
		always(Adaptation{"earlier reasoning was left out of the history", withoutReasoning}),
	},
	{lazy.Regexp(`tool.?choice|forced tool|function.?calling.?config`), always(Adaptation{"no tool was forced", unforced})},
	{lazy.Regexp(`max.?(completion|output)?.?tokens|maximum tokens`), lowerLimit},
	{lazy.Regexp(`max_tokens`), always(rename("max_tokens", "max_completion_tokens"))},
	{lazy.Regexp(`max_completion_tokens`), always(rename("max_completion_tokens", "max_tokens"))},
	refused("top_p", `top.?p\b`),
	refused("top_k", `top.?k\b`),
	refused("temperature", `temperature`),
	refused("stop", `\bstop(.?sequences)?\b`),
	refused("seed", `\bseed\b`),
	refused("frequency_penalty", `frequency.?penalty|penalty is not`),
	refused("presence_penalty", `presence.?penalty|penalty is not`),
	refused("reasoning_effort", `reasoning.?effort`),
	refused("effort", `\beffort\b`),
	refused("verbosity", `verbosity`),
	{lazy.Regexp(`thinking|budget_tokens`), always(Adaptation{"thinking was made adaptive, with no budget", adaptiveThinking})},
	refused("thinking", `thinking`),
}

var (
	extraInput  = lazy.Regexp(`^([\w.]+): Extra inputs are not permitted`)
	unsupported = lazy.Regexp(`unsupported|not supported|not permitted|unrecognized|unknown param|does not (support|take)`)
)

// essential holds the members without which a request asks something else.
var essential = slices.Concat(notSettings, limitNames, []string{
	"system", "instructions", "tools", "functions", "tool_choice", "response_format", "text", "output_config",
	"output_format",
})

func isOptional(parameter string) bool {
	member, _, _ := strings.Cut(parameter, ".")
	return settingKey().MatchString(parameter) && !slices.Contains(essential, member)
}

func leaveOut(setting string) Adaptation {
	return Adaptation{setting + " was left out", func(q Question) Question {
		q.asks = q.asks.WithSetting(setting, "")
		return q
	}}
}

func rename(from, to string) Adaptation {
	return Adaptation{from + " was sent as " + to, func(q Question) Question {
		if value := q.asks.Setting(from); value != "" && q.API() == provider.Chat {
			q.asks = q.asks.WithSetting(from, "").WithSetting(to, value)
		}
		return q
	}}
}

func toResponses(q Question) Question {
	if q.API() != provider.Chat {
		return q
	}
	moved, err := q.by(provider.Responses, q.Model())
	if err != nil {
		return q
	}
	moved.asks = moved.asks.WithSetting("service_tier", q.asks.Setting("service_tier"))
	return moved
}

func withoutReasoning(q Question) Question {
	q.asks = q.asks.WithoutReasoning()
	return q
}

// unforced leaves a choice that forbids tools, since without it the question is another.
func unforced(q Question) Question {
	if provider.ReadSettings(q.Body()).ToolChoice == "required" {
		q.asks = q.asks.WithSetting("tool_choice", "")
	}
	return q
}

func adaptiveThinking(q Question) Question {
	if gjson.Get(q.asks.Setting("thinking"), "type").Str == "enabled" {
		q.asks = q.asks.WithSetting("thinking", `{"type":"adaptive"}`)
	}
	return q
}

var figure = lazy.Regexp(`\b(\d{3,7})\b( \(exclusive\))?`)

// lowerLimit takes as the model's own limit the highest figure in a refusal that is below q's.
func lowerLimit(refusedQuestion Question, said string) Adaptation {
	var most int64
	for _, match := range figure().FindAllStringSubmatch(said, -1) {
		n, _ := strconv.ParseInt(match[1], 10, 64)
		if match[2] != "" {
			n--
		}
		if n < refusedQuestion.Limit() {
			most = max(most, n)
		}
	}
	const least = 1000 // below which a figure is a status or part of a name
	return Adaptation{fmt.Sprintf("the limit on tokens was lowered to %d", most), func(q Question) Question {
		if most < max(least, q.MinLimit()) || q.Limit() <= most {
			return q
		}
		return q.WithLimit(most)
	}}
}

const betaHeader = "Anthropic-Beta"

// withoutBetas leaves out the betas that a refusal names.
func withoutBetas(refusedQuestion Question, said string) Adaptation {
	betasOf := func(q Question) []string {
		return strings.Fields(strings.ReplaceAll(q.header.Get(betaHeader), ",", " "))
	}
	named := slices.DeleteFunc(betasOf(refusedQuestion), func(beta string) bool { return !strings.Contains(said, beta) })
	return Adaptation{"the beta " + cmp.Or(strings.Join(named, ", "), "header") + " was left out", func(q Question) Question {
		kept := slices.DeleteFunc(betasOf(q), func(beta string) bool { return slices.Contains(named, beta) })
		if len(kept) == len(betasOf(q)) {
			return q
		}
		q.header = q.Header()
		q.header.Del(betaHeader)
		if len(kept) > 0 {
			q.header.Set(betaHeader, strings.Join(kept, ","))
		}
		return q
	}}
}
