package gateway

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// maxCopy bounds the copy of a response. A stream takes some 250 bytes a token.
const maxCopy = 128 << 20

// tap sends a model call, and copies its response as that is read.
type tap struct {
	call         provider.Call
	refusesUsage *sync.Map
	// over, if set, is called once no more of the response will come, and before its end is
	// handed on.
	over func()

	next   http.RoundTripper
	body   io.ReadCloser
	filter *provider.UsageFilter
	status int
	header http.Header

	copied   bytes.Buffer
	tooLarge bool
	// err is [io.EOF] if the whole response came.
	err error
	// heard is when the provider was last heard from, and ended when the handler ended.
	heard, ended time.Time
	// abandoned says that the program had left by then.
	abandoned bool
}

// through returns t as a transport that sends by next.
func (t *tap) through(next http.RoundTripper) http.RoundTripper {
	t.next = next
	return t
}

func (t *tap) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Del("Accept-Encoding") // so that the transport asks for one that it undoes
	response, askedForUsage, err := t.send(request)
	if err != nil {
		t.err = err
		return nil, err
	}
	t.body, t.status, t.header = response.Body, response.StatusCode, response.Header.Clone()
	response.Body = t
	if askedForUsage && strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		t.filter = provider.NewUsageFilter(t)
		response.Body = readCloser{t.filter, t}
	}
	if t.filter != nil || t.over != nil { // so that the program learns of the end from the gateway
		response.ContentLength = -1
		response.Header.Del("Content-Length")
	}
	return response, nil
}

// send asks for a stream's usage too, where the program did not. If the server refuses
// that, the request is sent again as the program made it.
func (t *tap) send(request *http.Request) (response *http.Response, askedForUsage bool, err error) {
	body := t.call.AskingForUsage()
	isSigned := strings.HasPrefix(request.Header.Get("Authorization"), "AWS4-")
	if body == "" || isSigned || t.refused() {
		response, err = t.next.RoundTrip(request)
		return response, false, err
	}
	asking := request.Clone(request.Context())
	asking.Header.Del("Content-Encoding")
	asking.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(body)), nil }
	asking.Body, _ = asking.GetBody()
	asking.ContentLength, asking.TransferEncoding = int64(len(body)), nil
	response, err = t.next.RoundTrip(asking)
	if err != nil || !refusesUsage(response) {
		return response, true, err
	}
	response.Body.Close()
	response, err = t.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusOK {
		t.refusesUsage.Store(t.call.Host, true)
	}
	return response, false, err
}

// refusesUsage looks at the start of a failed response, and leaves it to be read.
func refusesUsage(response *http.Response) bool {
	if response.StatusCode == http.StatusOK {
		return false
	}
	start, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	response.Body = readCloser{io.MultiReader(bytes.NewReader(start), response.Body), response.Body}
	return provider.RefusesUsage(response.StatusCode, string(start))
}

type readCloser struct {
	io.Reader
	io.Closer
}

func (t *tap) refused() bool {
	_, found := t.refusesUsage.Load(t.call.Host)
	return found
}

func (t *tap) Read(p []byte) (int, error) {
	n, err := t.body.Read(p)
	if n > 0 {
		t.heard = time.Now()
	}
	t.tooLarge = t.tooLarge || t.copied.Len()+n > maxCopy
	if !t.tooLarge {
		t.copied.Write(p[:n])
	}
	t.err = err
	return n, err
}

func (t *tap) Close() error {
	if over := t.over; over != nil {
		t.over = nil
		over()
	}
	return t.body.Close()
}
