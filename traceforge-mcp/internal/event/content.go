package event

import (
	"crypto/rand"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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

// Seal returns c as a canonical payload, and the hash that names it. The
// payload holds a random salt, so the hash is of no use for guessing content
// that was erased.
func (c Content) Seal() (payload []byte, ref string, err error) {
	text, err := json.Marshal(struct {
		Content
		Salt string `json:"salt"`
	}{c, rand.Text()}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, "", fmt.Errorf("encode content: %w", err)
	}
	if payload, ref, err = verify.SealPayload(text); err != nil {
		return nil, "", invalid("%v", err) // its escapes have put it over the limit
	}
	return payload, ref, nil
}

// OpenContent reads a payload made by [Content.Seal]. It checks no hash.
func OpenContent(payload []byte) (Content, error) {
	var c Content
	if err := json.Unmarshal(payload, &c); err != nil {
		return Content{}, fmt.Errorf("decode content: %w", err)
	}
	return c, nil
}
