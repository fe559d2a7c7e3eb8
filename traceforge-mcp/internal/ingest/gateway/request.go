package gateway

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// Request is what a program asks of another server.
type Request struct {
	// HTTP has that server's address, and all of the body.
	HTTP *http.Request
	// Body is the body, uncompressed. If that could not be read, Unread says why.
	Body   string
	Unread error
	// Call has no API unless the request is a model call.
	provider.Call
	// ToProvider says that the server is a model provider's.
	ToProvider bool
	Purpose    Purpose

	gateway *Gateway
	// route is nil if the request came to the gateway as the program's proxy.
	route *provider.Route
}

// IsUpgrade reports whether r asks to go on in another protocol, such as WebSocket.
func (r *Request) IsUpgrade() bool { return r.HTTP.Header.Get("Upgrade") != "" }

// read takes in a request's body, and leaves it there to be sent on.
func read(w http.ResponseWriter, r *http.Request, route *provider.Route) *Request {
	request := &Request{HTTP: r, route: route}
	if r.Header.Get("Upgrade") == "h2c" { // an offer, without which the request is the same
		r.Header.Del("Upgrade")
	}
	sent, err := readAll(r.Body, r.ContentLength)
	if err != nil {
		// Otherwise the server would close the rest of the body when the response starts.
		_ = http.NewResponseController(w).EnableFullDuplex()
		r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(sent), r.Body))
	} else {
		// GetBody lets the transport try again if the server had closed an idle connection.
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(sent)), nil }
		r.Body, _ = r.GetBody()
		r.Header.Del("Expect") // which reading has answered
		request.Body, err = decompress(sent, r.Header.Get("Content-Encoding"))
	}
	request.Unread = err

	call, hasPath := provider.Recognize(r, route)
	call.Request = request.Body
	if hasPath && (call.Fits() || err != nil && route != nil) {
		request.Call = call
	} else {
		request.Purpose = purposeOf(r, request.Body)
	}
	return request
}

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB", provider.MaxBody>>20)

// readAll reads up to [provider.MaxBody], with no copying if size is right.
func readAll(r io.Reader, size int64) ([]byte, error) {
	body := bytes.NewBuffer(make([]byte, 0, min(max(size, 0), provider.MaxBody)+bytes.MinRead))
	_, err := body.ReadFrom(io.LimitReader(r, provider.MaxBody+1))
	if body.Len() > provider.MaxBody {
		err = errTooLarge
	}
	return body.Bytes(), err
}

// decoders undo each content encoding that the gateway reads.
var decoders = map[string]func(io.Reader) (io.ReadCloser, error){
	"gzip":    func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) },
	"deflate": zlib.NewReader,
	"zstd": func(r io.Reader) (io.ReadCloser, error) {
		d, err := zstd.NewReader(r, zstd.WithDecoderMaxMemory(2*provider.MaxBody))
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	},
}

func decompress(body []byte, encoding string) (string, error) {
	encoding = strings.ToLower(encoding)
	if encoding == "" || encoding == "identity" || encoding == "aws-chunked" || len(body) == 0 {
		return string(body), nil
	}
	decoder := decoders[encoding]
	if decoder == nil {
		return "", fmt.Errorf("its encoding %q is not gzip, deflate or zstd", text.Shorten(encoding, 40))
	}
	r, err := decoder(bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	defer r.Close()
	if body, err = readAll(r, 0); err != nil {
		return "", err
	}
	return string(body), nil
}
