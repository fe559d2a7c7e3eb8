package cases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/ask"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/modeldiff"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
)

// Updater records cases anew, any number at once, within one budget.
type Updater struct {
	*Tester
	Money  modeldiff.Money
	Budget *modeldiff.Budget
}

// Estimate adds to e what recording a case anew is likely to take, given how it departed:
// each model call that the program did not reach, or else one more like the last.
func (u *Updater) Estimate(e *modeldiff.Estimate, f *File, departed *Result) error {
	r := f.Recording
	var calls []*replay.Call
	for _, missed := range departed.Unasked {
		if missed.Call != nil {
			calls = append(calls, missed.Call)
		}
	}
	switch {
	case departed.Refused == 0 || len(r.Calls) == 0:
		return nil
	case len(calls) == 0:
		calls = r.Calls[len(r.Calls)-1:]
	}
	for _, call := range calls {
		var q rebuild.Question
		var err error
		if call.Wire != nil {
			q, err = rebuild.FromWire(u.Player.Providers, call.Wire.Call, call.Name, r.Exchanges())
		} else {
			q, err = rebuild.FromTelemetry(u.Player.Providers, call.Origin(), call.Model.Request)
		}
		if err != nil { // the program's own request may still be one that can be asked
			e.Requests, e.Unpriced = e.Requests+1, e.Unpriced+1
			continue
		}
		if err := e.Add(u.Money, q, likely(q, call.Usage.Output)); err != nil {
			return err
		}
	}
	return nil
}

// likely returns the usage to expect of a question. Its guesses err upwards.
func likely(q rebuild.Question, output int64) event.Usage {
	const bytesPerToken, usualAnswer = 3, 300
	return event.Usage{Input: int64(len(q.Body()) / bytesPerToken), Output: cmp.Or(output, usualAnswer)}
}

// Update runs a case's program, asks the live model what the record lacks, and replaces
// the file. It returns the result of testing the new case.
//
// A recording that is not fit to be a case leaves the file as it was. It gives a result
// whose Rejected is set. An error means that the model could not be asked, or the like.
func (u *Updater) Update(ctx context.Context, f *File) (*Result, error) {
	l := &live{Updater: u, old: f.Recording.Exchanges(), left: maxLive(f.Recording)}
	player := u.Player
	player.Live = l.ask
	result, err := u.playFile(ctx, player, f)
	if err = cmp.Or(err, l.err); err != nil {
		return nil, err
	}
	result.Unasked = nil // which is no departure in a new recording
	r := u.newRecording(f.Recording, result.Playback)
	if result.Rejected = unfit(f.Recording, r, result.Playback); result.Rejected != "" {
		result.Broken, _ = checkRules(slices.DeleteFunc(slices.Clone(f.Rules), isMustCall), r) // of as much as was recorded
		return result, nil
	}

	c := caseOf(r)
	c.Header = f.Header
	hide(c, slices.DeleteFunc(userIDs(r), func(id string) bool { return !isDistinctive(id) }))
	data, err := casefile.Rewrite(f.data, c)
	if err != nil {
		return nil, err
	}
	updated, err := parse(f.Path, data)
	if err != nil {
		return nil, err
	}
	if result.Broken, err = checkRules(f.Rules, updated.Recording); err != nil {
		return nil, err
	}
	if len(result.Broken) > 0 {
		result.Rejected = "the new recording breaks the case's rules"
		return result, nil
	}
	if err := f.replace(data); err != nil {
		return nil, err
	}
	if result, err = u.Test(ctx, updated); err != nil {
		return nil, fmt.Errorf("it was updated, and then could not be tested: %w", err)
	}
	result.Updated = true
	return result, nil
}

func isMustCall(r casefile.Rule) bool { return r.MustCall != "" }

// replace changes the file, unless someone else has meanwhile.
func (f *File) replace(data []byte) error {
	path, err := filepath.EvalSymlinks(f.Path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if now, err := ReadBytes(path); err != nil || string(now) != string(f.data) {
		return errors.New("the file changed while it was being recorded anew, and was left as it is")
	}
	if err := atomicfile.WriteBytes(path, data); err != nil {
		return err
	}
	return os.Chmod(path, info.Mode().Perm())
}

// maxLive is how many live calls one case may take, so that a program which loops is stopped.
func maxLive(r *replay.Recording) int { return 2*len(r.Calls) + 20 }

// live asks the model for one run of a program.
type live struct {
	*Updater

	mu sync.Mutex
	// old holds the recorded exchanges that none of the new has taken the place of.
	old, new []*provider.Exchange
	left     int
	// err is the first failure, after which nothing more is asked.
	err error
}

func (l *live) ask(ctx context.Context, asked replay.Asked) (provider.Exchange, error) {
	l.mu.Lock()
	l.left--
	if l.left < 0 {
		l.err = cmp.Or(l.err, hint.With(errors.New("the program was stopped at over twice the model calls of its case"),
			"if it is not in a loop, record it with `run`, and export that over the case"))
	}
	exchanges, err := slices.Concat(l.new, l.old), l.err
	l.mu.Unlock()

	var x provider.Exchange
	if err == nil {
		x, err = l.send(ctx, asked, exchanges)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.err = cmp.Or(l.err, fmt.Errorf("the live model could not be asked: %w", err))
		return x, err
	}
	for i, old := range l.old {
		if response, same := withOldIDs(x.API, x.Response, old.Response); same {
			x.Response, l.old = response, slices.Delete(l.old, i, i+1)
			break
		}
	}
	l.new = append(l.new, &x)
	return x, nil
}

func (l *live) send(ctx context.Context, asked replay.Asked, earlier []*provider.Exchange) (provider.Exchange, error) {
	q, err := rebuild.FromWire(l.Player.Providers, asked.Call, "", earlier)
	if err != nil {
		return provider.Exchange{}, err
	}
	q = q.AsProgram(asked.Host, asked.Header)
	answer, err := l.Budget.Ask(ctx, ctx, q, likely(q, 0))
	if err != nil {
		return provider.Exchange{}, err
	}
	// A case must not show an answer to a request that would really fail.
	if len(answer.Adapted) > 0 || answer.API != asked.API {
		return provider.Exchange{}, fmt.Errorf("it refuses the program's request, and answered only once %s",
			strings.Join(answer.Adapted, ", "))
	}
	return provider.Exchange{Call: asked.Call, Status: http.StatusOK, Response: answer.Body, Streamed: asked.Streams()}, nil
}

// withOldIDs gives a response the ids and the time of an old one, if it says the same. So
// an answer that has not changed changes no line. Signed reasoning depends on its ids.
func withOldIDs(api provider.API, response, old string) (_ string, same bool) {
	idNames := []string{"id", "call_id", "toolUseId", "responseId", "created", "created_at", "completed_at"}
	var find func(v gjson.Result) []gjson.Result
	find = func(v gjson.Result) (ids []gjson.Result) {
		for name, inner := range v.All() {
			switch {
			case slices.Contains(idNames, name.Str):
				ids = append(ids, inner)
			case inner.Type == gjson.JSON && name.Str != "input" && name.Str != "args" && name.Str != "tools":
				ids = append(ids, find(inner)...)
			}
		}
		return ids
	}
	ids, oldIDs := find(gjson.Parse(response)), find(gjson.Parse(old))
	if len(ids) != len(oldIDs) || strings.Contains(response, "encrypted_content") {
		return response, false
	}
	for i, id := range slices.Backward(ids) {
		response = response[:id.Index] + oldIDs[i].Raw + response[id.Index+len(id.Raw):]
	}
	reply := func(body string) string { return compare.Fingerprint(gjson.Get(body, api.ReplyPath()).Raw) }
	return response, reply(response) == reply(old)
}

// newRecording returns old with what was served in place of its calls and requests.
func (u *Updater) newRecording(old *replay.Recording, p *replay.Playback) *replay.Recording {
	r := *old
	r.Calls, r.ExitCode, r.Lost = p.Served.Calls, p.ExitCode, 0
	r.Tools = merged(old.Tools, p.Served.Tools, func(t *replay.ToolCall) bool { return t.Task })
	r.Requests = merged(old.Requests, p.Served.Requests, func(x *replay.Request) bool { return x.Optional })
	for _, call := range r.Calls {
		if !call.Priced && !slices.Contains(old.Calls, call) {
			reply, _ := ask.Answer{API: call.Wire.API, Body: call.Wire.Response}.Read()
			d := event.Draft{Event: event.Event{
				Kind: event.ModelCall, Model: call.Name, Provider: call.Wire.Company(),
				Tier: reply.Tier, Usage: call.Usage, Extras: reply.Extras,
			}}
			_ = u.Money.Price(&d) // a failure leaves it unpriced
			call.Cost, call.Priced = d.Cost, d.Priced
		}
	}
	return &r
}

// merged returns, in their order, the old items that were served or are to be kept anyway,
// and then the new ones.
func merged[T comparable](old, served []T, keep func(T) bool) []T {
	all := slices.DeleteFunc(slices.Clone(old), func(item T) bool { return !keep(item) && !slices.Contains(served, item) })
	for _, item := range served {
		if !slices.Contains(old, item) {
			all = append(all, item)
		}
	}
	return all
}

// unfit says why a new recording is no true account of the program, or returns "".
func unfit(old, r *replay.Recording, p *replay.Playback) string {
	const record = "; `run` can record that, and `export` keeps the case's rules"
	switch {
	case p.Refused > 0:
		return "the program made a request that only a real server can answer" + record
	case p.Fails:
		return "the program failed"
	case len(r.Calls) == 0 && len(old.Calls) > 0, r.CheckPlayable() != nil:
		return "the program made no model call"
	case len(p.Stopped) == 0:
		return ""
	}
	// A stopped tool has a true result only where the old recording had one to put back.
	known := toolCalls(old)
	for _, call := range toolCalls(r) {
		same := func(k chat.Part) bool {
			return k.Tool == call.Tool && compare.Fingerprint(k.Text) == compare.Fingerprint(call.Text)
		}
		if !slices.ContainsFunc(known, same) {
			return "a tool was stopped, and the case has no result for the new call of " + call.Tool + record
		}
	}
	return ""
}
