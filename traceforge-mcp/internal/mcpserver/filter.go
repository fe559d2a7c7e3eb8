package mcpserver

import (
	"regexp"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

// filterArguments holds what a call gave for the catalog's filters.
type filterArguments struct {
	given map[string]*string // by the name of the field
	tz    string
}

// valueName matches the name of the value in a field's help.
var valueName = regexp.MustCompile("`[A-Z]+`")

// params returns a parameter for each filter, and one for the time zone.
func (a *filterArguments) params() (params []param) {
	a.given = map[string]*string{}
	for _, field := range catalog.Fields() {
		to := new(string)
		a.given[field.Name] = to
		help := "Only traces " + valueName.ReplaceAllStringFunc(field.Help, func(name string) string {
			return strings.ToLower(strings.Trim(name, "`"))
		})
		switch {
		case field.Choices == nil:
			params = append(params, word(field.Argument, to, help+"."))
		case field.Name == "status": // clients of trace-forge-mcp may send any, and expect an empty list
			params = append(params, word(field.Argument, to, help+": "+strings.Join(field.Choices, ", ")+"."))
		default:
			params = append(params, choice(field.Argument, to, help+".", field.Choices...))
		}
	}
	return append(params, word("tz", &a.tz, "The time zone of since and until, such as America/Denver; UTC unless given."))
}

func (a *filterArguments) filter() (catalog.Filter, error) {
	zone, err := catalog.ParseZone(a.tz)
	if err != nil {
		return catalog.Filter{}, err
	}
	return catalog.ParseFilter(func(name string) string { return *a.given[name] }, zone)
}
