package gateway

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// Purpose sets apart the requests that are no part of what a program does. They are
// passed on and never recorded, and a replay does not count them.
type Purpose int

// The purposes.
const (
	// Work is any other request.
	Work Purpose = iota
	// Credentials asks a cloud who the program is.
	Credentials
	// Telemetry is what a program reports about itself, or the look for its own update.
	Telemetry
)

// These are patterns for the start of a request's HOST/PATH, with no port.
var (
	credentialPlaces = anyOf(
		// The metadata services of AWS (with ECS and EKS), Azure, Google and Alibaba.
		`169\.254\.(169\.254|170\.2|170\.23)/`, `fd00:ec2::(254|23)/`,
		`metadata(\.google\.internal|\.goog)?\.?/`, `100\.100\.100\.200/`,
		// Their paths, since a variable may move such a service to another address.
		`[^/]*/(latest/(api/token|meta-data/)|computeMetadata/v1|metadata/identity/oauth2/token|(?i:msi/token))`,
		`(oauth2|sts|iamcredentials)\.googleapis\.com/`, `accounts\.google\.com/o/oauth2/`, `www\.googleapis\.com/oauth2/`,
		`(sts|portal\.sso|oidc)(\.[a-z0-9-]+)?\.amazonaws\.com(\.cn)?/`,
		`login\.(microsoftonline\.(com|us)|microsoft\.com|windows\.net)/`,
		`auth\.openai\.com/`, `(api|console)\.anthropic\.com/v1/oauth/`, `platform\.claude\.com/v1/oauth/`,
	)
	telemetryPlaces = anyOf(
		// The intakes of the OpenAI Agents SDK, Langfuse and Sentry, on any host.
		`[^/]*/(.*/)?(v1/traces/ingest|api/public/(ingestion|otel/.*)|api/\d+/(envelope|store)/?)$`,
		`([a-z]+\.)?api\.smith\.langchain\.com/(api/v1/)?(runs(/multipart|/batch)?$|info$|otel/)`,
		`[a-z0-9.]*ingest\.([a-z]+\.)?sentry\.io/`, `([a-z]+\.)?i\.posthog\.com/`,
		`(app|us|eu)\.posthog\.com/(batch|capture|decide|flags)`,
		`[a-z.-]*intake[a-z0-9.-]*datadoghq\.(com|eu)/`, `logfire-[a-z]+\.pydantic\.dev/`, `telemetry\.crewai\.com/`,
		`statsig\.anthropic\.com/`, `([a-z]+\.)?statsigapi\.net/`, `ab\.chatgpt\.com/`, `play\.googleapis\.com/log`,
		// Claude Code's reports, settings and updates. Anthropic's API is under /v1.
		`api\.anthropic\.com/api/`, `[^/]*/api/event_logging/`, `downloads\.claude\.ai/`,
	)
)

func anyOf(starts ...string) func() *regexp.Regexp {
	return lazy.Regexp("^(" + strings.Join(starts, "|") + ")")
}

// PurposeOfHost returns the purpose of every request to a HOST:PORT.
func PurposeOfHost(address string) Purpose { return purposeAt(&url.URL{Host: address}) }

func purposeAt(address *url.URL) Purpose {
	switch place := strings.ToLower(address.Hostname()) + "/" + strings.TrimPrefix(address.Path, "/"); {
	case credentialPlaces().MatchString(place):
		return Credentials
	case telemetryPlaces().MatchString(place):
		return Telemetry
	}
	return Work
}

var (
	otlpPath = lazy.Regexp(`/v1/(traces|logs|metrics)/?$`)
	otlpJSON = lazy.Regexp(`^\s*\{\s*"resource_?(?i:spans|logs|metrics)"`)
)

func purposeOf(r *http.Request, body string) Purpose {
	// A tool's API may have the paths of OTLP too, but not its bodies.
	isProtobuf := r.Header.Get("Content-Type") == "application/x-protobuf"
	if otlpPath().MatchString(r.URL.Path) && (isProtobuf || otlpJSON().MatchString(body)) {
		return Telemetry
	}
	return purposeAt(r.URL)
}
