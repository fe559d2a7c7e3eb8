package verify

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io"

	"agent-evidence.example/mcp.git/verify/internal/canon"
	"agent-evidence.example/mcp.git/verify/internal/stream"
)

// Contents is what a valid [TypeRun] bundle holds.
type Contents struct {
	// Events is in the bundle's order. A member that is no string reads as empty.
	Events []Event
	// Payloads gives the canonical JSON of each, by its PayloadRef.
	Payloads map[string][]byte
}

// OpenRun is [Bundle] for a caller who goes on to read the run. It takes the
// bundle's bytes, so that what is returned is what was checked.
func OpenRun(bundle []byte, key ed25519.PublicKey) (*Summary, *Contents, error) {
	summary, err := Bundle(bytes.NewReader(bundle), key)
	if err != nil {
		return nil, nil, err
	}
	if summary.Run == nil {
		return nil, nil, errors.New("the bundle is sound, but it is a comparison and holds no run")
	}
	s, err := stream.NewReader(decodeText(bytes.NewReader(bundle)))
	if err != nil {
		return nil, nil, err
	}
	c := &Contents{Payloads: map[string][]byte{}}
	for err == nil {
		err = c.readMember(s)
	}
	if !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	return summary, c, nil
}

func (c *Contents) readMember(s *stream.Reader) error {
	name, _, err := s.Next()
	switch {
	case err != nil:
		return err
	case name == "events":
		return stream.Each(s,
			func(item stream.Item) Event { return parseEvent(canon.Value(item.Canonical)) },
			func(e Event) { c.Events = append(c.Events, e) })
	case name == "blobs":
		return stream.Each(s,
			func(item stream.Item) stream.Item {
				return stream.Item{Name: item.Name, Canonical: bytes.Clone(item.Canonical)}
			},
			func(item stream.Item) { c.Payloads[item.Name] = item.Canonical })
	}
	_, err = s.Value()
	return err
}
