package dialect

import (
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// conventions lists all that are known. Where two have a name for the same
// field and a record uses both, the earlier is believed.
func conventions() []*convention {
	return []*convention{
		&mlflow, &langfuse, &langSmith, &vercel, &genAI, &openInference, &openLLMetry,
		&mcp, &adk, &liteLLM, &pydantic, &logfire, &langChain, &crewAI, &llamaIndex,
		&health, &evaluation, &loggedSpans, &logged, &traceforge,
	}
}

// A convention is one way of naming what a record holds.
type convention struct {
	// owns tells the records of a convention whose names could mean anything on
	// another's. If it is nil, the convention is tried on all spans and log records.
	owns func(*record) bool

	// names lists the attributes that hold each field, the best first. A name
	// such as "metadata>user_id" is a member of the JSON in an attribute.
	names names
	// kinds says what each value of an attribute, in lower case, makes a record.
	// Any other value makes it [other].
	kinds map[string]map[string]kind
	// usage lists the prefixes of the attributes that count tokens.
	usage []string

	// prepare, if set, may change what the tables found before it is read, and
	// finish may change the facts that were read from it. They are called for the
	// records that the convention owns, or in which it found a name.
	prepare func(*record)
	finish  func(*record, *Facts)
}

type names map[field][]string

// field is something that conventions have names for.
type field int

const (
	kindOf field = iota // a [kind]
	agent
	session
	user
	project
	branch
	node // of a graph
	top  // "true" on a span that is the top of its run, whatever its parent
	task // the user's request

	model
	askedModel
	host // a name, or a URL
	provider
	tier
	responseID
	requestID
	usageObject // a JSON object of counts
	cost        // in US dollars

	instructions
	history  // the messages that a model was sent
	reply    // those that it answered with
	tools    // a JSON list of those that it was offered
	settings // a JSON object of the other parameters

	tool
	callID
	arguments
	result

	// input and output are those of a span of any kind.
	input
	output
	errorType
	errorText

	fields
)

// kind is what a record says that it is.
type kind = string

const (
	modelCall kind = "model call"
	toolCall  kind = "tool call"
	agentRun  kind = "agent"
	other     kind = "other"
)

// meaning is what one convention makes of an attribute.
type meaning struct {
	convention int
	field      field
	// precedence is lower for a name that is to be believed before another.
	precedence int
	member     string
	kinds      map[string]kind
}

// glossary is the conventions' tables turned round, so that reading a record
// takes one look for each of its attributes.
var glossary = sync.OnceValue(func() map[string][]meaning {
	const room = 100 // for the names that one convention has for one field
	g := map[string][]meaning{}
	for i, c := range conventions() {
		for f, names := range c.names {
			for j, name := range names {
				key, member, _ := strings.Cut(name, ">")
				g[key] = append(g[key], meaning{convention: i, field: f, precedence: i*room + j, member: member})
			}
		}
		for key, kinds := range c.kinds {
			g[key] = append(g[key], meaning{convention: i, field: kindOf, precedence: i * room, kinds: kinds})
		}
	}
	return g
})

// consult fills in what the conventions' tables find in r, and returns the
// conventions that it speaks.
func (r *record) consult() []*convention {
	all := conventions()
	var applies, speaks uint64
	for i, c := range all {
		switch {
		case c.owns == nil && r.form != Sealed:
			applies |= 1 << i
		case c.owns != nil && c.owns(r):
			applies, speaks = applies|1<<i, speaks|1<<i
		}
	}
	if applies == 0 {
		return nil
	}

	var precedence [fields]int
	for _, a := range r.attributes {
		for _, m := range glossary()[a.key] {
			if applies&(1<<m.convention) == 0 {
				continue
			}
			switch m.field {
			case session:
				r.sessions = append(r.sessions, m.read(a.value))
			case user:
				r.users = append(r.users, m.read(a.value))
			}
			if r.said[m.field] != "" && precedence[m.field] <= m.precedence {
				if m.field == kindOf { // it may know better than the one that is believed
					speaks |= 1 << m.convention
				}
				continue
			}
			if value := m.read(a.value); value != "" {
				r.said[m.field], precedence[m.field] = value, m.precedence
				speaks |= 1 << m.convention
				if m.field == kindOf {
					r.declaredBy = a.key
				}
			}
		}
	}

	var speaking []*convention
	for i, c := range all {
		if applies&(1<<i) != 0 {
			r.count(c.usage)
		}
		if speaks&(1<<i) != 0 {
			speaking = append(speaking, c)
		}
	}
	for _, c := range speaking {
		if c.prepare != nil {
			c.prepare(r)
		}
	}
	return speaking
}

func (m *meaning) read(value string) string {
	switch {
	case m.member != "":
		return textOf(gjson.Get(value, m.member))
	case m.kinds == nil:
		return value
	}
	if kind := m.kinds[strings.ToLower(strings.Trim(value, `"`))]; kind != "" {
		return kind
	}
	return other
}

// count adds up the attributes that begin with one of the prefixes.
func (r *record) count(prefixes []string) {
	for _, prefix := range prefixes {
		for _, a := range r.attributes {
			if name, found := strings.CutPrefix(a.key, prefix); found {
				r.tokens.Add(name, a.value)
			}
		}
	}
}
