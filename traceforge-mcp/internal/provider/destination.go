package provider

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Destination is a server that may be asked a question. A key from the environment goes
// only to its company's own hosts, and to an address from the same environment: never
// to a host just because a record names it.
type Destination struct {
	env     Environment
	service *service
	// root is the address up to the API's own part of the path.
	root url.URL
	// deployments says that the path names the model, as Azure's older form does.
	deployments bool
}

// Of returns where a recorded call is asked again, or says why it cannot be.
//
// That is the host that had it. A server on the user's own machine may take its place,
// if the variable for that provider leads there.
func (e Environment) Of(c Call) (Destination, error) {
	s := c.service()
	route := e.routeTo(c.Host, s, c.API)
	if route == nil && s == nil {
		usual := findService(func(s *service) bool { return s != azure && len(s.variables) > 0 && slices.Contains(s.apis, c.API) })
		return Destination{}, fmt.Errorf("it went to %s, and %s does not lead there", c.Host, usual.variables[0])
	}
	if route == nil {
		route = e.routeOf(s, c.Variable)
	}
	switch own := serviceAt(c.Host); {
	case route != nil && (c.Host == "" || route.Host() == c.Host || isLoopback(route.Address.Hostname())):
	case route != nil && (own == nil || own == route.service):
		return Destination{}, fmt.Errorf("it went to %s, but %s leads to %s", c.Host, route.Variable, route.Host())
	case own != nil:
		route = newRoute(own, "", cmp.Or(own.address, "https://"+c.Host))
		route.Address.Host = c.Host
	default:
		return Destination{}, fmt.Errorf("it went to %s, and %s does not lead there", c.Host, cmp.Or(c.Variable, s.variables[0]))
	}

	d, err := e.at(route)
	parts, query := c.parts()
	switch {
	case c.Variable != "" && route.Variable != "":
		d.root = *route.Address.JoinPath(parts.prefix)
	case c.Variable == "" && c.Path != "" && (route.Host() == c.Host || route.Address.Path == ""):
		d.root = *(&url.URL{Scheme: d.root.Scheme, User: d.root.User, Host: d.root.Host, Path: "/"}).JoinPath(parts.prefix)
	case c.Variable != "" && route.service.address == "":
		d.root = *route.Address.JoinPath(parts.prefix)
	default:
		return d, err
	}
	query.Del("alt")
	d.root.RawQuery = strings.Trim(route.Address.RawQuery+"&"+query.Encode(), "&")
	d.deployments = c.API == Chat && parts.model != ""
	return d, nil
}

// service returns the service whose variables and keys c went by, or nil if that is not known.
func (c Call) service() *service {
	parts, _ := c.parts()
	if s := cmp.Or(serviceOfVariable(c.Variable), serviceAt(c.Host)); s != nil {
		return s
	}
	switch {
	case c.API == Converse:
		return bedrock
	case c.API == Gemini && (strings.Contains(parts.prefix, "/locations/") || strings.Contains(parts.prefix, "/publishers/")):
		return vertex
	case c.API == Gemini:
		return gemini
	case parts.model != "" || strings.Contains(c.Path, "api-version="):
		return azure
	case c.Path != "":
		return nil
	case c.API == Messages: // a record with no path is of a call that followed the official SDK's variable
		return anthropic
	}
	return openAI
}

// routeTo returns a variable that leads to a host, or nil. It is one of s or, if s is
// nil, of any service that has the API.
func (e Environment) routeTo(host string, s *service, api API) *Route {
	for _, r := range slices.Backward(e.given) {
		if r.Host() == host && (r.service == s || s == nil && slices.Contains(r.service.apis, api)) {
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

func isLoopback(hostname string) bool {
	return hostname == "localhost" || net.ParseIP(hostname).IsLoopback()
}

// OfTelemetry returns where a call is asked again of which only the provider's name, the
// model and perhaps the host were recorded, or says why it cannot be.
func (e Environment) OfTelemetry(name, host, model string) (Destination, error) {
	host = withoutUsualPort(host)
	maker := serviceNamed(Maker(model))
	s := cmp.Or(serviceAt(host), serviceCalled(name))
	certain := s != nil || name == ""
	if s == nil && name == "" {
		s = maker
	}
	if s == nil && maker == anthropic {
		s = anthropic
	}
	s = cmp.Or(s, openAI)

	route := e.routeOf(s, "")
	if route == nil {
		// Instrumentors say "openai" or "anthropic" of any server that has those APIs.
		isUsual := s == openAI || s == anthropic
		if !s.owns(host) && (host != "" || !certain || isUsual && maker != s) {
			where := cmp.Or(host, fmt.Sprintf("whoever serves %q", model))
			return Destination{}, fmt.Errorf("it went to %s, and %s does not lead there", where, cmp.Or(s, openAI).variable())
		}
		return e.atCompany(s, host)
	}
	hostname, _, _ := strings.Cut(host, ":")
	if host != "" && hostname != strings.ToLower(route.Address.Hostname()) && !isLoopback(route.Address.Hostname()) {
		return Destination{}, fmt.Errorf("it went to %s, but %s leads to %s", host, route.Variable, route.Host())
	}
	return e.at(route)
}

// variable returns the variable by which a program is sent to another server of s's API.
func (s *service) variable() string {
	if len(s.variables) == 0 {
		return openAI.variables[0]
	}
	return s.variables[0]
}

// Named returns where the company that the user named is asked. See [IsCompany].
func (e Environment) Named(company string) (Destination, error) {
	s := serviceNamed(company)
	if route := e.routeOf(s, ""); route != nil {
		return e.at(route)
	}
	return e.atCompany(s, "")
}

// atCompany returns a company's own server. host is one of its own, or empty.
func (e Environment) atCompany(s *service, host string) (Destination, error) {
	address := s.address
	switch region, location := e.awsRegion(), e.get("GOOGLE_CLOUD_LOCATION"); {
	case address != "":
	case host != "":
		address = "https://" + host
	case s == bedrock && region != "":
		address = "https://bedrock-runtime." + region + ".amazonaws.com"
	case s == bedrock:
		return Destination{}, fmt.Errorf("it is for Bedrock, and AWS_REGION is not set")
	case s == vertex && (location == "" || location == "global"):
		address = "https://aiplatform.googleapis.com"
	case s == vertex:
		address = "https://" + location + "-aiplatform.googleapis.com"
	}
	route := newRoute(s, "", address)
	if route == nil {
		return Destination{}, fmt.Errorf("it is for %s, and %s is not set", s.name, s.variable())
	}
	route.Address.Host = cmp.Or(host, route.Address.Host)
	return e.at(route)
}

// at returns the destination that an SDK makes of an address.
func (e Environment) at(route *Route) (Destination, error) {
	d := Destination{env: e, service: route.service}
	version := route.service.version
	switch apiVersion, project := e.get("OPENAI_API_VERSION"), e.get("GOOGLE_CLOUD_PROJECT"); {
	case route.service == azure && apiVersion != "":
		d.root = *route.Address.JoinPath("openai")
		d.root.RawQuery, d.deployments = url.Values{"api-version": {apiVersion}}.Encode(), true
		return d, nil
	case route.service == vertex && project != "":
		version = "/v1/projects/" + project + "/locations/" + cmp.Or(e.get("GOOGLE_CLOUD_LOCATION"), "global") + "/publishers/google"
	case route.service == vertex:
		version = "/v1/publishers/google"
	}
	d.root = *route.Address
	if !strings.HasSuffix(d.root.Path, version) { // SDKs differ on who adds it
		d.root = *d.root.JoinPath(version)
	}
	return d, nil
}

// Host returns the host at which d is reached.
func (d Destination) Host() string { return withoutUsualPort(d.root.Host) }

// Company returns the name of the company at whose own host d is, or "".
func (d Destination) Company() string { return Call{Host: d.Host()}.Company() }

// Service returns the name of the company whose variables and keys d goes by.
func (d Destination) Service() string { return d.service.name }

// Resells reports whether d is a company that serves other makers' models under names of its own.
func (d Destination) Resells() bool {
	s := serviceAt(d.Host())
	return s != nil && len(s.variables) == 0
}

// Hosts reports whether d is a cloud that serves a maker's models.
func (d Destination) Hosts(maker string) bool { return maker != "" && d.service.hosted == maker }

// API returns the API by which d is best asked a question that was put by another.
func (d Destination) API(recorded API) API {
	if slices.Contains(d.service.apis, recorded) {
		return recorded
	}
	return d.service.apis[0]
}

// Endpoint returns the address at which q is asked. It may hold a key.
func (d Destination) Endpoint(q Question) string {
	path := shapes[q.API].endpoint(q.Model)
	if d.deployments && q.API == Chat {
		path = "/deployments/" + url.PathEscape(q.Model) + path
	}
	root := d.root
	root.RawQuery = ""
	return strings.TrimSuffix(strings.TrimRight(root.String(), "/")+path+"?"+d.root.RawQuery, "?")
}

// anthropicVersion is sent where a record has no version of its own.
const anthropicVersion = "2023-06-01"

// Authorize adds to a request for q what the provider's own SDK would. The environment's
// key replaces any that the request has. It is an error if a company's own host would
// get a request with none, since that could only refuse it.
func (d Destination) Authorize(r *http.Request, q Question) error {
	if q.API == Messages && r.Header.Get("Anthropic-Version") == "" {
		r.Header.Set("Anthropic-Version", anthropicVersion)
	}
	for _, k := range d.service.keys {
		value := d.env.get(k.variable)
		if value == "" {
			continue
		}
		for name := range r.Header {
			if isCredential(name) {
				r.Header.Del(name)
			}
		}
		if d.service == gemini && q.API != Gemini { // its form of chat completions
			k = bearer(k.variable)
		}
		k.add(r.Header, value)
		return nil
	}
	if d.service == bedrock && d.env.get(awsKeyID) != "" {
		return d.sign(r, q.Body)
	}
	for name := range r.Header {
		if isCredential(name) {
			return nil
		}
	}
	if d.Company() == "" {
		return nil
	}
	variable := d.service.keys[0].variable
	if d.service == bedrock {
		variable = awsKeyID
	}
	return fmt.Errorf("%s is not set, and %s needs a key", variable, d.Host())
}
