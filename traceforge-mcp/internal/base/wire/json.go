package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ErrNotOTLP is returned for a file of JSON that has no list of spans.
var ErrNotOTLP = errors.New("not OTLP traces")

var errStopped = errors.New("the caller wants no more")

// otlpJSON reads and writes attributes as OTLP's lists. Names match in
// snake_case too, as protobuf's own JSON allows.
var otlpJSON = sync.OnceValue(func() json.Options {
	return lenient(
		json.MatchCaseInsensitiveNames(true),
		json.WithUnmarshalers(json.UnmarshalFromFunc(readKeyValues)),
		json.WithMarshalers(json.MarshalToFunc(writeKeyValues)),
	)
})

// FromJSON yields the records of a request of any signal. It ignores unknown fields.
func FromJSON(request []byte) iter.Seq2[Record, error] {
	return readJSON(bytes.NewReader(request), bytes.NewReader(request), false)
}

// FromJSONFile yields the records of saved requests: one, an array of them or
// one after another, also as the query APIs of Tempo and Jaeger wrap them.
// Requests of metrics are passed over; other JSON gives [ErrNotOTLP].
//
// Both readers give the same text. A resource or a scope may be written after
// its spans, so ahead is read first, one resource's spans at a time. Nothing
// is read from behind that ahead has not given, and no span is held.
func FromJSONFile(ahead, behind io.Reader) iter.Seq2[Record, error] {
	return readJSON(ahead, behind, true)
}

func readJSON(ahead, behind io.Reader, saved bool) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		scout, reader := newPass(ahead, saved), newPass(behind, saved)
		follow, stop := iter.Pull(reader.groups)
		defer stop()
		for err := range scout.groups {
			var sources []Source
			if err == nil {
				sources, err = scout.sources()
			}
			if err != nil {
				yield(nil, scout.locate(scout.dec, err))
				return
			}
			if err, _ = follow(); err == nil {
				err = reader.records(sources, yield)
			}
			if err != nil {
				if !errors.Is(err, errStopped) {
					yield(nil, reader.locate(reader.dec, err))
				}
				return
			}
		}
	}
}

// pass is one reading of the text.
type pass struct {
	*meter
	dec   *jsontext.Decoder
	saved bool
}

func newPass(r io.Reader, saved bool) *pass {
	m := &meter{r: r}
	return &pass{m, jsontext.NewDecoder(m, otlpJSON()), saved}
}

// members is [eachMember], with a new allowance for each value. Names are in
// lower case, without underscores.
func (p *pass) members(read func(name string) error) error {
	return eachMember(p.dec, func(name string) error {
		p.begin()
		return read(fold(name))
	})
}

func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// elements is [eachElement], with a new allowance for each value.
func (p *pass) elements(read func() error) error {
	return eachElement(p.dec, func() error {
		p.begin()
		return read()
	})
}

// groups yields nil whenever the next value is a ResourceSpans, which the
// caller must consume, and last an error if there is one.
func (p *pass) groups(yield func(error) bool) {
	request := func() error {
		return p.request(func() error {
			if !yield(nil) {
				return errStopped
			}
			return nil
		})
	}
	var err error
	for err == nil {
		switch kind := p.dec.PeekKind(); {
		case kind == '[' && p.saved:
			err = p.elements(request)
		case kind != jsontext.KindInvalid && p.dec.InputOffset() > 0 && !p.saved:
			err = errors.New("more follows the request")
		default:
			err = request()
		}
	}
	if err != io.EOF && err != errStopped { //nolint:errorlint // a wrapped EOF is a failure
		yield(err)
	}
}

// request reads one request, and calls group at each of its ResourceSpans.
func (p *pass) request(group func() error) error {
	known, unknown := false, false
	err := p.members(func(name string) error {
		switch {
		case isGroups(name):
			known = true
			return p.elements(group)
		case p.saved && (name == "trace" || name == "result") && p.dec.PeekKind() == '{':
			known = true
			return p.request(group)
		case name == "resourcemetrics":
			known = true
		default:
			unknown = true
		}
		return p.dec.SkipValue()
	})
	if err == nil && p.saved && unknown && !known {
		return fmt.Errorf(`%w: the object has neither "resourceSpans" nor "batches"`, ErrNotOTLP)
	}
	return err
}

func isGroups(name string) bool {
	return name == "resourcespans" || name == "resourcelogs" || name == "batches"
}

func isRecords(name string) bool { return name == "spans" || name == "logrecords" }

func isScopeSpans(name string) bool {
	return name == "scopespans" || name == "scopelogs" || name == "instrumentationlibraryspans"
}

// maxScopes is how many ScopeSpans one resource may have.
const maxScopes = 250_000

// sources reads a ResourceSpans for the source of each of its ScopeSpans.
func (p *pass) sources() ([]Source, error) {
	var resource resource
	var sources []Source
	scopeSpans := func() error {
		if len(sources) == maxScopes {
			return fmt.Errorf("a resource is over the limit of %d scopes", maxScopes)
		}
		sources = append(sources, Source{})
		return p.members(func(name string) error {
			switch {
			case name == "scope" || name == "instrumentationlibrary":
				return json.UnmarshalDecode(p.dec, &sources[len(sources)-1].Scope)
			case isRecords(name):
				return p.elements(p.dec.SkipValue)
			}
			return p.dec.SkipValue()
		})
	}
	err := p.members(func(name string) error {
		switch {
		case name == "resource":
			return json.UnmarshalDecode(p.dec, &resource)
		case isScopeSpans(name):
			return p.elements(scopeSpans)
		}
		return p.dec.SkipValue()
	})
	for i := range sources {
		sources[i].Resource = resource.Attributes
	}
	return sources, err
}

// records reads a ResourceSpans for its spans, or a ResourceLogs for its logs.
func (p *pass) records(sources []Source, yield func(Record, error) bool) error {
	read := func(r Record) error {
		if err := json.UnmarshalDecode(p.dec, r); err != nil {
			return err
		}
		if !yield(r, nil) {
			return errStopped
		}
		return nil
	}
	scopeSpans := func() error {
		if len(sources) == 0 {
			return errors.New("the file changed while it was read")
		}
		defer func() { sources = sources[1:] }()
		return p.members(func(name string) error {
			switch name {
			case "spans":
				return p.elements(func() error { return read(&Span{Source: sources[0]}) })
			case "logrecords":
				position := -1
				return p.elements(func() error {
					position++
					return read(&Log{Source: sources[0], Position: position})
				})
			}
			return p.dec.SkipValue()
		})
	}
	return p.members(func(name string) error {
		if isScopeSpans(name) {
			return p.elements(scopeSpans)
		}
		return p.dec.SkipValue()
	})
}
