package provider

import (
	"cmp"
	"errors"
	"fmt"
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

// Named returns where the company that the user named is asked. See [IsCompany].
func (e Environment) Named(company string) (Destination, error) {
	s := serviceNamed(company)
	if route := e.routeOf(s, ""); route != nil {
		return e.at(route), nil
	}
	return e.atCompany(s, "")
}

// atCompany returns a company's own server. host is one of its own, or empty.
func (e Environment) atCompany(s *service, host string) (Destination, error) {
	address := s.address
	region, location := e.awsRegion(), e.get("GOOGLE_CLOUD_LOCATION")
	switch {
	case address != "":
	case host != "":
		address = "https://" + host
	case s == bedrock && region != "":
		address = "https://bedrock-runtime." + region + ".amazonaws.com"
	case s == bedrock:
		return Destination{}, errors.New("it is for Bedrock, and AWS_REGION is not set")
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
	return e.at(route), nil
}

// at returns the destination that an SDK makes of an address.
func (e Environment) at(route *Route) Destination {
	d := Destination{env: e, service: route.service}
	version := route.service.version
	apiVersion, project := e.get("OPENAI_API_VERSION"), e.get("GOOGLE_CLOUD_PROJECT")
	switch {
	case route.service == azure && apiVersion != "":
		d.root = *route.Address.JoinPath("openai")
		d.root.RawQuery, d.deployments = url.Values{"api-version": {apiVersion}}.Encode(), true
		return d
	case route.service == vertex && project != "":
		location := cmp.Or(e.get("GOOGLE_CLOUD_LOCATION"), "global")
		version = "/v1/projects/" + project + "/locations/" + location + "/publishers/google"
	case route.service == vertex:
		version = "/v1/publishers/google"
	}
	d.root = under(*route.Address, version)
	return d
}

// under returns an address with an escaped path added, unless it ends so already. SDKs
// differ on who adds the API's version.
func under(address url.URL, path string) url.URL {
	if strings.HasSuffix(address.EscapedPath(), path) {
		return address
	}
	return *address.JoinPath(path)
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
