package web

import (
	"maps"
	"net/url"
	"strconv"
)

// Address is a link within the viewer. Ids are opaque, so they travel in its
// query and never in its path.
type Address struct {
	path  string
	query url.Values
}

// Link returns the address of a path.
func Link(path string) Address { return Address{path: path} }

// Keep returns a with the named parameters of query.
func (a Address) Keep(query url.Values, names ...string) Address {
	for _, name := range names {
		a = a.With(name, query.Get(name))
	}
	return a
}

// With returns a with one parameter set, or removed if value is empty.
func (a Address) With(name, value string) Address {
	query := url.Values{}
	maps.Copy(query, a.query)
	query.Set(name, value)
	if value == "" {
		query.Del(name)
	}
	return Address{a.path, query}
}

// At returns the address of another path, with the same parameters.
func (a Address) At(path string) Address { return Address{path, a.query} }

// Path returns the address without its parameters.
func (a Address) Path() string { return a.path }

// Get returns a parameter's value.
func (a Address) Get(name string) string { return a.query.Get(name) }

func (a Address) String() string {
	return (&url.URL{Path: a.path, RawQuery: a.query.Encode()}).String()
}

func runLink(id string) Address { return Link("/trace").With("id", id) }

// pageSize is how many steps or rows a page shows, which keeps a browser quick.
const pageSize = 200

// pager is one page of a long list.
type pager struct {
	Base        Address
	Page, Pages int
}

// paginate returns the given page of items, or the nearest that there is.
func paginate[T any](items []T, page int, base Address) ([]T, pager) {
	p := pager{Base: base, Pages: max((len(items)+pageSize-1)/pageSize, 1)}
	p.Page = min(max(page, 1), p.Pages)
	return items[(p.Page-1)*pageSize : min(p.Page*pageSize, len(items))], p
}

// pageLink is a link to a page, or a gap between such links if Number is 0.
type pageLink struct {
	Number int
	Link   Address
}

// Links returns the first and last pages, and those near this one.
func (p pager) Links() []pageLink {
	var links []pageLink
	for n := 1; n <= p.Pages; n++ {
		if n == 1 || n == p.Pages || max(n-p.Page, p.Page-n) <= 2 {
			links = append(links, pageLink{n, p.Base.With("page", strconv.Itoa(n))})
		} else if links[len(links)-1].Number != 0 {
			links = append(links, pageLink{})
		}
	}
	return links
}
