package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	maxRetries   = 6
	maxRedirects = 5

	connectTimeout = 15 * time.Second
	replyTimeout   = 30 * time.Second // until a reply begins; then the connection counts as dropped
)

// newRetrier returns an HTTP client that retries 429, 502, 503, 504 and dropped
// connections, and tells shared of every 429.
func newRetrier(firstWait time.Duration, shared *pause) *retryablehttp.Client {
	return &retryablehttp.Client{
		HTTPClient: &http.Client{
			CheckRedirect: stayOnOrigin,
			Transport: &http.Transport{
				Proxy:                 http.ProxyFromEnvironment,
				DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
				TLSHandshakeTimeout:   connectTimeout,
				ResponseHeaderTimeout: replyTimeout,
				IdleConnTimeout:       90 * time.Second,
				MaxIdleConnsPerHost:   MaxInFlight,
				MaxConnsPerHost:       MaxInFlight,
				ForceAttemptHTTP2:     true,
			},
		},
		RetryMax:     maxRetries,
		RetryWaitMin: firstWait,
		RetryWaitMax: 20 * firstWait,
		Backoff:      retryablehttp.DefaultBackoff,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		CheckRetry: func(ctx context.Context, resp *http.Response, err error) (bool, error) {
			if err != nil {
				return retryTransport(ctx, err)
			}
			if !transient(resp.StatusCode) {
				return false, nil
			}
			resume := time.Now().Add(retryAfter(resp))
			if resp.StatusCode == http.StatusTooManyRequests {
				shared.extend(resume)
			}
			return inTime(ctx, resume), nil
		},
	}
}

func transient(status int) bool {
	switch status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// retryTransport retries a connection that was made and then lost.
func retryTransport(ctx context.Context, err error) (bool, error) {
	op, isOp := errors.AsType[*net.OpError](err)
	if (isOp && op.Op == "dial") || errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, new(redirectError)) {
		return false, nil
	}
	return retryablehttp.DefaultRetryPolicy(ctx, nil, err)
}

// retryAfter returns the wait that resp asks for, or zero.
func retryAfter(resp *http.Response) time.Duration {
	return retryablehttp.DefaultBackoff(0, 0, 0, resp)
}

func inTime(ctx context.Context, t time.Time) bool {
	deadline, ok := ctx.Deadline()
	return !ok || t.Before(deadline)
}

// redirectError is a redirect that was not followed.
type redirectError string

func (e redirectError) Error() string { return string(e) }

// stayOnOrigin is stricter than net/http, which would pass the key on to
// another port or a subdomain.
func stayOnOrigin(req *http.Request, via []*http.Request) error {
	if from, to := via[0].URL, req.URL; to.Scheme != from.Scheme || to.Host != from.Host {
		return redirectError(fmt.Sprintf("the API redirects to %s://%s, where the key was not sent; "+
			"if you trust that address, put it in PRAMANA_API_URL", to.Scheme, to.Host))
	}
	if len(via) > maxRedirects {
		return redirectError("the API redirects in a loop; " + urlAdvice)
	}
	return nil
}

// pause holds back every new request for as long as a 429 asked.
type pause struct {
	mu    sync.Mutex
	until time.Time
}

func (p *pause) extend(until time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until.After(p.until) {
		p.until = until
	}
}

// wait fails at once if the pause outlasts ctx.
func (p *pause) wait(ctx context.Context) error {
	p.mu.Lock()
	until := p.until
	p.mu.Unlock()

	left := time.Until(until)
	if left <= 0 {
		return nil
	}
	if !inTime(ctx, until) {
		return fmt.Errorf("the API is limiting requests (429); try again in %s", left.Round(time.Second))
	}
	select {
	case <-time.After(left):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
