package budget

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
)

// Admit calls serve with a request that has a reservation, which [Of] finds and which
// ends when serve returns. If the pool is used up it returns [ErrBusy] instead.
func (p *Pool) Admit(w http.ResponseWriter, r *http.Request, serve http.Handler) error {
	c, patience := p.Reserve(), senderPatience
	if p.unadmitted.Add(1) > maxUnadmitted {
		patience = 0
	}
	err := c.hold(0, patience)
	p.unadmitted.Add(-1)
	if err != nil {
		return err
	}
	defer c.Release()
	peer := http.NewResponseController(w)
	r = r.WithContext(context.WithValue(r.Context(), key{}, c))
	r.Body = watchedBody{r.Body, c, peer}
	serve.ServeHTTP(watchedWriter{w, c, peer}, r)
	return nil
}

var errTooSlow = errors.New("it came too slowly")

type watchedBody struct {
	io.ReadCloser
	reservation *Reservation
	peer        *http.ResponseController
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.reservation.await(b.ReadCloser.Read, p, b.peer.SetReadDeadline)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errTooSlow
	}
	return n, err
}

type watchedWriter struct {
	http.ResponseWriter
	reservation *Reservation
	peer        *http.ResponseController
}

func (w watchedWriter) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, stride) {
		n, err := w.reservation.await(w.ResponseWriter.Write, part, w.peer.SetWriteDeadline)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (w watchedWriter) Flush() {
	flush := func([]byte) (int, error) { return 0, w.peer.Flush() }
	_, _ = w.reservation.await(flush, nil, w.peer.SetWriteDeadline) // the next write fails too
}

func (w watchedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// ReadAll reads a body of at most limit bytes. Its size is negative if it was not
// declared. For a body of n bytes the reservation becomes cost(n), which should be all
// that the request will need, so that one which cannot be served is refused early.
//
// A sender is believed about its size only once it has sent the first stride.
func (c *Reservation) ReadAll(r io.Reader, size, limit int64, cost func(n int64) int64) ([]byte, error) {
	limit = min(limit, c.Most()/2) // a buffer that grows is there twice for a moment
	tooLarge := func() error {
		return fmt.Errorf("%w: its body is over the limit of %d MiB, decompressed", ErrTooLarge, limit>>20)
	}
	if size > limit {
		return nil, tooLarge()
	}
	var body []byte
	for {
		if n := int64(len(body)); n > limit {
			return nil, tooLarge()
		} else if n == int64(cap(body)) {
			room := roomAfter(n, size, limit)
			if err := c.Hold(min(max(cost(room), n+room), c.Most())); err != nil {
				return nil, err
			}
			body = append(make([]byte, 0, room), body...)
		}
		n, err := r.Read(body[len(body):cap(body)])
		switch body = body[:len(body)+n]; {
		case err == io.EOF && int64(len(body)) <= limit:
			return body, nil
		case err != nil && err != io.EOF:
			return nil, fmt.Errorf("read the body: %w", err)
		}
	}
}

// roomAfter returns the size of the buffer that follows a full one of n bytes.
// It leaves a byte to spare, with which to meet the end of the body.
func roomAfter(n, size, limit int64) int64 {
	switch {
	case size >= n && (n > 0 || size <= stride):
		return size + 1
	case 2*n >= limit:
		return limit + 1
	}
	return max(2*n, stride)
}

// Refuse answers in plain text with an error of a reservation.
func Refuse(w http.ResponseWriter, err error) {
	if Status(err) == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	message := err.Error() + "\n"
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(message)))
	w.WriteHeader(Status(err))
	_, _ = io.WriteString(w, message) // the peer may have gone
}

// Reading wraps a handler that reads the store, and takes no large body.
func Reading(read http.Handler) http.Handler {
	const maxBody = 1 << 20
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := Of(r.Context()).HoldForReading(); err != nil {
			Refuse(w, err)
			return
		}
		read.ServeHTTP(w, r)
	}), maxBody)
}

// ForJSON returns the most memory that it takes to store a text of JSON. Besides its
// copies, a list of the members or elements of any of its values may be made.
func ForJSON(text []byte) int64 {
	const member, element = 192, 32
	return int64(Copies*len(text) + member*bytes.Count(text, []byte(":")) + element*bytes.Count(text, []byte(",")))
}

// Writing wraps a handler that stores its body, which is JSON of at most limit bytes.
func Writing(limit int64, write http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := Of(r.Context())
		cost := func(n int64) int64 { return (Copies + 2) * n }
		body, err := c.ReadAll(r.Body, r.ContentLength, min(limit, c.Most()/(Copies+2)), cost)
		if err == nil {
			err = c.Hold(2*int64(cap(body)) + ForJSON(body))
		}
		if err != nil {
			Refuse(w, err)
			return
		}
		c.Stores(ForJSON(body) / Copies)
		r.Body = io.NopCloser(bytes.NewReader(body))
		write.ServeHTTP(w, r)
	})
}

// Status returns the HTTP status for an error of a reservation.
func Status(err error) int {
	switch {
	case errors.Is(err, ErrBusy), errors.Is(err, errTooSlow):
		return http.StatusServiceUnavailable
	case errors.Is(err, ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	}
	return http.StatusBadRequest
}
