package forward

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
)

const (
	requestTimeout = 30 * time.Second
	firstWait      = 500 * time.Millisecond
	longestWait    = 30 * time.Second // also for a Retry-After
	retries        = 3                // unless following
	maxReply       = 64 << 10
)

// Backend is where spans are sent.
type Backend struct {
	url     string
	shown   string // without credentials
	headers http.Header
	client  *http.Client

	firstWait time.Duration
}

// NewBackend returns the backend at an OTLP/HTTP endpoint, with or without its
// final /v1/traces. It asks getenv for OpenTelemetry's standard variables: those of
// headers and certificates and, if endpoint is empty, of that.
func NewBackend(endpoint string, getenv func(string) string) (*Backend, error) {
	const forAll, forTraces = "OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_TRACES_"
	setting := func(name string) string { return cmp.Or(getenv(forTraces+name), getenv(forAll+name)) }
	const example = "such as http://localhost:4318"

	address := strings.TrimSpace(cmp.Or(endpoint, setting("ENDPOINT")))
	u, err := url.Parse(address)
	switch {
	case address == "":
		return nil, hint.With(errors.New("no endpoint is set"), "give --endpoint or "+forAll+"ENDPOINT, "+example)
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return nil, hint.With(errors.New("the endpoint is not an http or https URL"),
			"give the backend's OTLP/HTTP address, "+example)
	case endpoint == "" && strings.EqualFold(setting("PROTOCOL"), "grpc"):
		return nil, hint.With(errors.New("the endpoint in the environment is for gRPC, and forward sends OTLP over HTTP"),
			"give the backend's OTLP/HTTP address with --endpoint, "+example)
	case endpoint == "" && getenv(forTraces+"ENDPOINT") != "": // which OpenTelemetry says to use as it is
		u.Path = cmp.Or(u.Path, "/")
	default:
		u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), wire.Traces.Path()) + wire.Traces.Path()
	}
	u.Host, u.Fragment = strings.ToLower(u.Host), ""
	b := &Backend{url: u.String(), shown: u.Scheme + "://" + u.Host + u.EscapedPath(), firstWait: firstWait}

	if b.headers, err = parseHeaders(setting("HEADERS")); err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if transport.TLSClientConfig, err = tlsConfig(setting); err != nil {
		return nil, err
	}
	b.client = &http.Client{
		Transport: transport,
		Timeout:   requestTimeout,
		// A redirect would take the headers elsewhere, and could turn the POST
		// into a GET whose 200 means nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return b, nil
}

// String returns the backend's URL without its user, password and query.
func (b *Backend) String() string { return b.shown }

// parseHeaders reads "name=value,…" with percent-encoded values. Its errors
// quote none of it, as it holds credentials.
func parseHeaders(list string) (http.Header, error) {
	headers := http.Header{}
	for i, entry := range strings.Split(list, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		name, encoded, found := strings.Cut(entry, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if !found || err != nil || !isHeaderName(name) || text.Line(value) != value {
			return nil, hint.With(fmt.Errorf("entry %d of OTEL_EXPORTER_OTLP_HEADERS is not name=value", i+1),
				"write it as Authorization=Bearer%20TOKEN, with %2C for a comma and %25 for a percent sign")
		}
		headers.Set(name, value)
	}
	return headers, nil
}

func isHeaderName(name string) bool {
	const legal = "abcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~"
	return name != "" && strings.Trim(strings.ToLower(name), legal) == ""
}

func tlsConfig(setting func(name string) string) (*tls.Config, error) {
	config := new(tls.Config)
	if path := setting("CERTIFICATE"); path != "" {
		authorities, err := os.ReadFile(path)
		config.RootCAs = x509.NewCertPool()
		if err == nil && !config.RootCAs.AppendCertsFromPEM(authorities) {
			err = fmt.Errorf("%s holds no certificate in PEM form", path)
		}
		if err != nil {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CERTIFICATE: %w", err)
		}
	}
	const both = "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY"
	switch certificate, key := setting("CLIENT_CERTIFICATE"), setting("CLIENT_KEY"); {
	case (certificate == "") != (key == ""):
		return nil, errors.New(both + " must be set together")
	case certificate != "":
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", both, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// retryable lists the only answers after which OTLP lets a request be sent again.
var retryable = []int{
	http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// post sends one request. It retries while the backend is unreachable or busy: a
// few times or, if patient, until ctx ends.
func (b *Backend) post(ctx context.Context, request []byte, patient bool, log *slog.Logger) (wire.Partial, error) {
	req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, b.url, compress(request))
	if err != nil {
		return wire.Partial{}, b.failed(err)
	}
	req.Header = b.headers.Clone()
	req.Header.Set("Content-Type", string(wire.Protobuf))
	req.Header.Set("Content-Encoding", "gzip")

	var cause string
	client := &retryablehttp.Client{
		HTTPClient:   b.client,
		RetryMax:     retries,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		CheckRetry: func(ctx context.Context, resp *http.Response, err error) (bool, error) {
			if err != nil {
				cause = withoutURL(err).Error()
				return retryablehttp.DefaultRetryPolicy(ctx, resp, err)
			}
			cause = resp.Status
			return slices.Contains(retryable, resp.StatusCode), nil
		},
		Backoff: func(_, _ time.Duration, attempt int, resp *http.Response) time.Duration {
			wait := min(max(retryablehttp.DefaultBackoff(b.firstWait, longestWait, attempt, resp), b.firstWait), longestWait)
			log.Warn("the backend did not take the spans", "endpoint", b.shown, "cause", cause, "retry_in", wait)
			return wait
		},
	}
	if patient {
		client.RetryMax = math.MaxInt
	}
	resp, err := client.Do(req)
	if err != nil {
		return wire.Partial{}, b.failed(err)
	}
	defer resp.Body.Close()
	return b.readReply(resp)
}

func compress(request []byte) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid, and a buffer takes every write
	_, _ = w.Write(request)
	_ = w.Close()
	return packed.Bytes()
}

func (b *Backend) readReply(resp *http.Response) (wire.Partial, error) {
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if err != nil {
		return wire.Partial{}, b.failed(err)
	}
	encoding := wire.EncodingOf(resp.Header.Get("Content-Type"))
	if resp.StatusCode/100 == 2 {
		partial, err := encoding.ParseReply(body)
		if err != nil {
			return wire.Partial{}, b.failed(fmt.Errorf("the answer is not OTLP: %w", err))
		}
		return partial, nil
	}
	if resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden {
		// The body is left out, as some backends repeat the credential in it.
		return wire.Partial{}, hint.With(b.failed(errors.New(resp.Status)),
			"check the credentials in OTEL_EXPORTER_OTLP_HEADERS; "+goesOn)
	}
	return wire.Partial{}, b.failed(fmt.Errorf("%s %.300q", resp.Status, encoding.ParseFailure(body)))
}

func (b *Backend) failed(err error) error {
	return hint.With(fmt.Errorf("send to %s: %w", b, withoutURL(err)), goesOn)
}

// withoutURL takes off the URL that net/http adds, whose query may be secret.
func withoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}
