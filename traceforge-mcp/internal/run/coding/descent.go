package coding

import (
	"cmp"

	"github.com/tidwall/gjson"
)

// Descent says where a stored line of a transcript comes from.
type Descent struct {
	// ID stays the same in a copy of the line, and Parent is that of the line before.
	// Only Claude Code gives them.
	ID, Parent string
	// From is the session from which the line's words were copied, if that is marked.
	From string
}

// Descents follows the stored lines of one session. Its zero value is ready.
type Descents struct {
	judge  func(gjson.Result) Verdict
	parent string // the thread from which Codex forked this one
	fresh  bool
}

// Next takes the next line.
func (d *Descents) Next(object string) Descent {
	line := gjson.Parse(object)
	if line.Get("payload").Exists() {
		return d.nextOfCodex(line)
	}
	descent := Descent{ID: line.Get("uuid").Str, Parent: line.Get("parentUuid").Str}
	from := cmp.Or(line.Get("forkedFrom.sessionId").Str, line.Get("requestSessionId").Str)
	if from != line.Get("sessionId").Str {
		descent.From = from
	}
	return descent
}

func (d *Descents) nextOfCodex(line gjson.Result) Descent {
	if d.judge == nil {
		d.judge = codexFork()
	}
	if d.fresh {
		return Descent{}
	}
	switch d.judge(line) {
	case Needed:
		d.parent = cmp.Or(line.Get("payload.id").Str, d.parent)
	case Copied:
		return Descent{From: d.parent}
	default:
		d.fresh = true
	}
	return Descent{}
}
