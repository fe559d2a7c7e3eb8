package team

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
)

const (
	// requestBytes is the size at which a request takes no further file.
	requestBytes   = 512 << 10
	requestTimeout = 2 * time.Minute
)

var (
	// ErrDown is returned when the server cannot take events now, but may later.
	ErrDown = errors.New("the server is not answering")

	errRefused = errors.New("the server will not take these events")
)

// Send sends what waits, oldest first, and returns how many events the server
// has acknowledged. Whatever it has not stays in the outbox. A file that the
// server refuses is set aside, so that it does not hold up the rest.
func (o *Outbox) Send(ctx context.Context) (sent int, err error) {
	files, err := o.files(waiting)
	var refusal error
	for limit := requestBytes; err == nil && len(files) > 0; {
		var body []byte
		n := 0
		for ; n < len(files) && len(body) < limit; n++ {
			part, err := os.ReadFile(files[n])
			if err != nil && !errors.Is(err, fs.ErrNotExist) { // another hook may have sent it
				return sent, err
			}
			body = append(body, part...)
		}
		events := bytes.Count(body, []byte("\n"))
		switch err = o.post(ctx, body, events); {
		case err == nil:
			for _, file := range files[:n] {
				_ = os.Remove(file) // if it stays, it is sent again to no effect
			}
			sent, files = sent+events, files[n:]
		case errors.Is(err, errRefused) && n > 1:
			limit, err = 1, nil // to find out which file it is
		case errors.Is(err, errRefused):
			refusal = err
			err, files = rename(files[0], waiting, refused), files[1:]
		}
	}
	if err = errors.Join(err, refusal); err != nil {
		return sent, fmt.Errorf("send to %s: %w", o.server, err)
	}
	return sent, nil
}

// SendAll is [Outbox.Send] for a process that has time: it also tries again the
// files that were set aside. Only one process does so at once.
func (o *Outbox) SendAll(ctx context.Context) (sent int, err error) {
	lock := flock.New(filepath.Join(o.dir, ".lock"))
	switch locked, err := lock.TryLock(); {
	case errors.Is(err, fs.ErrNotExist):
		return 0, nil
	case err != nil:
		return 0, err
	case !locked:
		return 0, errors.New("another process is sending what waits")
	}
	defer lock.Unlock() //nolint:errcheck // closing the file releases it in any case
	files, err := o.files(refused)
	for _, file := range files {
		err = errors.Join(err, rename(file, refused, waiting))
	}
	for n := 1; n > 0 && err == nil; sent += n { // until nothing has come in meanwhile
		n, err = o.Send(ctx)
	}
	return sent, err
}

func (o *Outbox) files(ending string) (paths []string, err error) {
	entries, err := os.ReadDir(o.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ending) {
			paths = append(paths, filepath.Join(o.dir, entry.Name()))
		}
	}
	return paths, err
}

func rename(file, from, to string) error {
	if err := os.Rename(file, strings.TrimSuffix(file, from)+to); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (o *Outbox) post(ctx context.Context, body []byte, events int) error {
	if events == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return o.deliver(ctx, body, events)
}

// deliver succeeds only if the server says that it has all of the body's events.
func (o *Outbox) deliver(ctx context.Context, body []byte, events int) error {
	response, err := o.do(ctx, Path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, said, err := readShort(response)

	var r receipt
	code := response.StatusCode
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", ErrDown, err)
	case code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout:
		return fmt.Errorf("%w: %s", ErrDown, said)
	case code == http.StatusUnprocessableEntity || code == http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%w: %s", errRefused, said)
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return fmt.Errorf("the server does not let this token record: %s", said)
	case code != http.StatusOK || json.Unmarshal(answer, &r) != nil || r.Added+r.Known+r.Refused != events:
		return fmt.Errorf("the answer is not a receipt: %s", said)
	case r.Refused > 0:
		return fmt.Errorf("%w: %s", errRefused, r.Cause)
	}
	return nil
}
