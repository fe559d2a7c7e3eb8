package provider

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// service is a company's way in to its models.
type service struct {
	// name is the one that the user writes before a model's, and that an event seals.
	name string
	// marks holds the words of which one is in any name that telemetry has for it.
	marks []string
	// apis holds the APIs that it serves, the usual one first.
	apis []API
	// address is the company's own, where it is the same for everyone. hosts matches
	// the company's hosts, where it has several.
	address string
	hosts   func() *regexp.Regexp
	// variables holds those in which programs are given another address, the official
	// SDK's first.
	variables []string
	// signed says that a request's signature covers its address. Nothing can then stand
	// in for that.
	signed bool
	// version is the path that an SDK puts between the address and the API's own part.
	version string
	// hosted names the maker whose models a cloud serves.
	hosted string
	// keys holds the ways to be let in, of which the first that is set is used.
	keys []key
}

// key is a variable that holds a credential, and the header in which that is sent.
type key struct{ variable, header string }

func bearer(variable string) key { return key{variable, "Authorization"} }

func (k key) add(header http.Header, value string) {
	if k.header == "Authorization" {
		value = "Bearer " + value
	}
	header.Set(k.header, value)
}

var openAIAPIs = []API{Chat, Responses}

// The services that other code names.
var (
	openAI = &service{
		name: "openai", marks: []string{"openai"}, apis: openAIAPIs,
		address: "https://api.openai.com/v1", hosts: lazy.Regexp(`^([a-z]{2}\.)?api\.openai\.com$`),
		variables: []string{"OPENAI_BASE_URL", "OPENAI_API_BASE"},
		keys:      []key{bearer("OPENAI_API_KEY")},
	}
	anthropic = &service{
		name: "anthropic", marks: []string{"anthropic"}, apis: []API{Messages},
		address: "https://api.anthropic.com", version: "/v1",
		variables: []string{"ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"},
		keys:      []key{{"ANTHROPIC_API_KEY", "X-Api-Key"}, bearer("ANTHROPIC_AUTH_TOKEN")},
	}
	azure = &service{
		name: "azure", marks: []string{"azure", "az.ai"}, apis: openAIAPIs, hosted: "openai",
		hosts: lazy.Regexp(`^[a-z0-9-]+\.((openai|cognitiveservices|services\.ai)\.azure\.(com|us)|` +
			`api\.cognitive\.microsoft\.com)$`),
		variables: []string{"AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"}, version: "/openai/v1",
		keys: []key{{"AZURE_OPENAI_API_KEY", "Api-Key"}, {"AZURE_API_KEY", "Api-Key"}, bearer("AZURE_OPENAI_AD_TOKEN")},
	}
	bedrock = &service{
		name: "bedrock", marks: []string{"bedrock", "amazon", "aws"}, apis: []API{Converse}, hosted: "anthropic",
		hosts:     lazy.Regexp(`^bedrock-runtime(-fips)?\.([a-z]{2}(-[a-z]+)+-\d+)\.amazonaws\.com$`),
		variables: []string{"AWS_ENDPOINT_URL_BEDROCK_RUNTIME", awsEndpoint}, signed: true,
		keys: []key{bearer("AWS_BEARER_TOKEN_BEDROCK")},
	}
	vertex = &service{
		name: "vertex", marks: []string{"vertex"}, apis: []API{Gemini}, hosted: "gemini",
		hosts:     lazy.Regexp(`^([a-z]+-[a-z]+\d+-)?aiplatform(\.(us|eu)\.rep)?\.googleapis\.com$`),
		variables: []string{"GOOGLE_VERTEX_BASE_URL"},
		keys:      []key{bearer("GOOGLE_OAUTH_ACCESS_TOKEN"), {"GOOGLE_API_KEY", "X-Goog-Api-Key"}},
	}
	gemini = &service{
		name: "gemini", marks: []string{"gemini", "google", "gcp"}, apis: []API{Gemini},
		address: "https://generativelanguage.googleapis.com", version: "/v1beta",
		variables: []string{"GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"},
		keys:      []key{{"GOOGLE_API_KEY", "X-Goog-Api-Key"}, {"GEMINI_API_KEY", "X-Goog-Api-Key"}},
	}
)

// services holds every company that is known. One that resells a maker's models comes
// before that maker, since telemetry may name both.
var services = []*service{
	azure, bedrock, vertex, gemini,
	compatible("openrouter", "https://openrouter.ai/api/v1"),
	compatible("groq", "https://api.groq.com/openai/v1"),
	compatible("cerebras", "https://api.cerebras.ai/v1"),
	compatible("together", "https://api.together.xyz/v1"),
	compatible("fireworks", "https://api.fireworks.ai/inference/v1"),
	compatible("deepseek", "https://api.deepseek.com"),
	compatible("mistral", "https://api.mistral.ai/v1"),
	compatible("cohere", "https://api.cohere.ai/compatibility/v1"),
	compatible("moonshot", "https://api.moonshot.ai/v1"),
	compatible("perplexity", "https://api.perplexity.ai"),
	compatible("xai", "https://api.x.ai/v1", "x_ai", "x.ai", "x-ai"),
	anthropic, openAI,
}

// compatible returns a company that serves OpenAI's APIs.
func compatible(name, address string, marks ...string) *service {
	return &service{
		name: name, marks: append(marks, name), apis: openAIAPIs, address: address,
		keys: []key{bearer(strings.ToUpper(name) + "_API_KEY")},
	}
}

// owns reports whether a host is the company's own.
func (s *service) owns(host string) bool {
	if s.hosts != nil {
		return s.hosts().MatchString(host)
	}
	return strings.HasPrefix(s.address+"/", "https://"+host+"/")
}

// variable returns the variable by which a program is sent to another server of s's API.
func (s *service) variable() string {
	if len(s.variables) == 0 {
		return openAI.variables[0]
	}
	return s.variables[0]
}

// findService returns the first service that fits, or nil.
func findService(fits func(*service) bool) *service {
	if i := slices.IndexFunc(services, fits); i >= 0 {
		return services[i]
	}
	return nil
}

func serviceAt(host string) *service {
	return findService(func(s *service) bool { return s.owns(host) })
}

func serviceNamed(name string) *service {
	return findService(func(s *service) bool { return s.name == name })
}

// serviceCalled returns the service that telemetry means by a name, or nil.
func serviceCalled(name string) *service {
	name = strings.ToLower(name)
	if name == "gcp.vertex.agent" { // Google's agent kit says this whatever model it calls
		return nil
	}
	return findService(func(s *service) bool {
		return slices.ContainsFunc(s.marks, func(mark string) bool { return strings.Contains(name, mark) })
	})
}

// IsCompany reports whether name is that of a known company, such as "azure".
func IsCompany(name string) bool { return serviceNamed(name) != nil }

// makers tells a model's maker by how its name starts.
var makers = []struct {
	name  string
	model func() *regexp.Regexp
}{
	{"anthropic", lazy.Regexp(`^claude`)},
	{"gemini", lazy.Regexp(`^(models/)?gemini`)},
	{"openai", lazy.Regexp(`^(ft:)?(gpt-\d|chatgpt|o\d)`)},
}

// Maker returns the name of the company whose model a name is, if the name shows it.
func Maker(model string) string {
	for _, m := range makers {
		if m.model().MatchString(strings.ToLower(model)) {
			return m.name
		}
	}
	return ""
}
