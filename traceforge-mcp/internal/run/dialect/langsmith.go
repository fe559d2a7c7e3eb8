package dialect

// langSmith is what LangSmith's SDK adds to the names of [genAI].
var langSmith = convention{
	kinds: map[string]map[string]kind{
		"langsmith.span.kind": {"llm": modelCall, "embedding": modelCall, "tool": toolCall},
	},
	names: names{
		usageObject: {"langsmith.metadata.usage_metadata"},
		cost:        {"langsmith.metadata.usage_metadata>total_cost"},
	},
}
