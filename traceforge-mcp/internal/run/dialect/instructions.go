package dialect

// instructionKeys are the attributes in which the span of an agent or a tool holds what
// a model is told of it.
var instructionKeys = []string{
	"gen_ai.system_instructions", "gen_ai.tool.definitions", "gen_ai.tool.description", "gen_ai.agent.description",
	"tool.description", "tool.parameters", "tool.json_schema",
}

// Instructions returns the instructions and the definitions of tools in a record that
// is no model call.
func (r *Record) Instructions() (texts []string) {
	for _, key := range instructionKeys {
		texts = append(texts, r.get(key))
	}
	return texts
}
