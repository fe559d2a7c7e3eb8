package provider

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
)

// Environment is what a program's variables say of where its model calls go, and with
// which keys.
type Environment struct {
	getenv func(string) string
	// given holds the addresses that are set, in the order of [services].
	given []*Route
}

// Route is a variable in which a program is given a provider's address.
type Route struct {
	Variable string
	// Address is where a program that follows the variable sends its requests. It may
	// hold a key, and has no slash at its end.
	Address *url.URL
	// YieldsTo is set if the user gave no address, so that this one is the provider's own.
	// It lists the variables by which the program may yet choose another.
	YieldsTo []string

	service *service
}

// ReadEnvironment reads the providers' addresses and keys, as their SDKs do. It makes
// no connection.
func ReadEnvironment(getenv func(string) string) (Environment, error) {
	e := Environment{getenv: getenv}
	for _, s := range services {
		for _, variable := range s.variables {
			value := e.get(variable)
			route := newRoute(s, variable, value)
			if route != nil {
				e.given = append(e.given, route)
			} else if value != "" && slices.Contains(usualVariables, variable) {
				// The value may hold a key, so the message does not repeat it.
				err := fmt.Errorf("%s is not an http or https address", variable)
				return e, hint.With(err, "it should look like "+s.address)
			}
		}
	}
	return e, nil
}

// usualVariables holds those that a program is given also when they were not set.
var usualVariables = []string{"OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"}

// newRoute returns nil if address is none.
func newRoute(s *service, variable, address string) *Route {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	return &Route{Variable: variable, Address: u, service: s}
}

func (e Environment) get(variable string) string {
	if e.getenv == nil {
		return ""
	}
	return strings.TrimSpace(e.getenv(variable))
}

// Routes returns the variables to point at a gateway, each of which leads on to the
// address that it had.
//
// Frameworks disagree on which of a provider's variables wins. So one that is not set
// stays so, since setting it would send some framework's requests to another host. The
// exception is the official SDK's variable for OpenAI and for Anthropic, where none of
// that provider's is set and the program will not set one: setsLater says if it may.
func (e Environment) Routes(setsLater func(variable string) bool) []*Route {
	routes := slices.DeleteFunc(slices.Clone(e.given), func(r *Route) bool { return r.service.signed })
	for _, s := range []*service{openAI, anthropic} {
		isTaken := func(variable string) bool { return e.get(variable) != "" || setsLater(variable) }
		if !slices.ContainsFunc(s.variables, isTaken) {
			route := newRoute(s, s.variables[0], s.address)
			route.YieldsTo = s.variables
			routes = append(routes, route)
		}
	}
	return routes
}

// ReplayRoutes is Routes for a program that is answered from the record of some calls. It
// adds the variables by which those went, so that a replay needs none to be set.
func (e Environment) ReplayRoutes(setsLater func(variable string) bool, calls []Call) []*Route {
	routes := e.Routes(setsLater)
	for _, c := range calls {
		s := serviceOfVariable(c.Variable)
		if s == nil {
			continue
		}
		if i := slices.IndexFunc(routes, func(r *Route) bool { return r.Variable == c.Variable }); i >= 0 {
			routes[i] = &Route{Variable: c.Variable, Address: routes[i].Address, service: s} // which does not yield
			continue
		}
		route := newRoute(s, c.Variable, "https://"+c.Host)
		if route == nil {
			continue
		}
		if s == openAI {
			route.Address.Path = "/v1"
		}
		routes = append(routes, route)
	}
	return routes
}

func serviceOfVariable(variable string) *service {
	return findService(func(s *service) bool { return slices.Contains(s.variables, variable) })
}

// IsProvider reports whether a host, which may have a port, serves models: it is a known
// company's, or a variable leads to it.
func (e Environment) IsProvider(host string) bool {
	host = withoutUsualPort(host)
	return serviceAt(host) != nil || slices.ContainsFunc(e.given, func(r *Route) bool {
		return r.Host() == host && r.Variable != awsEndpoint
	})
}

// Host returns the host to which r leads.
func (r *Route) Host() string { return withoutUsualPort(r.Address.Host) }

// Aim sends a request to r's address. Its path starts with that of the address already.
func (r *Route) Aim(request *http.Request) {
	request.Host, request.URL.Scheme, request.URL.Host = "", r.Address.Scheme, r.Address.Host
	request.URL.RawQuery = strings.Trim(r.Address.RawQuery+"&"+request.URL.RawQuery, "&")
	if user := r.Address.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
}

// keys returns what may be a credential in r's address, as it is and as it is sent.
func (r *Route) keys() []string {
	password, _ := r.Address.User.Password()
	keys := []string{cmp.Or(password, r.Address.User.Username())}
	for name, values := range r.Address.Query() {
		if slices.Contains(keptParameters, name) {
			continue
		}
		for _, value := range values {
			keys = append(keys, value, url.QueryEscape(value))
		}
	}
	return keys
}

// WithoutKeys returns what replaces by a marker the providers' keys, and the
// credentials in a request's header. Those are never stored, but a provider
// may quote a key in an error, and a key need not have a shape that the store's
// own redaction knows.
func (e Environment) WithoutKeys(header http.Header) *strings.Replacer {
	keys := []string{e.get(awsSecret), e.get(awsToken)}
	for _, s := range services {
		for _, k := range s.keys {
			keys = append(keys, e.get(k.variable))
		}
	}
	for _, r := range e.given {
		keys = append(keys, r.keys()...)
	}
	for name, values := range header {
		if isCredential(name) {
			for _, value := range values {
				keys = append(keys, value[strings.LastIndexByte(value, ' ')+1:]) // without a scheme such as Bearer
			}
		}
	}
	slices.SortFunc(keys, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, key := range keys {
		// Local servers are given a word such as "anything", which prompts hold too.
		if len(key) >= 20 || len(key) >= 8 && strings.ContainsAny(key, "0123456789-_") {
			pairs = append(pairs, key, "[REDACTED:credential]")
		}
	}
	return strings.NewReplacer(pairs...)
}

func isCredential(header string) bool {
	header = strings.ToLower(header)
	return strings.Contains(header, "auth") || strings.HasSuffix(header, "key") || strings.HasSuffix(header, "token")
}
