package mcpserver

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
)

// firstNames lists the names of the first few members.
func firstNames(all rawjson.Object) string {
	const most, longest = 5, 30
	var quoted []string
	for _, m := range all[:min(len(all), most)] {
		quoted = append(quoted, strconv.Quote(text.Shorten(m.Name, longest)))
	}
	if len(all) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(all)-most))
	}
	return strings.Join(quoted, ", ")
}

func names(params []param) string {
	var all []string
	for _, p := range params {
		all = append(all, p.name)
	}
	return cmp.Or(strings.Join(all, ", "), "no arguments")
}

// decode sets params from a call's arguments, as clients really send them, and
// returns the arguments that no parameter names. Its error lists every problem.
func decode(tool string, arguments []byte, params []param) (unknown rawjson.Object, err error) {
	var given rawjson.Object
	if value := jsontext.Value(arguments); value.Kind() != 0 && value.Kind() != 'n' {
		if given, err = rawjson.Split(unwrap(value)); err != nil {
			return nil, fmt.Errorf("invalid arguments for %s: they must be a JSON object", tool)
		}
	}

	var problems []string
	for _, p := range params {
		value := given.Get(p.name)
		if p.typ != "string" {
			value = unwrap(value)
		}
		switch absent := value == nil || value.Kind() == 'n'; {
		case absent && p.required:
			problems = append(problems, p.name+" is required")
		case absent, string(value) == `""` && !p.required:
		default:
			if err := p.set(value); err != nil {
				problems = append(problems, p.name+" "+err.Error())
			}
		}
	}
	if problems != nil {
		return nil, hint.With(fmt.Errorf("invalid arguments for %s: %s", tool, strings.Join(problems, "; ")),
			"nothing was done, so correct them and call again; "+tool+" takes "+names(params))
	}
	return slices.DeleteFunc(given, func(m rawjson.Member) bool {
		return slices.ContainsFunc(params, func(p param) bool { return p.name == m.Name })
	}), nil
}

// refuseUnknown keeps a reading tool from answering another question than it was asked.
// An argument that is null asks for nothing, and neither does any to a tool that takes
// none, for which some clients make one up.
func refuseUnknown(tool string, unknown rawjson.Object, params []param) error {
	unknown = slices.DeleteFunc(unknown, func(m rawjson.Member) bool {
		return m.Value.Kind() == 'n' || m.Name == schedulingArgument
	})
	if len(unknown) == 0 || len(params) == 0 {
		return nil
	}
	return hint.With(fmt.Errorf("%s does not know %s; it takes %s", tool, firstNames(unknown), names(params)),
		"nothing was done, so correct the arguments and call again")
}

// schedulingArgument is one that Gemini CLI adds to every tool, for its own use.
const schedulingArgument = "wait_for_previous"

// unwrap returns the JSON that a string holds, or else v itself.
func unwrap(v jsontext.Value) jsontext.Value {
	if v.Kind() == '"' {
		if inner := jsontext.Value(strings.TrimSpace(rawjson.String(v))); inner.IsValid(rawjson.Lenient) {
			return inner
		}
	}
	return v
}
