package dialect

import (
	"strings"

	"github.com/tidwall/gjson"
)

// mlflow is the convention of MLflow's tracing.
var mlflow = convention{
	kinds: map[string]map[string]kind{"mlflow.spanType": {
		"chat_model": modelCall, "llm": modelCall, "embedding": modelCall, "tool": toolCall, "agent": agentRun,
	}},
	names: names{
		session:     {"mlflow.trace.session"},
		user:        {"mlflow.trace.user"},
		model:       {"mlflow.llm.model"},
		provider:    {"mlflow.llm.provider"},
		usageObject: {"mlflow.chat.tokenUsage"},
		cost:        {"mlflow.llm.cost>total_cost"},
		tools:       {"mlflow.chat.tools"},
		input:       {"mlflow.spanInputs"},
		output:      {"mlflow.spanOutputs"},
	},
	// Every attribute is JSON, so a string has quotes around it.
	prepare: func(r *record) {
		for _, values := range [][]string{r.said[:], r.sessions, r.users} {
			for i, value := range values {
				if strings.HasPrefix(value, `"`) || value == "null" {
					values[i] = gjson.Parse(value).Str
				}
			}
		}
	},
}
