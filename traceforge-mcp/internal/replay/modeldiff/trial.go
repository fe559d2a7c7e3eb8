package modeldiff

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/ask"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/meaning"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/sampling"
)

var (
	errNotAsked = errors.New("not asked")
	errCutOff   = errors.New(
		"the answer was cut off by a limit on tokens that the program never set; --set max_tokens=N raises it")
)

// trial is the judging of one call. One goroutine at a time works on it.
type trial struct {
	*batch
	questions
	kept   *kept
	result *comparison.Call
	judge  meaning.Judge

	// samples holds each set-up's answers, and sampled is nil unless the first departed.
	samples [2][]sample
	sampled *sampling.Call
	// answers counts those that were got for each request, and requests all of them.
	answers  map[[sha256.Size]byte]int
	requests int
}

// sample is one answer, and how it departs from the recorded one.
type sample struct {
	sampling.Answer
	reply provider.Reply
	// departures holds those that count, and reworded the others.
	departures map[sampling.Aspect]departure
	reworded   []compare.Departure
}

// departure has the judge's reason, if one was asked.
type departure struct {
	compare.Departure
	why string
}

// begin asks the new set-up, and reports whether both must be sampled.
func (t *trial) begin(ctx context.Context) (departs bool) {
	t.answers, t.result.Model = map[[sha256.Size]byte]int{}, t.new.Model()
	t.judge.Ask = func(message string, read func(string) error) error { return t.askJudge(ctx, message, read) }
	first, err := t.sample(ctx, sampling.New)
	t.noteOutage(err)
	switch {
	case err != nil:
		t.result.Class, t.result.Detail = classOf(err), err.Error()
	case len(first.Departures) > 0:
		t.sampled = sampling.NewCall(first, func(setUp sampling.SetUp) (sampling.Answer, error) { return t.sample(ctx, setUp) })
	default:
		t.concludeAlike()
	}
	return t.sampled != nil
}

func classOf(err error) comparison.Class {
	if errors.Is(err, errCutOff) {
		return comparison.NotJudged
	}
	return comparison.Errored
}

// sample gets one more answer of a set-up, and finds how it departs.
func (t *trial) sample(ctx context.Context, setUp sampling.SetUp) (sampling.Answer, error) {
	q, who, before := t.new, "", t.requests
	if setUp == sampling.Old {
		q, who = t.old, "the old set-up: "
	}
	var s sample
	err := t.ask(ctx, setUpName(setUp), q, t.likely(q), func(a ask.Answer, reply provider.Reply) error {
		s.reply = reply
		if setUp == sampling.New && len(t.samples[setUp]) == 0 {
			t.measure(t.Call, q, a, reply)
		}
		return nil
	})
	if err != nil {
		return s.Answer, fmt.Errorf("%s%w", who, err)
	}

	var found []compare.Departure
	found, s.Lacks = compare.Replies(t.Model.Reply, s.reply.Reply, t.ignore)
	s.Departures, s.departures = map[sampling.Aspect]sampling.Value{}, map[sampling.Aspect]departure{}
	for _, d := range found {
		if err := t.weigh(&s, d); err != nil {
			return s.Answer, fmt.Errorf("%s could not be judged: %w", d.Change, err)
		}
	}
	s.Requests = t.requests - before
	t.samples[setUp] = append(t.samples[setUp], s)
	return s.Answer, nil
}

func setUpName(setUp sampling.SetUp) string {
	return [...]string{sampling.Old: "old", sampling.New: "new"}[setUp]
}

// weigh adds a difference to a sample, as a departure or as other words for the same.
// Without a judge a reply's words count for nothing, and a free-text argument counts as
// any other does.
func (t *trial) weigh(s *sample, d compare.Departure) error {
	aspect := sampling.Aspect{Part: d.Part, Field: d.Field}
	value, why := sampling.Value{Text: d.Value, Prose: d.Prose != nil && !t.isListed(d)}, ""
	if value.Prose && !t.hasJudge() && d.Part == compare.WordsPart {
		s.reworded = append(s.reworded, d)
		return nil
	}
	if value.Prose && t.hasJudge() {
		verdict, err := t.judge.Compare(d.Prose[0], d.Prose[1])
		if err != nil {
			return err
		}
		if verdict.Same {
			s.reworded = append(s.reworded, d)
			return nil
		}
		why = verdict.Why
		value.Text, err = t.meaningOf(aspect, d)
		if err != nil {
			return err
		}
	}
	s.Departures[aspect], s.departures[aspect] = value, departure{d, why}
	return nil
}

// meaningOf returns the value of some prose that departs. That is the value of the old
// set-up's first answer if it means the same, so that a meaning which the old set-up holds
// steady is seen also where it is not the recorded one.
func (t *trial) meaningOf(aspect sampling.Aspect, d compare.Departure) (string, error) {
	if len(t.samples[sampling.Old]) == 0 {
		return d.Value, nil
	}
	first := t.samples[sampling.Old][0].departures[aspect]
	if first.Prose == nil || first.Value == d.Value {
		return d.Value, nil
	}
	verdict, err := t.judge.Compare(first.Prose[1], d.Prose[1])
	if verdict.Same {
		return first.Value, nil
	}
	return d.Value, err
}

// isListed reports whether a tool's schema lists the recorded value of an argument, which
// is then one of a few choices and no free text.
func (t *trial) isListed(d compare.Departure) bool {
	return slices.ContainsFunc(t.Model.Tools, func(tool chat.ToolSpec) bool {
		hasChoices := tool.Name == d.Label && strings.Contains(tool.Parameters, `"enum"`)
		return hasChoices && strings.Contains(tool.Parameters, strconv.Quote(d.Prose[0]))
	})
}

func (t *trial) askJudge(ctx context.Context, message string, read func(string) error) error {
	q, likely, err := t.judgeQuestion(t.questions, message)
	if err != nil {
		return err
	}
	return t.ask(ctx, judgeName, q, likely, func(_ ask.Answer, reply provider.Reply) error { return read(reply.Reply.Text()) })
}

const judgeName = "judge"

// reader takes an answer, or rejects it.
type reader func(ask.Answer, provider.Reply) error

// ask gives read the next answer to q, which an unfinished comparison may have kept. An
// answer is kept unless read rejects it.
func (t *trial) ask(ctx context.Context, who string, q rebuild.Question, likely event.Usage, read reader) error {
	hash := sha256.Sum256(fmt.Appendln(nil, who, t.result.Number, q.Endpoint(), q.Body()))
	request := fmt.Sprintf("%x %d", hash, t.answers[hash])
	a, wasKept := t.kept.get(request)
	if !wasKept {
		var err error
		if a, err = t.askProvider(ctx, who, q, likely); err != nil {
			return err
		}
	}
	t.requests++
	t.noteAnswer(q, a, wasKept)
	reply, err := a.Read()
	if err == nil && reply.CutOff && a.OwnLimit {
		return errCutOff
	}
	if err = cmp.Or(err, read(a, reply)); err != nil {
		return err
	}
	t.answers[hash]++
	if !wasKept {
		t.noteUnkept(t.kept.put(request, a))
	}
	return nil
}

// askProvider asks a provider, unless the comparison has stopped.
func (t *trial) askProvider(ctx context.Context, who string, q rebuild.Question, likely event.Usage) (ask.Answer, error) {
	if ctx.Err() != nil {
		return ask.Answer{}, notAsked(ctx)
	}
	a, err := t.budget.Ask(ctx, t.interrupted, q, likely)
	if errors.Is(err, ErrSpent) {
		t.stop(err)
		return a, notAsked(ctx)
	}
	if err == nil && who == judgeName {
		t.judgeRequests.Add(1)
	}
	a.Body = t.Player.Redact(a.Body)
	return a, err
}

func notAsked(ctx context.Context) error {
	return fmt.Errorf("%w: %w", errNotAsked, context.Cause(ctx))
}
