package mcpserver

import (
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

// filterArguments holds what a call gave for the catalog's filters.
type filterArguments struct {
	given      map[string]*string // by the name of the field
	tz         string
	everywhere bool
}

// params returns a parameter for each filter, and one for the time zone. Only one tool
// explains them, since every tool's schema takes up a model's context.
func (a *filterArguments) params(explain bool) (params []param) {
	a.given = map[string]*string{}
	for _, field := range catalog.Fields() {
		to := new(string)
		a.given[field.Name] = to
		p := word(field.Argument, to, field.Hint)
		switch {
		case field.Number:
			p = digits(field.Argument, to, field.Hint)
		case field.Name == "status": // clients of trace-forge-mcp may send any, and expect an empty list
			p.description = strings.Join(field.Choices, ", ")
		case field.Choices != nil:
			p = choice(field.Argument, to, field.Hint, field.Choices...)
		}
		params = append(params, p)
	}
	params = append(params,
		flag("everywhere", &a.everywhere, "query also searches instructions and tool definitions."),
		word("tz", &a.tz, "Such as America/Denver; else UTC."))
	for i := range params {
		if !explain {
			params[i].description, params[i].enum = "", nil
		}
	}
	return params
}

func (a *filterArguments) filter() (catalog.Filter, *time.Location, error) {
	zone, err := catalog.ParseZone(a.tz)
	if err != nil {
		return catalog.Filter{}, nil, err
	}
	f, err := catalog.ParseFilter(func(name string) string { return *a.given[name] }, zone)
	f.Everywhere = a.everywhere
	return f, zone, err
}
