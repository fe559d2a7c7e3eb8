package verify

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"agent-evidence.example/mcp.git/verify/internal/canon"
	"agent-evidence.example/mcp.git/verify/internal/stream"
)

const (
	// maxMembers is the limit on a bundle's top-level members.
	maxMembers = 1000
	// maxReread is the size up to which a bundle can be read a second time.
	maxReread = 1 << 20
	// readSize saves system calls: text is decoded 4 KiB at a time.
	readSize = 128 << 10
	// maxSealed is the limit on what is sealed. It leaves room under the limit
	// on reading for what a bundle puts before a value.
	maxSealed = stream.MaxValue - 1<<20
)

var errTooLarge = fmt.Errorf("over the limit of %d MiB", maxSealed>>20)

// A document is what one pass over a bundle leaves in memory: its top-level
// members, with the events and payloads reduced to what the checks need.
type document struct {
	members map[string]canon.Value      // "[]" and "{}" stand for what was streamed
	flaws   map[string]*canon.FormError // by member
	buckets []string                    // the names in bucket_counts, in the file's order
	size    int                         // of names and members

	streamed bool // events or blobs went to chain and payloads
	repeated bool // a top-level name appears twice
	chain    chain
	payloads payloadUses
	log      logFindings
	report   report
}

// readDocument reads a bundle of any type. An error means that it could not.
func readDocument(r io.Reader) (*document, error) {
	head, err := io.ReadAll(io.LimitReader(r, maxReread))
	if err != nil {
		return nil, err
	}
	var in io.Reader = bytes.NewReader(head)
	small := len(head) < maxReread
	if !small {
		in = io.MultiReader(in, bufio.NewReaderSize(r, readSize))
	}
	d, err := scan(in, true)
	switch {
	case err != nil && small:
		return nil, nameOtherFile(head, err)
	case err != nil || !d.streamed || d.artifactType() != TypeComparison:
		return d, err
	case small:
		// A comparison is hashed whole, but this one named its type too late.
		return scan(bytes.NewReader(head), false)
	}
	return nil, fmt.Errorf("a comparison over %d MiB must give artifact_type before any events or blobs", maxReread>>20)
}

// nameOtherFile replaces err with a better cause if data is one of the files
// that get mixed up with a bundle.
func nameOtherFile(data []byte, err error) error {
	switch _, keyErr := ReadPublicKey(bytes.NewReader(data)); {
	case keyErr == nil:
		return errors.New("it is a public key, not a bundle")
	case errors.Is(keyErr, errPrivateKey):
		return errPrivateKey
	}
	return err
}

func scan(r io.Reader, mayStream bool) (*document, error) {
	s, err := stream.NewReader(decodeText(r))
	if err != nil {
		return nil, err
	}
	d := &document{members: map[string]canon.Value{}, flaws: map[string]*canon.FormError{}, payloads: payloadUses{}}
	for range maxMembers + 1 {
		name, kind, err := s.Next()
		if errors.Is(err, io.EOF) {
			return d, nil
		} else if err != nil {
			return nil, err
		}
		streams := mayStream && d.artifactType() != TypeComparison
		switch {
		case d.members[name] != "":
			d.repeated = true
			d.report.fault("the name %s appears twice at the top of the bundle", quote(name))
			_, err = s.Value()
		case streams && name == "events" && kind == '[':
			d.members[name] = "[]"
			d.streamed, err = true, stream.Each(s, readLink, d.addLink)
		case streams && name == "blobs" && kind == '{':
			d.members[name] = "{}"
			d.streamed, err = true, stream.Each(s, readPayload, d.addPayload)
		default:
			err = d.readMember(s, name)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("it is over the limit of %d top-level members", maxMembers)
}

func (d *document) readMember(s *stream.Reader, name string) error {
	item, err := s.Value()
	if err != nil {
		return err
	}
	if d.size += len(name) + len(item.Canonical); d.size > maxSealed {
		return fmt.Errorf("its members other than events and blobs are together %w", errTooLarge)
	}
	d.members[name] = canon.Value(item.Canonical)
	d.flaws[name] = item.Flaw
	if name == "bucket_counts" {
		d.buckets = namesInOrder(item.Raw)
	}
	return nil
}

// names returns the top-level names, sorted.
func (d *document) names() []string { return slices.Sorted(maps.Keys(d.members)) }

// artifactType returns the type that the bundle claims, which is "" if the
// member is not a string.
func (d *document) artifactType() string {
	if value := d.members["artifact_type"]; value != "" {
		return value.Text()
	}
	return TypeRun
}
