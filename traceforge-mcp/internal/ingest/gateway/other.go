package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// otherRequest passes on a request that is no model call, and records it once it is over.
func (r *Recorder) otherRequest(w http.ResponseWriter, request *Request) {
	d, c := r.draft(event.Note), &copier{next: r.upstream}
	if through := r.watchPoll(request.HTTP); through != nil {
		c.next = through(c.next)
	}
	defer func() { // also when Pass panics to drop the connection
		d.Duration = time.Since(d.Time)
		c.abandoned = request.HTTP.Context().Err() != nil && !c.whole()
		r.writes.Go(func() error {
			r.recordOther(d, request, c)
			return nil
		})
	}()
	Pass(w, request, c)
}

// PassAndCopy is [Pass], and then gives keep the exchange as a record holds it.
func PassAndCopy(w http.ResponseWriter, r *Request, via http.RoundTripper, secrets *Secrets, keep func(*HTTP)) {
	c := &copier{next: via}
	defer func() { // also when Pass panics to drop the connection
		c.abandoned = r.HTTP.Context().Err() != nil && !c.whole()
		x := r.Describe(secrets)
		x.setResponse(c, secrets)
		keep(x)
	}()
	Pass(w, r, c)
}

func (r *Recorder) recordOther(d event.Draft, request *Request, c *copier) {
	x := request.Describe(r.secrets)
	x.setResponse(c, r.secrets)
	if len(x.Request)+len(x.Response) > maxBodies {
		x.Response = ""
		x.Missing = fmt.Sprintf("the response was not recorded: an exchange may have %d MiB in all", maxBodies>>20)
	}
	d.Content, d.Status = x.content(), event.OK
	for _, field := range d.Content.Fields() {
		d.Redactions += int64(strings.Count(*field, Marker))
	}
	if x.Abandoned {
		d.Status = event.Cancelled
	} else if x.Error != "" || x.Status >= http.StatusBadRequest {
		d.Status = event.Error
	}

	switch _, err := r.Store.Append(d); {
	case err != nil:
		r.Warn(fmt.Errorf("a request to %s was not recorded: %w", request.HTTP.URL.Host, err))
		r.count(&r.done.LostRequests)
	case x.Missing != "":
		r.Warn(fmt.Errorf("of a request to %s, %s", request.HTTP.URL.Host, x.Missing))
		r.count(&r.done.LostRequests)
	default:
		r.count(&r.done.Requests)
	}
}

// copier is a transport for one request, which copies the response as it is read and
// changes none of its bytes.
type copier struct {
	next     http.RoundTripper
	response io.ReadCloser

	status int
	header http.Header
	copied bytes.Buffer
	// err is [io.EOF] if the whole response came.
	err error
	// abandoned says that the program left before that.
	abandoned bool
}

func (c *copier) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Accept-Encoding", readable(request.Header.Get("Accept-Encoding")))
	response, err := c.next.RoundTrip(request)
	if err != nil {
		c.err = err
		return nil, err
	}
	c.response, c.status, c.header = response.Body, response.StatusCode, response.Header.Clone()
	response.Body = c
	return response, nil
}

// readable returns a list of accepted encodings less those that the gateway cannot undo.
func readable(accepted string) string {
	encodings := slices.DeleteFunc(strings.Split(accepted, ","), func(item string) bool {
		name, _, _ := strings.Cut(item, ";")
		return decoders[strings.ToLower(strings.TrimSpace(name))] == nil
	})
	if len(encodings) == 0 {
		return "identity"
	}
	return strings.TrimSpace(strings.Join(encodings, ","))
}

func (c *copier) Read(p []byte) (n int, err error) {
	n, c.err = c.response.Read(p)
	if c.copied.Len() <= provider.MaxBody {
		c.copied.Write(p[:n])
	}
	return n, c.err
}

func (c *copier) Close() error { return c.response.Close() }

func (c *copier) whole() bool { return c.status != 0 && errors.Is(c.err, io.EOF) }

// body returns as much of the response's body as came, uncompressed.
func (c *copier) body() (string, error) {
	if c.copied.Len() > provider.MaxBody {
		return "", errTooLarge
	}
	return decompress(c.copied.Bytes(), c.header.Get("Content-Encoding"))
}
