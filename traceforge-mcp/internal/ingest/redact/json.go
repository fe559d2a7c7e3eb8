package redact

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
)

// room is what a walk needs, and the next can use again.
type room struct {
	dec jsontext.Decoder
	// names remembers the names of members that hold no secret, which come again and again.
	names [512]judgedName
	// clean does the same for short values, such as the ids that every line repeats.
	clean [512]judgedName
}

type judgedName struct {
	by          *memo // which stands for the rules
	hash        uint64
	sensitivity sensitivity
	role        role
	stem        int // its length
}

var rooms = sync.Pool{New: func() any { return new(room) }}

// findInJSON finds the secrets in one or more JSON values, as far as they are
// valid. It looks at each string as its reader will, with the escapes undone.
func (r *redactor) findInJSON(text string, nesting int) (edits []edit, valid bool) {
	w := walk{redactor: r, text: text, nesting: nesting}
	end, known := r.memo.knownStart(text, nesting)
	if end > 0 {
		const standIn = "[{}"
		w.text, w.shift = standIn+text[end:], end-len(standIn)
	}
	w.room = rooms.Get().(*room)
	defer rooms.Put(w.room)
	w.dec.Reset(strings.NewReader(w.text), rawjson.Lenient)
	for {
		if _, err := w.value(harmless); err != nil {
			return append(known, shifted(w.edits, w.shift)...), errors.Is(err, io.EOF)
		}
	}
}

// walk goes through the tokens of JSON text. The decoder limits how deep.
type walk struct {
	*redactor
	*room
	text    string
	shift   int // how many bytes of the original text have been left out
	nesting int
	edits   []edit
	command command // which may lie across members, as in {"command":"curl","args":[…]}
}

// item is a value that has been read.
type item struct {
	kind       jsontext.Kind
	start, end int    // with a string's quotes
	text       string // of a string, unescaped
	found      []edit // in text
}

// value reads the next value, whose name has the given sensitivity.
func (w *walk) value(s sensitivity) (item, error) {
	it := item{kind: w.dec.PeekKind()}
	if s != listed && (it.kind == '{' || it.kind == '[') {
		return w.container(it, s)
	}
	raw, err := w.dec.ReadValue()
	if err != nil {
		return it, err
	}
	it.end = int(w.dec.InputOffset())
	it.start = it.end - len(raw)
	if it.kind == '"' {
		it.text = unescape(w.text[it.start:it.end])
		it.found = w.findInValue(it.text)
		w.replace(it, it.found...)
	} else if it.kind == '0' && slices.ContainsFunc(w.patterns, func(p *regexp.Regexp) bool { return p.Match(raw) }) {
		w.edits = append(w.edits, edit{it.start, it.end, `"` + marker("pattern") + `"`})
	}
	w.cover(it, s)
	return it, nil
}

func (w *walk) findInValue(text string) []edit {
	const shortest = 20 // below which looking costs as little as remembering
	if len(text) < shortest || len(text) >= minRemembered {
		return w.find(text, w.nesting+1)
	}
	h := hash(text) + uint64(w.nesting)
	known := &w.clean[h%uint64(len(w.clean))]
	if known.by == w.memo && known.hash == h {
		return nil
	}
	found := w.find(text, w.nesting+1)
	if len(found) == 0 {
		*known = judgedName{by: w.memo, hash: h}
	}
	return found
}

// name reads the name of a member.
func (w *walk) name() (item, judgedName, error) {
	raw, err := w.dec.ReadValue()
	if err != nil {
		return item{}, judgedName{}, err
	}
	it := item{kind: '"', end: int(w.dec.InputOffset())}
	it.start = it.end - len(raw)
	it.text = unescape(w.text[it.start:it.end])
	h := hash(it.text)
	known := &w.names[h%uint64(len(w.names))]
	if known.by == w.memo && known.hash == h {
		return it, *known, nil
	}
	role, stem := roleOf(it.text)
	judged := judgedName{w.memo, h, w.classify(it.text), role, len(stem)}
	if found := w.find(it.text, w.nesting+1); len(found) > 0 {
		w.replace(it, found...)
	} else {
		*known = judged
	}
	return it, judged, nil
}

func (w *walk) container(it item, s sensitivity) (item, error) {
	_, err := w.dec.ReadToken()
	it.start = int(w.dec.InputOffset()) - 1
	if err == nil && it.kind == '{' {
		err = w.members(&it, s)
	} else if err == nil {
		err = w.elements(s)
	}
	if err == nil {
		_, err = w.dec.ReadToken()
	}
	if it.kind != '"' {
		it.end = int(w.dec.InputOffset())
	}
	return it, err
}

// replace takes edits of a string's text.
func (w *walk) replace(it item, edits ...edit) {
	place := offsets{raw: w.text[it.start+1 : it.end-1]}
	for _, e := range edits {
		quoted := strconv.Quote(e.with)
		w.edits = append(w.edits, edit{
			it.start + 1 + place.of(e.start), it.start + 1 + place.of(e.end), quoted[1 : len(quoted)-1],
		})
	}
}

// cover replaces a whole value, if its name makes it a secret. One that was also
// known by its form keeps the marker that says so.
func (w *walk) cover(it item, s sensitivity) {
	switch {
	case s == harmless || it.kind == 'n':
	case it.kind == '"' && s == cookie:
		edits, _ := findCookies(it.text, 0)
		w.replace(it, edits...)
	case it.kind == '"':
		if s.covers(it.text) && (s != authorization || len(it.found) == 0) {
			w.edits = append(w.edits, edit{it.start + 1, it.end - 1, marker("field")})
		}
	case s == listed, s == credential && (it.kind == '0' || it.kind == '['):
		w.edits = append(w.edits, edit{it.start, it.end, `"` + marker("field") + `"`})
	}
}

// members reads an object, whose name has the given sensitivity. If it only wraps a
// string, as OTLP's {"stringValue": …} does, the string takes its place.
func (w *walk) members(object *item, s sensitivity) error {
	var p pair
	var data item // if this is a Secret of Kubernetes
	isSecret := false
	for w.dec.PeekKind() == '"' {
		name, judged, err := w.name()
		if err != nil {
			return err
		}
		it, err := w.value(max(judged.sensitivity, s.inMember(name.text), p.expects(name.text)))
		if err != nil {
			return err
		}
		role, stem := judged.role, name.text[:judged.stem]
		switch {
		case name.text == "stringValue" && it.kind == '"':
			*object = it
		case name.text == "kind":
			isSecret = it.text == "Secret"
		case (name.text == "data" || name.text == "stringData") && it.kind == '{':
			data = it
		case name.text == "command":
			w.command.next(it.text)
		case role == pairName && it.kind == '"':
			p.name(w.classify(it.text), stem)
			w.cover(p.settle())
		case role == pairValue:
			p.value(it, stem)
			w.cover(p.settle())
		}
	}
	if isSecret && data.end > 0 {
		w.cover(data, listed)
	}
	w.command = command{}
	return nil
}

// inMember returns what the name of an object says of the value of one of its members.
func (s sensitivity) inMember(name string) sensitivity {
	switch {
	case s == harmless:
	case name == "stringValue" || name == "arrayValue" || name == "values": // as OTLP wraps a value
		return min(s, abbreviated)
	case s == cookie && !isCookieAttribute(name), name == "value" || name == "default":
		return max(min(s, qualified), opaque)
	}
	return harmless
}

// elements reads a list, whose name has the given sensitivity. A list may be a
// command line, the lines of a private key, or one of many ["name", "value"].
func (w *walk) elements(s sensitivity) error {
	outer, _ := w.dec.StackIndex(w.dec.StackDepth() - 1)
	var first, last item
	count, inKey := 0, false
	// Until anything else comes, an object is searched as it would be alone.
	alone := w.dec.StackDepth() == 1 && len(w.text)+w.shift >= minRemembered
	for ; w.dec.PeekKind() != ']'; count++ {
		own := s
		if strings.HasPrefix(last.text, "--") { // a command line's flag
			own = max(s, w.classify(last.text))
		} else if last.text != "" && last.text == w.command.option.cookies {
			own = cookie
		}
		before := len(w.edits)
		it, err := w.value(own)
		if err != nil {
			return err
		}
		if alone = alone && it.kind == '{'; alone && (count > 0 || w.shift == 0) {
			w.memo.put(objectKey(w.text[it.start:], it.start+w.shift, w.nesting),
				finding{it.end - it.start, hash(w.text[it.start:it.end]), shifted(w.edits[before:], w.shift)})
		}
		last = it
		if count == 0 {
			first = it
		}
		keyLine := inKey && it.text != "" && skip(it.text, 0, "+/=- \r\n") == len(it.text) &&
			!strings.Contains(it.text, pemEnd)
		inKey = keyLine || opensKey(it.text)
		if keyLine {
			w.replace(it, edit{0, len(it.text), marker("private-key")})
		} else if start, end := w.command.next(it.text); start < end {
			w.replace(it, edit{start, end, marker("password")})
		}
	}
	w.command = command{}
	if count == 2 && outer == '[' {
		w.cover(last, w.classify(first.text))
	}
	return nil
}

// opensKey reports whether line is the first of a private key, and no more.
func opensKey(line string) bool {
	return strings.HasSuffix(strings.TrimSpace(line), "PRIVATE KEY"+pemDashes) && !strings.Contains(line, pemEnd)
}
