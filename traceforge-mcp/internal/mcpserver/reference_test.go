package mcpserver

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
)

const regenerate = "UPDATE=1 go -C traceforge-mcp test ./internal/mcpserver"

type toolList struct {
	Tools []struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Annotations map[string]bool `json:"annotations"`
		Input       inputSchema     `json:"inputSchema"`
	} `json:"tools"`
}

type inputSchema struct {
	Properties map[string]fields `json:"properties"`
	Required   []string          `json:"required"`
	order      rawjson.Object
}

func (s *inputSchema) UnmarshalJSON(data []byte) error {
	s.order = rawjson.Members(slices.Clone(rawjson.Members(data).Get("properties")))
	type plain inputSchema
	return json.Unmarshal(data, (*plain)(s))
}

func assertCurrent(t *testing.T, path, want string) {
	t.Helper()
	if os.Getenv("UPDATE") != "" {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, want, string(got), "if the change is meant, run: %s", regenerate)
}

func TestToolListMatchesItsSnapshot(t *testing.T) {
	listed := newConn(t).request("tools/list", `{}`).Result
	require.NoError(t, listed.Indent(jsontext.WithIndent("  ")))
	assertCurrent(t, "testdata/tools.json", string(listed)+"\n")
}

func TestToolReferenceIsCurrent(t *testing.T) {
	c := newConn(t)
	var b strings.Builder
	fmt.Fprintf(&b, "<!-- Generated from the server: %s -->\n\n# traceforge-mcp's tools\n\n", regenerate)
	b.WriteString("[runs.md](runs.md) and [mcp.md](../record/mcp.md) have the replies, paging and limits. No tool deletes anything or uses the network. An argument is a string unless it says otherwise.\n")

	filters := map[string]param{}
	for _, p := range new(filterArguments).params(false) {
		filters[p.name] = p
	}
	for _, tool := range parse[toolList](t, c.request("tools/list", `{}`).Result).Tools {
		fmt.Fprintf(&b, "\n## `%s`\n\n%s", tool.Name, tool.Description)
		if tool.Annotations["readOnlyHint"] {
			b.WriteString(" Read-only.")
		}
		b.WriteString("\n")
		var arguments []string
		for _, property := range tool.Input.order {
			_, isFilter := filters[property.Name]
			if isFilter && (tool.Name == "search_calls" || tool.Name == "get_stats") {
				continue
			}
			schema := parse[schemaJSON](t, property.Value)
			kind := describeType(schema)
			if slices.Contains(tool.Input.Required, property.Name) {
				kind = text.Join("; ", kind, "required")
			}
			if kind = text.Join("; ", kind, strings.TrimSuffix(schema.Description, ".")); kind != "" {
				kind = " (" + kind + ")"
			}
			arguments = append(arguments, "`"+property.Name+"`"+kind)
		}
		if arguments != nil {
			fmt.Fprintf(&b, "\nArguments: %s.\n", strings.Join(arguments, ", "))
		}
	}

	b.WriteString("\n## Resources\n\n| URI | Holds |\n|---|---|\n")
	for _, resource := range parse[map[string][]fields](t, c.request("resources/list", `{}`).Result)["resources"] {
		fmt.Fprintf(&b, "| `%s` | %s |\n", resource.text("uri"), resource.text("description"))
	}
	fmt.Fprintf(&b, "\n## Instructions\n\nThe server gives the model these.\n\n> %s\n", strings.ReplaceAll(instructions, "\n", "\n>\n> "))
	assertCurrent(t, "../../../docs/read/tools.md", b.String())
}

func describeType(schema schemaJSON) string {
	switch {
	case schema.Enum != nil:
		return "`" + strings.Join(schema.Enum, "`, `") + "`"
	case schema.Items != nil:
		return "array of strings"
	case schema.Maximum != nil:
		return fmt.Sprintf("%s, %.0f to %.0f", schema.Type, *schema.Minimum, *schema.Maximum)
	case schema.Type == "string":
		return ""
	}
	return schema.Type
}
