package modeldiff

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/meaning"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/prompt"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
)

// errUntouched says that the change is not meant for a call.
var errUntouched = errors.New("the change does not touch it")

// questions is one recorded call, as each set-up is asked it.
type questions struct {
	*replay.Call
	old, new rebuild.Question
	// inferredTools says that the tools on offer were worked out from their calls, and edited
	// that the call's prompt was made from the one that was edited.
	inferredTools, edited bool
	// ignore is the comparison's, with that of the call's case.
	ignore compare.Ignore
}

// questions returns what to ask for a call, or says why it cannot be rebuilt. asked
// is what a changed program sent in its place, if one was run.
func (o *Options) questions(
	r *replay.Recording, call *replay.Call, tools []chat.ToolSpec, asked *replay.Asked,
) (questions, error) {
	q, err := o.asRecorded(r, call, tools)
	q.ignore = o.Player.Ignore.And(r.Ignore)
	if err != nil && !o.mayTouch(call) {
		return q, errUntouched
	} else if err != nil {
		return q, err
	}
	q.new = q.old
	if asked != nil {
		q.new, err = rebuild.FromWire(o.Player.Providers, asked.Call, "", r.Exchanges())
		if err != nil {
			return q, err
		}
		q.new = q.new.AsProgram(asked.Host, asked.Header)
	}

	c := o.Change
	change := rebuild.Change{Model: c.Models.For(q.new), System: c.System, Tools: c.Tools, Settings: c.Settings}
	if c.Edit != nil {
		system, err := c.Edit.Apply(q.new.System())
		q.edited = !errors.Is(err, prompt.ErrUnrelated)
		if q.edited && err != nil {
			return q, err
		} else if q.edited {
			change.System = &system
		}
	}
	if o.isSelective() && change.Model == "" && !q.edited {
		return q, errUntouched
	}
	if call.Model.Reply == nil {
		return q, errors.New("its answer was not recorded")
	}
	q.new, err = q.new.With(change)
	return q, err
}

func (o *Options) isSelective() bool { return o.Play == nil && o.Change.isSelective() }

func (o *Options) asRecorded(r *replay.Recording, call *replay.Call, tools []chat.ToolSpec) (q questions, err error) {
	q.Call = call
	switch {
	case call.Wire == nil:
		request := call.Model.Request
		q.inferredTools = len(request.Tools) == 0 && len(tools) > 0
		if q.inferredTools {
			request.Tools = tools
		}
		q.old, err = rebuild.FromTelemetry(o.Player.Providers, call.Origin(), request)
	case call.Wire.Missing != "":
		err = errors.New(call.Wire.Missing)
	default:
		q.old, err = rebuild.FromWire(o.Player.Providers, call.Wire.Call, call.Name, r.Exchanges())
	}
	return q, err
}

// mayTouch reports whether the change may be meant for a call that cannot be rebuilt.
func (o *Options) mayTouch(call *replay.Call) bool {
	isOfModel := func(r rebuild.Replacement) bool {
		return call.Name == "" || strings.Contains(strings.ToLower(call.Name), strings.ToLower(r.Old))
	}
	if !o.isSelective() || slices.ContainsFunc(o.Change.Models, isOfModel) {
		return true
	}
	if o.Change.Edit == nil {
		return false
	}
	system := chat.LastWords(call.Model.Messages, chat.System)
	_, err := o.Change.Edit.Apply(system)
	return system == "" || !errors.Is(err, prompt.ErrUnrelated)
}

// inferredTools describes the tools that a run's models called, if no call of the run
// recorded which were on offer.
func inferredTools(r *replay.Recording) []chat.ToolSpec {
	var called []chat.Part
	for _, call := range r.Calls {
		if call.Wire != nil || len(call.Model.Tools) > 0 {
			return nil
		}
		called = append(called, call.Model.Reply.Of(chat.ToolCall)...)
	}
	return rebuild.InferTools(called)
}

// bytesPerToken is a low figure for English and JSON, so that a guess errs upwards.
const bytesPerToken = 3

// likely returns the usage to expect from asking one of the two questions.
func (q questions) likely(asked rebuild.Question) event.Usage {
	recorded, size := len(q.old.Body()), len(asked.Body())
	return event.Usage{
		Input:  cmp.Or(q.Usage.Input, int64(recorded/bytesPerToken)) + int64(max(size-recorded, 0)/bytesPerToken),
		Output: cmp.Or(q.Usage.Output, int64(len(wholeText(q.Model.Reply))/bytesPerToken+1)),
	}
}

// judgeQuestion returns the question that puts a message to the judge of a call, and its likely usage.
func (o *Options) judgeQuestion(q questions, message string) (judge rebuild.Question, likely event.Usage, err error) {
	const verdictTokens = 100
	judge = q.old.Plain(meaning.Instructions, message, 0)
	if o.Heading.Judge != comparison.RecordedJudge {
		judge, err = judge.With(rebuild.Change{Model: o.Heading.Judge})
	}
	return judge, event.Usage{Input: int64(len(judge.Body()) / bytesPerToken), Output: verdictTokens}, err
}

func (o *Options) hasJudge() bool { return o.Heading.Judge != comparison.NoJudge }

// wholeText returns all that a reply says and does, with a line for each call of a tool.
func wholeText(reply *chat.Message) string {
	lines := []string{reply.Text()}
	for _, call := range reply.Of(chat.ToolCall) {
		lines = append(lines, call.Tool+" "+cmp.Or(call.Text, "{}"))
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
