package files

import (
	"fmt"
	"io"
)

const (
	// maxHeld is the most bytes in one JSON value of a file, or in all those that
	// wait for others. Each element of a list that makes up the file counts by itself.
	maxHeld = 512 << 20
	// maxMessages is the most messages or steps in one conversation.
	maxMessages = 100_000
	// keptOverhead is what it takes to keep a value, beyond its text.
	keptOverhead = 128
)

var (
	errTooLarge = fmt.Errorf("it is over the limit of %d MiB", maxHeld>>20)
	errTooMany  = fmt.Errorf("a conversation is over the limit of %d messages", maxMessages)
)

// room returns an error if so many bytes of a file are too many to hold at once.
type room func(size int) error

// within adds [maxHeld] to what a compressed file allows.
func within(compressed room) room {
	return func(size int) error {
		if size > maxHeld {
			return errTooLarge
		}
		return compressed(size)
	}
}

// heldReader fails once there is no room for what it has given since held was 0.
type heldReader struct {
	io.Reader
	room room
	held int
	err  error
}

func (r *heldReader) Read(p []byte) (int, error) {
	const step = 1 << 20 // so that reading ahead cannot use up the room
	r.err = r.room(r.held)
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.Reader.Read(p[:min(len(p), step)])
	r.held += n
	return n, err
}

// keep counts a value that waits for the end of its file or list.
func (t *translation) keep(v value) {
	t.kept += len(v.Raw) + keptOverhead
	if err := t.room(t.kept); err != nil {
		t.refuse(fmt.Errorf("the records that make up one run are too large: %w", err))
	}
}

// admits reports whether a conversation is short enough, and otherwise stops the translation.
func (t *translation) admits(messages int) bool {
	if messages > maxMessages {
		t.refuse(errTooMany)
	}
	return t.badValue == nil
}
