package price

import "strings"

// makers are the providers whose names for their models say whose they are, so
// that a call needs to name no provider. Where two list a name, the first wins.
var makers = []string{
	"anthropic", "openai", "aws", "google", "x-ai", "deepseek", "mistral", "cohere", "moonshotai", "minimax",
	"zai", "zhipuai", "meta", "voyageai", "perplexity", "fireworks", "cursor", "cloudflare", "databricks",
}

// local stands for the programs that run a model on the user's own machine. No
// list price applies to them.
const local = "local"

// providerMarks tells a provider by a part of its name, since every framework
// spells it in its own way: aws.bedrock, amazon-bedrock, bedrock_converse. The
// first that fits counts, so those who resell a maker's models come before it.
var providerMarks = []struct{ mark, id string }{
	{"gcp.vertex.agent", ""}, // Google's agent kit says this whatever model it calls
	{"ollama", local}, {"vllm", local}, {"lmstudio", local},
	{"lm_studio", local}, {"llamacpp", local}, {"llama.cpp", local},

	{"azure", "azure"}, {"bedrock", "aws"}, {"amazon", "aws"},
	{"vertex", "google"}, {"gemini", "google"}, {"google", "google"}, {"gcp", "google"},
	{"openrouter", "openrouter"}, {"copilot", "github-copilot"}, {"cursor", "cursor"},
	{"groq", "groq"}, {"cerebras", "cerebras"}, {"together", "together"}, {"fireworks", "fireworks"},
	{"baseten", "baseten"}, {"cloudflare", "cloudflare"}, {"databricks", "databricks"},
	{"novita", "novita"}, {"ovh", "ovhcloud"},

	{"anthropic", "anthropic"}, {"openai", "openai"}, {"deepseek", "deepseek"}, {"mistral", "mistral"},
	{"cohere", "cohere"}, {"moonshot", "moonshotai"}, {"minimax", "minimax"}, {"perplexity", "perplexity"},
	{"voyage", "voyageai"}, {"zhipu", "zhipuai"}, {"z.ai", "zai"}, {"z-ai", "zai"},
	{"xai", "x-ai"}, {"x_ai", "x-ai"}, {"x.ai", "x-ai"},
}

// providerOf returns the id of the provider that a name in lower case means, or
// "" if it means none, as the name of a framework does.
func providerOf(name string) (id string) {
	if _, listed := builtIn()[name]; listed {
		return name
	}
	for _, p := range providerMarks {
		if strings.Contains(name, p.mark) {
			return p.id
		}
	}
	return ""
}
