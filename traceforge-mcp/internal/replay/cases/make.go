// Package cases makes recorded runs into cases, and tests programs against them.
// docs/change/test.md describes both, and package casefile has the format.
package cases

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile/standin"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
)

// Options say what a new case holds besides its recording. All may be left out.
type Options struct {
	Command, Ignore []string
	// Replace names texts to hide, besides addresses, numbers and the user's id.
	Replace []string
	// Old is the file of a case that the new one takes the place of. Its rules, comments and
	// stand-ins are kept, and its command and ignore list unless others are given.
	Old []byte
}

// Make returns the file of a recording's case, and what its maker should be told.
func Make(r *replay.Recording, o Options) (file []byte, notes []string, err error) {
	if err := r.CheckPlayable(); err != nil {
		return nil, nil, hint.With(err, "`traceforge-mcp run -- COMMAND` records all that a case needs")
	}
	c := caseOf(r)
	c.Input.Time = c.Input.Time.Truncate(time.Second)
	if o.Old != nil {
		old, err := casefile.Read(o.Old, vocabulary)
		if err != nil {
			return nil, nil, hint.With(fmt.Errorf("the case that is there has a mistake: %w", err),
				"mend it, or remove the file")
		}
		c.Command, c.Ignore, c.Rules, c.StandIns = old.Command, old.Ignore, old.Rules, old.StandIns
	}
	if len(o.Ignore) > 0 {
		c.Ignore = o.Ignore
	}

	names := slices.Clone(o.Replace)
	for _, id := range userIDs(r) {
		if isDistinctive(id) {
			names = append(names, id)
		} else {
			notes = append(notes, fmt.Sprintf("the user's id %q was not replaced, since it could be any word or figure", id))
		}
	}
	set, notFound := hide(c, names)
	for _, name := range notFound {
		if slices.Contains(o.Replace, name) {
			return nil, nil, hint.With(fmt.Errorf("--replace %q: the run does not hold that", name),
				"give whole words, spelt as in the run")
		}
	}
	if len(o.Command) > 0 {
		c.Command = nil
		for _, arg := range o.Command {
			c.Command = append(c.Command, set.Hide(arg))
		}
	}

	if o.Old != nil {
		file, err = casefile.Rewrite(o.Old, c)
	} else {
		file, err = casefile.Write(c)
	}
	return file, append(notes, review(c, file, names)...), err
}

// userIDs returns the run's user, and whomever its requests name to their provider.
func userIDs(r *replay.Recording) (ids []string) {
	add := func(id string) {
		if id != "" && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	given := []string{r.User}
	for _, x := range r.Exchanges() {
		for _, id := range gjson.GetMany(x.Request, "user", "safety_identifier", "metadata.user_id") {
			given = append(given, id.String())
		}
	}
	for _, id := range given {
		several := gjson.Parse(id) // as Claude Code sends them
		if !several.IsObject() {
			add(id)
			continue
		}
		for _, value := range several.All() {
			add(value.Str)
		}
	}
	return ids
}

// isDistinctive reports whether a user's id can be replaced wherever it stands.
func isDistinctive(id string) bool {
	common := []string{"user", "assistant", "system", "tool", "text", "default", "test", "anonymous", "unknown", "none", "null"}
	isFigure := len(id) < 4 && strings.Trim(id, "0123456789") == ""
	return !isFigure && len(id) > 1 && !slices.Contains(common, strings.ToLower(id))
}

// hide puts stand-ins in c, and returns them with the names that c does not hold.
func hide(c *casefile.Case, names []string) (set *standin.Set, notFound []string) {
	var texts []string
	editTexts(c, func(s string) string {
		texts = append(texts, s)
		return s
	})
	c.StandIns, notFound = standin.Extend(c.StandIns, texts, names)
	set = standin.NewSet(c.StandIns)
	editTexts(c, set.Hide)
	return set, notFound
}

// review returns what to know of a new case before it is committed.
func review(c *casefile.Case, file []byte, names []string) (notes []string) {
	if len(c.StandIns) > 0 {
		notes = append(notes, text.Count(len(c.StandIns), "stand-in")+" took the place of personal data")
	}
	for _, name := range names {
		if before, _, found := bytes.Cut(file, []byte(name)); found {
			line := 1 + bytes.Count(before, []byte("\n"))
			notes = append(notes,
				fmt.Sprintf("line %d still holds %q, within a longer word or a provider's address", line, name))
		}
	}
	for _, host := range c.Untouched {
		notes = append(notes,
			fmt.Sprintf("the case lacks the HTTPS to %s, which a test will stop; `run --https %[1]s` records it", host))
	}
	if c.Lost > 0 {
		notes = append(notes, fmt.Sprintf("the case lacks %s that could not be recorded", text.Count(c.Lost, "model call")))
	}
	return append(notes, "read the case before you commit it: people's names are replaced only if --replace gives them")
}
