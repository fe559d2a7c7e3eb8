package event

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/quoted"
	"agent-evidence.example/mcp.git/verify"
)

// Content is the erasable part of an event.
//
// A caller's JSON is kept as its text, so that the hash covers every digit and
// nothing in it can break the canonical form. Such a field is usually valid
// JSON, but a reader must not count on that.
type Content struct {
	// Text is the event's prose: a start's task, a prompt, a decision's
	// reasoning, an end's summary, a note, or why a review or erasure was made.
	Text string `json:"text,omitempty"`
	// Name is the name of a span or a note.
	Name string `json:"name,omitempty"`
	// Input is a call's arguments or messages, as JSON text where it has any.
	Input string `json:"input,omitempty"`
	// Output is a call's result or error, as plain text or JSON text.
	Output string `json:"output,omitempty"`
	// Metadata is a JSON object: the caller's metadata, or raw attributes.
	Metadata string `json:"metadata,omitempty"`
	// Extra is a JSON object of the arguments that the tool does not declare.
	Extra string `json:"extra,omitempty"`
	// Dir is the agent's working directory.
	Dir string `json:"dir,omitempty"`

	// Action, Alternatives and Confidence (a JSON number) belong to a decision.
	Action       string   `json:"action,omitempty"`
	Alternatives []string `json:"alternatives,omitempty"`
	Confidence   string   `json:"confidence,omitempty"`

	// Person is who made a review.
	Person string `json:"person,omitempty"`
}

// Fields returns every text that c holds, to be read or replaced.
func (c *Content) Fields() []*string {
	fields := []*string{
		&c.Text, &c.Name, &c.Input, &c.Output, &c.Metadata, &c.Extra, &c.Dir, &c.Action, &c.Confidence, &c.Person,
	}
	for i := range c.Alternatives {
		fields = append(fields, &c.Alternatives[i])
	}
	return fields
}

// Size returns how many bytes of text c holds.
func (c *Content) Size() (size int) {
	for _, field := range c.Fields() {
		size += len(*field)
	}
	return size
}

// member is a string in a payload.
type member struct {
	name  string
	value *string
}

// members returns the strings of c's payload in canonical order. Only the list of
// alternatives is not among them: it follows the first.
func (c *Content) members(salt *string) [11]member {
	return [...]member{
		{"action", &c.Action}, {"confidence", &c.Confidence}, {"dir", &c.Dir}, {"extra", &c.Extra},
		{"input", &c.Input}, {"metadata", &c.Metadata}, {"name", &c.Name}, {"output", &c.Output},
		{"person", &c.Person}, {"salt", salt}, {"text", &c.Text},
	}
}

// Seal returns c as a canonical payload, and the hash that names it. The
// payload holds a random salt, so the hash is of no use for guessing content
// that was erased.
func (c Content) Seal() (payload []byte, ref string, err error) {
	salt, size := rand.Text(), c.Size()
	payload = append(make([]byte, 0, size+size/3+256), '{')
	for _, m := range c.members(&salt) {
		if *m.value != "" {
			payload = append(quoted.Append(append(quoted.Append(payload, m.name), ':'), *m.value), ',')
		}
		if m.value == &c.Action && len(c.Alternatives) > 0 {
			payload = append(payload, `"alternatives":[`...)
			for _, alternative := range c.Alternatives {
				payload = append(quoted.Append(payload, alternative), ',')
			}
			payload = append(payload[:len(payload)-1], ']', ',')
		}
	}
	payload[len(payload)-1] = '}'
	if len(payload) <= MaxContent {
		return payload, verify.PayloadRef(payload), nil
	}
	if payload, ref, err = verify.SealPayload(payload); err != nil {
		return nil, "", invalid("%v", err) // its escapes have put it over a bundle's limit
	}
	return payload, ref, nil
}

// OpenContent reads a payload made by [Content.Seal]. It checks no hash.
func OpenContent(payload []byte) (Content, error) {
	if c, ok := openStrings(payload); ok {
		return c, nil
	}
	var c Content
	if err := json.Unmarshal(payload, &c); err != nil {
		return Content{}, fmt.Errorf("decode content: %w", err)
	}
	return c, nil
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// openStrings is the quick way to read a payload that holds only strings.
func openStrings(payload []byte) (c Content, ok bool) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	var salt string
	rest, separator := payload, byte('{')
	for _, m := range c.members(&salt) {
		*buffer = append(append(append((*buffer)[:0], separator, '"'), m.name...), '"', ':')
		if value, found := bytes.CutPrefix(rest, *buffer); found {
			if *buffer, rest, ok = quoted.Cut(slices.Grow((*buffer)[:0], len(value)), value); !ok {
				return c, false
			}
			*m.value, separator = string(*buffer), ','
		}
	}
	return c, ok && string(rest) == "}" && utf8.Valid(payload)
}
