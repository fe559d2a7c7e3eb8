package provider

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Call is a program's request to a model, less its credentials.
type Call struct {
	API API `json:"api"`
	// Host is the provider's.
	Host string `json:"host,omitzero"`
	// Variable names the variable from which the program took the provider's address.
	// It is empty if the program has the address in its code.
	Variable string `json:"variable,omitzero"`
	// Path is escaped, and has the parameters that choose a version or a framing. With
	// a Variable it is only what the program added to that address, which may hold a key.
	Path string `json:"path,omitzero"`
	// Headers holds the headers that change what the body means.
	Headers map[string]string `json:"headers,omitzero"`
	// Request is the body.
	Request string `json:"-"`
}

// What is kept of a request besides its body. Nothing else is, since a key may go by any name.
var (
	keptParameters = []string{"alt", "api-version", "beta"}
	keptHeaders    = []string{"Anthropic-Beta", "Anthropic-Version", "Openai-Beta"}
)

// Recognize returns the call that r is, if its path is that of a model API, on any
// host. r has the address that the provider sees, and route is nil unless it came by
// one. The caller fills in the body, and then asks [Call.Fits].
func Recognize(r *http.Request, route *Route) (c Call, ok bool) {
	if r.Method != http.MethodPost {
		return Call{}, false
	}
	path := strings.TrimRight(r.URL.EscapedPath(), "/")
	for api, s := range shapes {
		if s.path().MatchString(path) {
			c.API = api
		}
	}
	if c.API == "" {
		return Call{}, false
	}
	c.Host = withoutUsualPort(cmp.Or(r.URL.Host, r.Host))
	if route != nil {
		c.Host, c.Variable = route.Host(), route.Variable
		path = strings.TrimPrefix(path, route.Address.EscapedPath())
	}
	query := r.URL.Query()
	for name := range query {
		if !slices.Contains(keptParameters, name) {
			query.Del(name)
		}
	}
	c.Path = strings.TrimSuffix(path+"?"+query.Encode(), "?")
	c.Headers = keep(r.Header, keptHeaders)
	return c, true
}

func withoutUsualPort(host string) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(host, ":443"), ":80"))
}

// keep returns the named headers, or nil if there are none.
func keep(header http.Header, names []string) (kept map[string]string) {
	for _, name := range names {
		if values := header.Values(name); values != nil {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[name] = strings.Join(values, ",")
		}
	}
	return kept
}

// Fits reports whether the body is a request of c's API. A tool's own service may
// have a path that ends in /messages or /responses too.
func (c Call) Fits() bool {
	return slices.ContainsFunc(shapes[c.API].marks, func(mark string) bool { return gjson.Get(c.Request, mark).Exists() })
}

// IsUpgrade reports whether r asks to make its model calls over a WebSocket, where
// they could not be recorded. A client takes status 426 as the sign to use HTTP.
func IsUpgrade(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get("Upgrade"), "websocket") &&
		strings.HasSuffix(strings.TrimRight(r.URL.Path, "/"), "/responses")
}

// parts returns the path taken apart, and its parameters.
func (c Call) parts() (pathParts, url.Values) {
	path, rawQuery, _ := strings.Cut(c.Path, "?")
	query, _ := url.ParseQuery(rawQuery)
	parts, _ := shapes[c.API].split(path)
	return parts, query
}

// Model returns the name by which the model is asked for. On Azure that is the name of
// a deployment.
func (c Call) Model() string {
	parts, _ := c.parts()
	if parts.model != "" {
		return parts.model
	}
	return gjson.Get(c.Request, "model").Str
}

// Streams reports whether c asks for a stream.
func (c Call) Streams() bool {
	parts, _ := c.parts()
	return parts.stream || gjson.Get(c.Request, "stream").Bool()
}

// Comparable returns the body as it is compared with that of another call. It names
// the model also where only the path does.
func (c Call) Comparable() string {
	body := c.Request
	if !gjson.Valid(body) {
		return body
	}
	if even := shapes[c.API].comparable; even != nil {
		body = even(body)
	}
	if parts, _ := c.parts(); parts.model != "" {
		body = set(body, "model", encode(parts.model))
	}
	return body
}

// Company returns the name of the company that serves c, or "" if that is not known:
// anyone may serve the same API.
func (c Call) Company() string {
	if s := serviceAt(c.Host); s != nil {
		return s.name
	}
	return ""
}
