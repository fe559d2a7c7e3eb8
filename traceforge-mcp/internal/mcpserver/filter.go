package mcpserver

import (
	"strings"
	"sync"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

// filterArguments holds what a call gave for the catalog's filters.
type filterArguments struct {
	given map[string]*string // by the name of the field
	tz    string
}

// filterFields is the catalog's table of filters, with each one's help as a sentence.
var filterFields = sync.OnceValue(func() []catalog.Field {
	fields := catalog.Fields()
	for i, field := range fields {
		before, rest, _ := strings.Cut(field.Help, "`")
		value, after, _ := strings.Cut(rest, "`")
		fields[i].Help = "Only traces " + before + strings.ToLower(value) + after
	}
	return fields
})

// params returns a parameter for each filter, and one for the time zone.
func (a *filterArguments) params() (params []param) {
	a.given = map[string]*string{}
	for _, field := range filterFields() {
		to := new(string)
		a.given[field.Name] = to
		switch {
		case field.Choices == nil:
			params = append(params, word(field.Argument, to, field.Help+"."))
		case field.Name == "status": // clients of trace-forge-mcp may send any, and expect an empty list
			params = append(params, word(field.Argument, to, field.Help+": "+strings.Join(field.Choices, ", ")+"."))
		default:
			params = append(params, choice(field.Argument, to, field.Help+".", field.Choices...))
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
