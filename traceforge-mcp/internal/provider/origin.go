package provider

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// Of returns where a call that a gateway saw is asked again, or says why it cannot be.
//
// That is the host that had it. A server on the user's own machine may take its place,
// if the variable for that provider leads there.
func (e Environment) Of(c Call) (Destination, error) {
	s := c.service()
	route := e.routeTo(c.Host, s, c.API)
	if route == nil && s != nil {
		route = e.routeOf(s, c.Variable)
	}
	own := serviceAt(c.Host)
	switch {
	case route != nil && (c.Host == "" || route.Host() == c.Host || isLoopback(route.Host())):
	case route != nil && (own == nil || own == s):
		return Destination{}, errElsewhere(c.Host, route)
	case own != nil:
		route = newRoute(own, "", cmp.Or(own.address, "https://"+c.Host))
		route.Address.Host = c.Host
	case c.Variable == "" && c.Path != "" && isLoopback(c.Host):
		route = &Route{Address: &url.URL{Scheme: "http", Host: c.Host}, service: cmp.Or(s, c.usualService())}
		e = Environment{} // whose keys are not for a server that only the record names
	default:
		return Destination{}, errNoRoute(c.Host, cmp.Or(c.Variable, cmp.Or(s, c.usualService()).variable()))
	}

	// The recorded path is kept where it is known what it was relative to.
	d, address := e.at(route), *route.Address
	parts, query := c.parts()
	sameHost := route.Host() == c.Host
	switch {
	case c.Path == "":
		return d, nil
	case c.Variable == "" && sameHost:
		address.Path, address.RawPath = "", ""
	case c.Variable == "" && address.Path != "":
		return d, nil
	case c.Variable != "" && (route.service != s || parts.prefix == "" && route.Variable == ""):
		return d, nil
	}
	d.root, d.deployments = under(address, parts.prefix), c.API == Chat && parts.model != ""
	query.Del("alt")
	for name := range address.Query() {
		query.Del(name)
	}
	d.root.RawQuery = strings.Trim(address.RawQuery+"&"+query.Encode(), "&")
	return d, nil
}

func errNoRoute(where, variable string) error {
	return fmt.Errorf("it went to %s, and %s does not lead there", where, variable)
}

func errElsewhere(where string, route *Route) error {
	return fmt.Errorf("it went to %s, but %s leads to %s", where, route.Variable, route.Host())
}

// service returns the service whose variables and keys c went by, or nil if that is not known.
func (c Call) service() *service {
	if s := cmp.Or(serviceOfVariable(c.Variable), serviceAt(c.Host)); s != nil && c.Path != "" {
		return s
	}
	parts, _ := c.parts()
	switch {
	case c.API == Converse:
		return bedrock
	case c.API == Gemini &&
		(strings.Contains(parts.prefix, "/locations/") || strings.Contains(parts.prefix, "/publishers/")):
		return vertex
	case c.API == Gemini:
		return gemini
	case parts.model != "" || strings.Contains(c.Path, "api-version="):
		return azure
	case c.Path != "":
		return nil
	}
	return c.usualService() // a record with no path is of a call that followed the official SDK's variable
}

// usualService returns the service whose variables lead to any server of OpenAI's or
// Anthropic's API.
func (c Call) usualService() *service {
	if c.API == Messages {
		return anthropic
	}
	return openAI
}

// routeTo returns a variable that leads to a host, or nil. It is one of s or, where that
// has none, of any service that has the API.
func (e Environment) routeTo(host string, s *service, api API) *Route {
	anyService := s == nil || len(s.variables) == 0
	for _, r := range slices.Backward(e.given) { // OpenAI's before Azure's
		if r.Host() == host && (r.service == s || anyService && slices.Contains(r.service.apis, api)) {
			return r
		}
	}
	return nil
}

// routeOf returns the preferred variable if it is set, or else the first of s that is, or nil.
func (e Environment) routeOf(s *service, preferred string) *Route {
	var first *Route
	for _, r := range e.given {
		if r.Variable == preferred {
			return r
		}
		if r.service == s && first == nil {
			first = r
		}
	}
	return first
}

func hostname(host string) string { return (&url.URL{Host: host}).Hostname() }

func isLoopback(host string) bool {
	return hostname(host) == "localhost" || net.ParseIP(hostname(host)).IsLoopback()
}

// Origin is what telemetry says of who answered a call. Any but Model may be empty.
type Origin struct {
	Provider, Host, Model string
	// Asked is the name by which Model was asked for, such as a deployment's on Azure.
	Asked string
}

var (
	// bedrockModel matches Bedrock's names for models, such as us.amazon.nova-pro-v1:0.
	bedrockModel = lazy.Regexp(`^(arn:aws|([a-z-]+\.)?(anthropic|amazon|meta|mistral|cohere|deepseek)\.[a-z])`)
	// localServer matches the names of programs that run a model on the user's machine.
	localServer = lazy.Regexp(`(?i)ollama|vllm|lm_?studio|llama\.?cpp`)
)

// OfTelemetry returns where a call that came by telemetry is asked again, and the name of
// its model there, or says why it cannot be.
func (e Environment) OfTelemetry(o Origin) (d Destination, model string, err error) {
	host := withoutUsualPort(o.Host)
	s, model := e.serviceOf(o)
	route := cmp.Or(e.routeTo(host, s, s.apis[0]), e.routeOf(s, ""))
	where := cmp.Or(host, fmt.Sprintf("whoever serves %q", model))
	wasLocal := localServer().MatchString(o.Provider)

	if route != nil {
		standsIn := isLoopback(route.Host()) && (s.owns(host) || isLoopback(host))
		isOtherHost := host != "" && hostname(host) != hostname(route.Host()) && !standsIn
		if isOtherHost || wasLocal && serviceAt(route.Host()) != nil {
			return Destination{}, "", errElsewhere(where, route)
		}
		return e.at(route), model, nil
	}
	// Instrumentors say "openai" or "anthropic" of any server that has those APIs, Azure too.
	mayBeAnother := (s == openAI || s == anthropic) && (Maker(model) != s.name || wasLocal)
	mayBeAzure := s == openAI && e.routeOf(azure, "") != nil
	if !s.owns(host) && (host != "" || mayBeAnother || mayBeAzure) {
		return Destination{}, "", errNoRoute(where, s.variable())
	}
	d, err = e.atCompany(s, host)
	return d, model, err
}

// serviceOf returns the service that an origin most likely means, and the model's name there.
func (e Environment) serviceOf(o Origin) (s *service, model string) {
	s, model = cmp.Or(serviceAt(withoutUsualPort(o.Host)), serviceCalled(o.Provider)), cmp.Or(o.Asked, o.Model)
	// A framework may give its own name as the provider's, or its maker's, and the model as
	// LiteLLM names it.
	prefix, rest, _ := strings.Cut(model, "/")
	named := serviceNamed(strings.TrimSuffix(prefix, "_ai"))
	if named != nil && rest != "" && (s == nil || s == gemini || s == vertex || s == named && s != openAI) {
		s, model = named, rest
	}
	switch {
	case s == nil && bedrockModel().MatchString(model):
		s = bedrock
	case s == nil:
		s = cmp.Or(serviceNamed(Maker(model)), openAI)
	}
	usesVertex := slices.Contains([]string{"true", "1"}, strings.ToLower(e.get("GOOGLE_GENAI_USE_VERTEXAI")))
	if s == gemini && usesVertex && o.Host == "" {
		s = vertex
	}
	return s, model
}
