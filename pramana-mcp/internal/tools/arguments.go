package tools

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/fit"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/period"
)

const (
	maxArgument = 4096 // bytes, in any argument but the cursor

	defaultLimit, maxLimit = 20, 100
	defaultReach, maxReach = 100, 1000
)

// arguments maps each argument that has a value to that value's clean form.
type arguments map[string]jsontext.Value

// readArguments decodes a request's arguments into out, reading each as the type
// that schema declares, however the client spelled it. It refuses an unknown one,
// since an answer that ignored it would pass for an answer to it.
func (c *call) readArguments(schema mcp.ToolInputSchema, raw []byte, out any) error {
	var given arguments
	if len(raw) > 0 && json.Unmarshal(raw, &given, jsontext.AllowInvalidUTF8(true)) != nil {
		return errors.New("arguments must be a JSON object that gives each name once")
	}

	c.args = arguments{}
	var unknown []string
	var problem error
	for _, name := range slices.Sorted(maps.Keys(given)) {
		property, known := schema.Properties[name].(map[string]any)
		if !known {
			unknown = append(unknown, name)
			continue
		}
		value, err := clean(name, property, given[name])
		problem = cmp.Or(problem, err)
		if value != nil {
			c.args[name] = value
		}
	}
	if len(unknown) > 0 {
		return fmt.Errorf("unknown arguments: %.500s. %s takes: %s", strings.Join(unknown, ", "),
			c.tool, strings.Join(slices.Sorted(maps.Keys(schema.Properties)), ", "))
	}
	if problem != nil {
		return problem
	}
	if err := c.resume(); err != nil {
		return err
	}
	for _, name := range schema.Required {
		if c.args[name] == nil {
			return fmt.Errorf("%s is required", name)
		}
	}
	if json.Unmarshal(fit.JSON(c.args), out) != nil {
		return errBadCursor // every other value was cleaned above
	}
	return nil
}

// clean returns value as a string or an integer, or nil if it is null or blank.
func clean(name string, property map[string]any, value jsontext.Value) (jsontext.Value, error) {
	var text string
	switch value.Kind() {
	case jsontext.KindNull:
	case jsontext.KindString:
		unquoted, _ := jsontext.AppendUnquote(nil, value) // ill-formed text becomes U+FFFD
		text = strings.TrimSpace(string(unquoted))
	case jsontext.KindNumber:
		text = string(value)
	default:
		return nil, fmt.Errorf("%s must be one %s, not %.40s", name, property["type"], string(value))
	}

	choices, _ := property["enum"].([]string)
	switch {
	case text == "":
		return nil, nil
	case len(text) > maxArgument && name != cursorArgument:
		return nil, fmt.Errorf("%s is over the limit of %d bytes", name, maxArgument)
	case property["type"] == "integer":
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || n != math.Trunc(n) || math.IsInf(n, 0) {
			return nil, fmt.Errorf("%s must be a whole number such as 20, not %.40q", name, text)
		}
		return fit.JSON(int(max(min(n, math.MaxInt32), math.MinInt32))), nil
	case choices != nil:
		choice := strings.NewReplacer(" ", "_", "-", "_").Replace(strings.ToLower(text))
		if !slices.Contains(choices, choice) {
			return nil, fmt.Errorf("%s must be %s, not %.40q", name, strings.Join(choices, " or "), text)
		}
		text = choice
	}
	return fit.JSON(text), nil
}

// searchArgs are shared by the tools that search the account.
type searchArgs struct {
	Since     string `json:"since"`
	Until     string `json:"until"`
	MaxTraces int    `json:"max_traces"`
}

// withSearchArgs declares searchArgs. The subject completes "Only … at or after
// this", and reach is a sentence on which traces are opened.
func withSearchArgs(subject, reach string) mcp.ToolOption {
	return func(tool *mcp.Tool) {
		mcp.WithString("since", mcp.Description("Only "+subject+" at or after this: 2026-09-22, "+
			"2026-09-22 10:00 or 2026-09-22T10:00:00+09:00. UTC if there is no zone."))(tool)
		mcp.WithString("until", mcp.Description("Only "+subject+" at or before this, written like since. "+
			"A date alone includes that whole day."))(tool)
		mcp.WithInteger("max_traces", mcp.DefaultNumber(defaultReach),
			mcp.Description("How many of the newest traces to open, 1 to 1000. "+reach))(tool)
	}
}

func (a searchArgs) read(c *call) (within period.Period, maxOpen int, err error) {
	within, err = period.Parse(a.Since, a.Until)
	return within, c.clamp("max_traces", a.MaxTraces, defaultReach, maxReach), err
}

var withLimit = mcp.WithInteger("limit", mcp.DefaultNumber(defaultLimit),
	mcp.Description("How many to return, 1 to 100. It applies after the filters."))

// clamp brings n within 1 to most, and says so. Zero stands for usual.
func (c *call) clamp(name string, n, usual, most int) int {
	n = cmp.Or(n, usual)
	within := max(1, min(n, most))
	if within != n {
		c.notef("%s must be 1 to %d, so %d was used.", name, most, within)
	}
	return within
}
