package copies

import (
	"context"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/coding"
)

// conversation is what the stored lines of a session's transcripts say of their descent.
type conversation struct {
	// first is the first line that has an id.
	first coding.Descent
	// own has the ids of the lines that are not marked as copies.
	own map[string]bool
	// sessions has the ids of those from which it holds copied words.
	sessions map[string]bool
}

func (f *finder) conversationOf(run catalog.Summary) (c conversation, err error) {
	c.own, c.sessions = map[string]bool{}, map[string]bool{}
	var descents coding.Descents
	for r, err := range f.store.EventsOf(run.Traces, 1) {
		if err != nil {
			return c, err
		}
		if r.Channel != event.Transcript || r.Erased {
			continue
		}
		line := descents.Next(r.Content.Metadata)
		if c.first.ID == "" && r.ParentID == "" {
			c.first = line
		}
		if line.From != "" {
			c.sessions[line.From] = true
		} else if line.ID != "" {
			c.own[line.ID] = true
		}
	}
	return c, nil
}

// forks takes the sessions that hold a copy of run's conversation. It returns those that
// hold the conversation from which run went on.
func (f *finder) forks(ctx context.Context, run catalog.Summary) (left []remainder, err error) {
	if !slices.Contains(run.Channels, event.Transcript) && !slices.Contains(run.Channels, event.Hook) {
		return nil, nil
	}
	own, err := f.conversationOf(run)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, id := range []string{run.ID, own.first.ID, own.first.Parent} {
		if id == "" || len(id) > maxSought {
			continue
		}
		for other, err := range f.store.Summaries(ctx, catalog.Filter{Text: id, Everywhere: true, All: true}) {
			if err != nil {
				return nil, err
			}
			if f.taken[other.ID] || seen[other.ID] || !slices.Contains(other.Channels, event.Transcript) {
				continue
			}
			seen[other.ID] = true
			theirs, err := f.conversationOf(other)
			switch {
			case err != nil:
				return nil, err
			case theirs.sessions[run.ID], theirs.repeats(own):
				f.take(other)
			case theirs.own[own.first.ID], theirs.own[own.first.Parent]:
				left = append(left, remainder{other.ID, "the conversation from which " + run.ID + " went on"})
			}
		}
	}
	return left, nil
}

// maxSought is the length of the longest id that an agent gives a session or a line.
const maxSought = 100

// repeats reports whether c begins with original's lines. Where neither is marked as a
// fork, each is taken for a copy of the other, unless c ends before the other does.
func (c conversation) repeats(original conversation) bool {
	if len(original.sessions) > 0 || !c.own[original.first.ID] {
		return false
	}
	for id := range c.own {
		if !original.own[id] {
			return true
		}
	}
	return len(c.own) == len(original.own)
}
